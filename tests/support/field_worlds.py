"""Simulated forests and towns on the unit square, made without any of the package's code."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from gpumix.lark import Areas, Grid, Points

UNIT = (0, 1, 0, 1)
PIXELS = 210  # a multiple of the districts' 70 and of the exposure's 15 cells


def gamma_field(rng, width, contrast):
    """Of mean 1 in the long run, over (y, x)."""
    pixels, margin = width * PIXELS, round(4 * width * PIXELS)
    shape = 1 / (4 * np.pi * pixels**2 * contrast**2)
    sources = rng.gamma(shape, 1 / shape, (PIXELS + 2 * margin,) * 2)
    return gaussian_filter(sources, pixels)[margin:-margin, margin:-margin]


def scatter(rng, means):
    """Poisson points from the expected count in each pixel."""
    pixels = np.repeat(np.arange(means.size), rng.poisson(means).ravel())
    corners = np.column_stack(np.unravel_index(pixels, means.shape))[:, ::-1]
    return rng.permutation((corners + rng.random(corners.shape)) / means.shape[::-1])


def pixel_centres(count=PIXELS):
    middles = (np.arange(count) + 0.5) / count
    return np.stack(np.meshgrid(middles, middles), -1).reshape(-1, 2)


class Town(NamedTuple):
    cases: Points
    population: list
    fumes: Grid
    shares: np.ndarray  # of the baseline, the fumes and the latent term
    ratio: float  # of boys' risk to girls'
    latent: np.ndarray


def town(rng, cases=1000, shares=None):
    """Located cases, a population by sex in 40 districts, and an exposure on a 15 x 15 grid."""
    labels = KDTree(rng.random((40, 2))).query(pixel_centres(70))[1].reshape(70, 70)
    labels = np.unique(labels, return_inverse=True)[1]
    districts = np.kron(labels, np.ones((3, 3), int))
    sizes = np.bincount(districts.ravel())
    people = rng.gamma(4, 250, len(sizes)) * rng.dirichlet([20, 20], len(sizes)).T
    density = (people / sizes)[:, districts]  # girls, then boys

    fumes = rng.gamma(1, 10, (15, 15))
    latent = gamma_field(rng, rng.uniform(0.05, 0.12), rng.uniform(0.7, 1.4))
    terms = np.array([np.ones_like(latent), np.kron(fumes, np.ones((14, 14))), latent])
    shares = rng.dirichlet([2, 2, 2]) if shares is None else np.array(shares)
    ratio = rng.uniform(1, 3)
    exposed = density * np.array([1, ratio])[:, None, None]
    slopes = cases * shares / (terms * exposed.sum(0)).sum((1, 2))
    girls, boys = (scatter(rng, each * np.tensordot(slopes, terms, 1)) for each in exposed)
    sex = np.repeat([0, 1], [len(girls), len(boys)])
    return Town(
        Points(np.vstack([girls, boys]), attributes={"boy": sex}),
        [Areas(labels, people[boy], UNIT, {"boy": boy}) for boy in (0, 1)],
        Grid(fumes, UNIT),
        shares,
        ratio,
        latent,
    )
