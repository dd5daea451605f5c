"""A sweep's headline numbers, with a row for each cell."""

import pandas as pd
import xarray as xr

from gpumix.sweeping.cells import each_cell

HEADLINES = ("mean", "si", "components_used", "rhat", "ess", "log_likelihood")
PRINTED_ROWS = 40


def headlines(result: xr.Dataset) -> pd.DataFrame:
    """The log-likelihood is for one fold, as in the table of a comparison."""
    cells = pd.MultiIndex.from_product([result.indexes[dim] for dim in result.attrs["axes"]])
    columns = {"clean": (result["status"].values == 0).reshape(len(cells), -1).sum(1)}
    for name in (name for name in HEADLINES if name in result):
        folds = result[name].sizes.get("fold", 1)
        columns[name] = each_cell(result, name)[name].values.ravel() / folds
    return pd.DataFrame(columns, cells).reset_index()


def as_text(result: xr.Dataset, table: pd.DataFrame) -> str:
    over = each_cell(result, "si").attrs.get("over")
    scope = f", each a {over}" if over else ""
    return "\n".join(
        [
            f"Sweep of {result.attrs['source']}: {len(table):,} cells{scope}",
            table.to_string(index=False, max_rows=PRINTED_ROWS, float_format="{:.6g}".format),
            *result.attrs["notes"].splitlines(),
        ]
    )
