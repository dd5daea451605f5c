"""A sweep's headline numbers, with a row for each cell."""

import numpy as np
import pandas as pd
import xarray as xr

HEADLINES = ("mean", "si", "components_used", "rhat", "ess", "log_likelihood")
PRINTED_ROWS = 40


def headlines(result: xr.Dataset) -> pd.DataFrame:
    """Medians over each cell's fitted series. The log-likelihood is the mean over folds."""
    cells = pd.MultiIndex.from_product([result.indexes[dim] for dim in result.attrs["axes"]])

    def by_cell(values: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(values.reshape(len(cells), -1), cells)

    columns = {"clean": by_cell(result["status"].values == 0).sum(axis=1)}
    for name in (name for name in HEADLINES if name in result):
        values = result[name].values
        columns[name] = by_cell(values.mean(-1) if name == "log_likelihood" else values).median(
            axis=1
        )
    return pd.DataFrame(columns).reset_index()


def as_text(result: xr.Dataset, table: pd.DataFrame) -> str:
    series = result["status"].size // len(table)
    scope = f", medians over {series:,} series" if series > 1 else ""
    return "\n".join(
        [
            f"Sweep of {result.attrs['source']}: {len(table):,} cells{scope}",
            table.to_string(index=False, max_rows=PRINTED_ROWS, float_format="{:.6g}".format),
            *result.attrs["notes"].splitlines(),
        ]
    )
