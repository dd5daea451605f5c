"""How often the 90% intervals hold the truth, with and without correlation between frames.

python scripts/benchmarks/intervals.py [--series 500]
"""

import argparse

import numpy as np
from scipy import special

import gpumix
from gpumix.simulation import GammaGamma, autoregression

SHAPES = {"weak": (20, 30), "strong": (4, 1.9), "K": (2, 1)}
FADE_DB = (3, 6, 10)
OUTAGES = (0.01, 0.002)
LENGTH = 3636


def population(shapes: tuple[float, float]) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.sort(np.prod([rng.gamma(shape, 1 / shape, 10**7) for shape in shapes], 0))


def draw(pool: np.ndarray, rho: float, series: int) -> np.ndarray:
    """Gamma-gamma series whose ranks follow a Gaussian autoregression."""
    rng = np.random.default_rng(int(100 * rho))
    levels = special.ndtr(autoregression(rng.normal(size=(LENGTH, series)), rho))
    return pool[(levels * (len(pool) - 1)).astype(int)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=500)
    series = parser.parse_args().series
    names = [
        "mean",
        "SI",
        *(f"{db} dB" for db in FADE_DB),
        "1% margin",
        "0.2%",
        "drifting",
        "n_eff",
    ]
    print(f"{'':16}" + "".join(f"{name:>10}" for name in names))
    for case, (a, b) in SHAPES.items():
        fades = GammaGamma(np.array([a]), np.array([b])).fades(FADE_DB)[0]
        truths = {"mean": 1, "si": 1 / a + 1 / b + 1 / (a * b), "fade_probability": fades}
        pool = population((a, b))
        truths["fade_margin"] = -10 * np.log10(np.quantile(pool, OUTAGES))
        for rho in (0, 0.9, 0.99):
            maps = gpumix.fit(
                draw(pool, rho, series), fade_db=FADE_DB, outage=OUTAGES, keep=2, progress=False
            ).maps
            shares = [
                (
                    (maps[f"{name}_low"].values <= truth) & (truth <= maps[f"{name}_high"].values)
                ).mean(0)
                for name, truth in truths.items()
            ]
            shares.append((maps["status"].values & gpumix.Status.DRIFTING > 0).mean())
            row = "".join(f"{share:10.1%}" for share in np.hstack(shares))
            print(f"{case:7}rho {rho:<5}{row}{maps['n_eff'].median():10.0f}", flush=True)


if __name__ == "__main__":
    main()
