"""Maps with their points, and attributable shares."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from gpumix.plot.style import BLUE, INK, axes, finish

MAX_DOTS = 5000  # more would hide the map


def plot_map(
    maps: xr.Dataset, name: str, points: xr.Dataset | None, contours: bool, ax: Axes | None
) -> Axes:
    ax, values, extent = axes(ax), maps[name], maps.attrs["extent"]
    title, label = name.replace("_", " "), values.attrs["long_name"].partition(", at")[0]
    if "species" in values.dims:
        values, title = values.sum("species", skipna=False), f"{title} of all species"
    elif "species" in values.coords and not name.startswith("diversity"):
        title = f"{title} of {values['species'].item()}"
    if points:
        points = points.isel(point=slice(None, None, -(-points.sizes["point"] // MAX_DOTS)))

    if values.ndim == 1:
        ax.plot(values["x"], values, color=BLUE)
        if f"{name}_low" in maps and maps[name].ndim == 1:
            ax.fill_between(
                values["x"], maps[f"{name}_low"], maps[f"{name}_high"], color=BLUE, alpha=0.25, lw=0
            )
        if points:
            ax.vlines(points["x"], 0, 0.04, "k", lw=0.4, transform=ax.get_xaxis_transform())
        ax.set(xlim=extent[:2], ylim=(0, None))
        return finish(ax, title, "x", label.replace("area", "of x"))

    lowest = 1 if name.startswith("diversity") else 0  # else a flat map would look patterned
    if contours:
        drawn = ax.contourf(
            values["x"], values["y"], values, levels=10, cmap="viridis", vmin=lowest
        )
    else:
        drawn = ax.imshow(values, "viridis", vmin=lowest, origin="lower", extent=extent)  # type: ignore[assignment]
    ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
    if points:
        size = np.clip(2500 / points.sizes["point"], 1.5, 9)
        ax.scatter(points["x"], points["y"], size, "white", edgecolors="k", linewidths=size / 25)
    ax.set(xlim=extent[:2], ylim=extent[2:], aspect="equal")
    return finish(ax, title, "x", "y")


def plot_shares(maps: xr.Dataset, ax: Axes | None) -> Axes:
    ax, sources = axes(ax), maps["source"].to_numpy().tolist()
    ax.barh(sources, 100 * maps["share"], 0.6, color=BLUE, alpha=0.6)
    ax.hlines(sources, 100 * maps["share_low"], 100 * maps["share_high"], INK)
    ax.set_xlim(0, 100)
    ax.yaxis.set_inverted(True)
    return finish(ax, "attributable shares, with 90% intervals", "share of the cases (%)", "")
