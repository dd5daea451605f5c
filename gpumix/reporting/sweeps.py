"""The report of a sweep."""

import numpy as np
import xarray as xr

from gpumix import plot
from gpumix.plot.places import spell
from gpumix.plot.style import significant_digits
from gpumix.reporting import fits
from gpumix.reporting.cautions import extrapolation
from gpumix.reporting.story import Story, captioned, figure
from gpumix.results.markup import Html
from gpumix.sweeping.cells import each_cell, swept_axes

COLUMNS = {"mean": "mean", "si": "SI", "log_likelihood": "held-out total", "ess": "ESS"}
PLOTTED = ("si", "fade_probability", "log_likelihood")
MAX_ROWS = 200


def tell(sweep: xr.Dataset) -> Story:
    layers = [f"{name}_used" if f"{name}_used" in sweep else name for name in fits.LAYERS]
    figures = []
    for name in PLOTTED if swept_axes(sweep) and np.isfinite(sweep["si"].values).any() else ():
        if name in sweep:
            words = sweep[name].attrs["long_name"]
            figures.append(figure(f"The {words} along the sweep.", plot.sweep_curves, sweep, name))
            if len(swept_axes(sweep)) > 1:
                figures.append(figure(f"The {words} by cell.", plot.sweep_grid, sweep, name))
    return Story(
        title="Sweep",
        maps=sweep,
        findings=_cells(sweep),
        cautions=extrapolation(sweep),
        notes=sweep.attrs["notes"].splitlines(),
        layers=[*layers, "log_likelihood"],
        pictures=None,
        figures=figures,
    )


def _cells(sweep: xr.Dataset) -> Html:
    axes, names = swept_axes(sweep), [name for name in COLUMNS if name in sweep]
    columns = [each_cell(sweep, name) for name in names]
    places = list(np.ndindex(columns[0]["flagged"].shape))
    rows = [
        [
            *(spell(sweep[axis].values[i]) for axis, i in zip(axes, place, strict=True)),
            *(
                _number(name, float(cells[name][place]))
                for name, cells in zip(names, columns, strict=True)
            ),
            "flagged" if columns[0]["flagged"].values[place] else "",
        ]
        for place in places[:MAX_ROWS]
    ]
    caption = [
        f"Each is a {over}. " if (over := columns[0].attrs.get("over")) else "",
        f"The first {MAX_ROWS} of {len(places):,} cells." * (len(places) > MAX_ROWS),
    ]
    header = [*axes, *(COLUMNS[name] for name in names), ""]
    return captioned(rows, header, "".join(caption))


def _number(name: str, value: float) -> str:
    return "" if np.isnan(value) else f"{value:.{significant_digits(name)}g}"
