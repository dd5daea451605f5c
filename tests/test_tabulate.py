import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.data import gammas

from gpumix.calibration.calibrate import calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.sampling.tabulate import tabulate


def table_of(*rows):
    series = calibrate(Pixels.bare(np.stack(rows))).series
    return series, tabulate(series)


@given(
    seed=st.integers(0, 2**32),
    size=st.integers(20, 5000),
    spread=st.floats(1e-4, 5),
    levels=st.sampled_from([30, 1000, 10**12]),
)
def test_a_table_keeps_the_count_mean_and_variance(seed, size, spread, levels):
    logs = np.random.default_rng(seed).normal(size=(3, size))
    series, table = table_of(*np.exp(spread * np.round(logs * levels) / levels))
    for row in range(3):
        x = series.values[row, series.below[row] : series.stop[row]]
        value, count = table.values[row, 2:], table.counts[row, 2:]
        assert table.counts[row].sum() == size
        assert not table.counts[row, table.used[row] :].any()
        assert (value[count > 0] > 0).all()
        assert count @ value == pytest.approx(x.sum(), 1e-9)
        assert count @ (value - x.mean()) ** 2 == pytest.approx(len(x) * x.var(), 1e-6)


def test_few_distinct_values_are_kept_exactly():
    x = np.round(20 * gammas(10, 3636))
    series, table = table_of(x)
    value, count = np.unique(x, return_counts=True)
    used = slice(2, table.used[0])
    np.testing.assert_allclose(table.values[0, used] * series.scale, value)
    np.testing.assert_array_equal(table.counts[0, used], count)


@pytest.mark.parametrize("size", [3636, 300_000])
def test_the_table_ranks_mixtures_as_the_samples_do(size):
    series, table = table_of(gammas(4, size) * gammas(1.9, size, seed=1))
    rng, errors = np.random.default_rng(0), []
    for _ in range(8):  # mixtures about as far apart as posterior draws
        shape, mean = [[1.6, 2.2], [0.6, 1.7]] * np.exp(rng.normal(0, 2 / size**0.5, (2, 2)))
        each = stats.gamma(shape, scale=mean / shape)
        exact, nodes = series.values[0], table.values[0, 2 : table.used[0]]
        on_samples = np.log(each.pdf(exact[:, None]) @ [0.65, 0.35]).sum()
        on_nodes = np.log(each.pdf(nodes[:, None]) @ [0.65, 0.35])
        errors.append(on_samples - table.counts[0, 2 : table.used[0]] @ on_nodes)
    assert np.std(errors) < 0.01
