"""Quantities of every stored draw, for trace plots and for ArviZ."""

import numpy as np
import xarray as xr

from gpumix.pipeline.layout import Variable
from gpumix.results.predictive import Block, over_pixels
from gpumix.rows import Array
from gpumix.sampling.figures import Figure, evaluate
from gpumix.sampling.sample import WATCHED_FADE_DB
from gpumix.summaries.summarise import HEAVY_WEIGHT

# None of them depends on the order of the components, which changes from draw to draw.
QUANTITIES = {
    "mean": (Figure.MEAN, 0.0, "mean intensity"),
    "si": (Figure.SCINTILLATION, 0.0, "scintillation index, noise included"),
    "fade_probability": (
        Figure.FADE, 10 ** (-WATCHED_FADE_DB / 10), f"probability of a {WATCHED_FADE_DB} dB fade",
    ),
    "components": (Figure.HEAVY_COMPONENTS, HEAVY_WEIGHT, "components of at least 1% weight"),
}  # fmt: skip
MAX_VALUES = 2**28


def quantities(maps: xr.Dataset, draws: xr.Dataset) -> xr.Dataset:
    """Each of QUANTITIES over (chain, draw, ...), with NaN where a series is unfitted."""
    status, chains, length = maps["status"], draws.sizes["chain"], draws.sizes["draw"]
    if status.size * chains * length * len(QUANTITIES) > MAX_VALUES:
        raise ValueError(
            f"the draws of {status.size:,} series are too many to hold in memory; "
            "pick some, as in fit[10:20, 10:20]"
        )

    def compute(block: Block) -> dict[str, Array]:
        queries = {name: (figure, argument) for name, (figure, argument, _) in QUANTITIES.items()}
        found = evaluate(block.engine, block.draws, queries)
        found["mean"] *= block.scale[:, None, None, None]
        return {name: values.reshape(len(values), -1) for name, values in found.items()}

    found = over_pixels(maps, draws, chains * length, compute)
    result = xr.Dataset(coords={**status.coords, "chain": draws["chain"], "draw": draws["draw"]})
    for name, (_, _, words) in QUANTITIES.items():
        values = found[name] if found else np.full(status.size * chains * length, np.nan)
        units = maps["mean"].attrs["units"] if name == "mean" else "1"
        result[name] = (
            (*status.dims, "chain", "draw"),
            values.reshape(*status.shape, chains, length),
            Variable(words, units).all_attrs,
        )
    return result.transpose("chain", "draw", ...)


def as_arviz(maps: xr.Dataset, draws: xr.Dataset, parameters: bool) -> xr.DataTree:
    posterior = quantities(maps, draws)
    if parameters:
        own = draws.rename({name: f"component_{name}" for name in draws})
        posterior = posterior.assign(own.transpose("chain", "draw", ...).compute())
    version = maps.attrs["gpumix_version"]
    posterior.attrs = {"inference_library": "gpumix", "inference_library_version": version}
    return xr.DataTree.from_dict({"posterior": posterior})
