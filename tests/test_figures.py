"""The per-draw figures against SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from gpumix.sampling.figures import Figure, evaluate


def figure_of(engine, parts, figure, arguments):
    draws = engine.to_device(np.float32(parts)[None, None, None])
    return evaluate(engine, draws, {"": (figure, arguments)})[""].ravel()


@pytest.mark.parametrize("shape", np.float32([0.004, 0.3, 1, 2.5, 7.9, 8, 15.9, 16, 40, 900, 1e5]))
def test_tails_keep_their_relative_accuracy(engine, shape):
    truth = stats.gamma(float(shape), scale=2 / float(shape))
    levels = np.r_[np.geomspace(1e-200, 1e-3, 60), np.linspace(0.002, 0.5, 60)]
    x = np.r_[truth.ppf(levels), truth.isf(levels)]
    x = x[x > 1e-300]
    for figure, expected in (Figure.BELOW, truth.cdf(x)), (Figure.ABOVE, truth.sf(x)):
        np.testing.assert_allclose(figure_of(engine, [[1, shape, 2, 1]], figure, x), expected, 1e-7)


@given(seed=st.integers(0, 2**32), size=st.integers(1, 30))
def test_mixture_figures(engine, seed, size):
    rng = np.random.default_rng(seed)
    columns = (
        rng.dirichlet(np.full(size, 0.2)),
        10 ** rng.uniform(-1, 4, size),
        rng.lognormal(size=size),
    )
    count = np.r_[1, rng.integers(3, size=size - 1)]
    parts = np.float32(np.c_[*columns, count])
    weight, shape, mean, _ = parts.T.astype(float)
    each, x = stats.gamma(shape, scale=mean / shape), np.geomspace(1e-6, 1e3, 40)

    log_density = special.logsumexp(each.logpdf(x[:, None]), 1, b=weight)
    np.testing.assert_allclose(
        figure_of(engine, parts, Figure.LOG_DENSITY, x), log_density, 1e-7, 2e-6
    )

    occupied = weight * (count > 0) / (weight @ (count > 0))
    first, second = occupied @ mean, occupied @ (mean**2 + each.var())
    np.testing.assert_allclose(figure_of(engine, parts, Figure.MEAN, 0), first, 1e-6)
    np.testing.assert_allclose(
        figure_of(engine, parts, Figure.SCINTILLATION, 0), second / first**2 - 1, 1e-6
    )
    fades = each.cdf(x[:, None] * first) @ weight
    np.testing.assert_allclose(figure_of(engine, parts, Figure.FADE, x), fades, 2e-6, 1e-300)
    assert figure_of(engine, parts, Figure.HEAVY_COMPONENTS, 0.01) == (weight >= 0.01).sum()
