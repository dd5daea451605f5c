import itertools
from pathlib import Path
from typing import Any

import gpumix
from gpumix.cli.arguments import add_command

SIDE = 24  # pixels


def add(commands: Any) -> None:
    parser = add_command(commands, "demo", run)
    parser.add_argument("-o", "--out", help="a new folder for the results (default: gpumix-demo)")


def run(out: str = "") -> None:
    """Simulate a beam, map it, and write a picture and a report."""
    import numpy as np

    from gpumix.plot import files
    from gpumix.plot.showcase import beside_truth
    from gpumix.simulation import save

    numbered = (Path(f"gpumix-demo-{n}" if n > 1 else "gpumix-demo") for n in itertools.count(1))
    folder = Path(out) if out else next(path for path in numbered if not path.exists())
    beam = gpumix.simulate(height=SIDE, width=SIDE, correlation=0.3)
    save(beam, folder / "beam.zarr")
    fit = gpumix.fit(folder / "beam.zarr", out=folder / "maps.zarr", keep=100, progress=True)

    clean, truth = fit.maps["status"].values == 0, beam["true_si"].values
    error = np.median(np.abs(fit.maps["si"].values / truth - 1)[clean])
    covered = (fit.maps["si_low"].values < truth) & (truth < fit.maps["si_high"].values)
    print(fit)
    print(
        f"Against the truth, over the clean pixels: SI is off by {error:.1%} at the median, and "
        f"{covered[clean].mean():.0%} of its 90% intervals cover it."
    )
    print(f"The recording is {folder / 'beam.zarr'}, and the maps are {folder / 'maps.zarr'}.")
    files.save(beside_truth(fit, beam["true_si"]), folder / "picture.png")
    page = gpumix.report(folder / "maps.zarr", folder / "report.html")
    print(f"Look at {folder / 'picture.png'}, then open the report and click on a pixel:")
    print(page.absolute().as_uri())
