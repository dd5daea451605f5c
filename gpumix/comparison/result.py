"""A comparison, as users hold it."""

import json
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from gpumix.comparison.verdict import NO_CLEAR_WINNER, NOT_COMPARED
from gpumix.pipeline.store import Groups
from gpumix.results.overview import count_statuses, spell_sizes, spell_statuses

SERIES_COLUMNS = {
    "log_likelihood": ("log-lik/fold", "{:.2f}"),
    "paper_log_likelihood": ("Eq. 20", "{:.2f}"),
    "difference": ("total vs best", "{:.1f}"),
    "difference_error": ("error", "{:.1f}"),
    "ks_p_value": ("KS p", "{:.3f}"),
    "histogram_rms": ("RMS", "{:.3g}"),
}
STACK_COLUMNS = {
    "wins": ("wins", "{:.1%}"),
    "best": ("highest", "{:.1%}"),
    "tied": ("not beaten", "{:.1%}"),
    "difference": ("median vs best", "{:.1f}"),
    "ks_rejected": ("KS p <= 0.05", "{:.1%}"),
}


class Comparison(xr.Dataset):
    """A Dataset that prints as a table. See docs/comparing.md for its variables."""

    __slots__ = ()

    @classmethod
    def from_groups(cls, groups: Groups) -> Self:
        maps = groups[""].assign(groups["curves"].data_vars)
        return cls(maps.data_vars, maps.coords, maps.attrs)

    def summary(self) -> dict[str, Any]:
        """The table as plain values. For a stack, shares are of the series that were compared."""
        winner, names = self["winner"].values, self["model"].values.tolist()
        compared = winner != NOT_COMPARED
        figures = self._tally(compared) if winner.ndim and compared.any() else {}
        verdict: dict[str, Any] = {"no_clear_winner": int((winner == NO_CLEAR_WINNER).sum())}
        if not winner.ndim:
            figures = self._scores() if compared else {}
            verdict = {
                "winner": names[winner] if winner >= 0 else None,
                "tied": [name for name, tied in zip(names, self["tied"], strict=True) if tied],
            }
        return {
            "source": self.attrs["source"],
            "frames": self.attrs["frames"],
            "sizes": dict(self["winner"].sizes),
            **json.loads(self.attrs["settings"])["folding"],
            "compared": int(compared.sum()),
            "status": count_statuses(self["status"].values),
            **verdict,
            "models": pd.DataFrame(figures, names).to_dict("index") if figures else {},
            "notes": self.attrs["notes"].splitlines(),
        }

    def _scores(self) -> dict[str, Any]:
        found = {name: self[name].values for name in SERIES_COLUMNS}
        return {name: own.mean(1) if own.ndim > 1 else own for name, own in found.items()}

    def _tally(self, compared: np.ndarray) -> dict[str, Any]:
        def own(name: str) -> np.ndarray:
            return self[name].values[compared]

        models, p_value = np.arange(self.sizes["model"]), pd.DataFrame(own("ks_p_value"))
        return {
            "wins": (own("winner")[:, None] == models).mean(0),
            "best": (own("best")[:, None] == models).mean(0),
            "tied": own("tied").mean(0),
            "difference": np.median(own("difference"), 0),
            "ks_rejected": ((p_value <= 0.05).sum() / p_value.count()).to_numpy(),
        }

    def _is_intact(self) -> bool:
        """xarray hands this class on to whatever is derived, which may make no table."""
        if not {*SERIES_COLUMNS, "winner", "best", "tied", "status", "model"} <= {*self.variables}:
            return False
        names = self["winner"].attrs.get("flag_meanings", "").split()[2:]
        return (
            self.attrs.get("kind") == "compare"
            and self["winner"].dtype == np.int8
            and self["model"].values.tolist() == names
            and self["log_likelihood"].dims == (*self["winner"].dims, "model", "fold")
            and self.sizes["fold"] == json.loads(self.attrs["settings"])["folding"]["folds"]
        )

    def __repr__(self) -> str:
        return _as_text(self.summary()) if self._is_intact() else super().__repr__()

    def _repr_html_(self) -> str:
        table = f"<pre>{escape(repr(self))}</pre>" if self._is_intact() else ""
        return table + super()._repr_html_()


def _as_text(summary: dict[str, Any]) -> str:
    lines = [
        f"Comparison on {summary['source']}: {spell_sizes(summary['sizes'])}, "
        f"{summary['frames']:,} frames, {summary['folds']} {summary['split']} folds",
        spell_statuses(summary),
    ]
    if summary["models"]:
        columns = STACK_COLUMNS if summary["sizes"] else SERIES_COLUMNS
        table = pd.DataFrame.from_dict(summary["models"], "index")
        table = table.sort_values("difference", ascending=False, kind="stable")
        headers, forms = zip(*columns.values(), strict=True)
        formatters = [form.format for form in forms]
        lines.append(
            table.to_string(header=headers, formatters=formatters, na_rep="-", col_space=8)
        )
    return "\n".join([*lines, _verdict(summary), *summary["notes"]])


def _verdict(summary: dict[str, Any]) -> str:
    if not summary["compared"]:
        return "Nothing could be compared; the status says why."
    if summary["sizes"]:
        return "No clear winner in {no_clear_winner:,} of {compared:,} series.".format(**summary)
    if summary["winner"]:
        return f"Winner: {summary['winner']}."
    return f"No clear winner among {', '.join(summary['tied'])}."
