"""The host's C++ loops, against plain NumPy."""

import numpy as np
import pytest
from scipy.signal import lfilter

from gpumix.calibration.calibrate import calibrate
from gpumix.calibration.pixels import Pixels
from gpumix.loops import run_loop
from gpumix.rows import average, geometric_mean, search
from gpumix.settings import Maps
from gpumix.summaries import temporal
from gpumix.summaries.summarise import describe_samples


@pytest.mark.parametrize("length", [0, 1, 2, 7, 100])
@pytest.mark.parametrize("side", ["left", "right"])
def test_search_takes_any_type_and_layout(length, side):
    rng = np.random.default_rng(0)
    ordered = np.asfortranarray(np.sort(rng.integers(0, 9, (3, length), np.uint16)))
    targets = rng.integers(-1, 10, (3, 40))[:, ::2]
    expected = [np.searchsorted(*row, side) for row in zip(ordered, targets, strict=True)]
    np.testing.assert_array_equal(search(ordered, targets, inclusive=side == "right"), expected)


def test_averages_take_only_the_start_of_each_row():
    values, count = 10 ** np.random.default_rng(0).uniform(-250, 50, (2, 99)), np.array([99, 37])
    rows = [values[0], values[1, :37]]
    np.testing.assert_allclose(
        average(values, count, highest=5, unit=2, centre=1, squared=True),
        [np.mean((np.minimum(row, 5) / 2 - 1) ** 2) for row in rows],
    )
    np.testing.assert_allclose(
        geometric_mean(values, count), [np.exp(np.log(row).mean()) for row in rows]
    )


@pytest.mark.parametrize("times", [np.empty(3, "f4"), np.empty(6)[::2], np.empty(2)])
def test_an_output_that_c_would_misread_is_refused(times):
    with pytest.raises((TypeError, ValueError), match="times"):
        run_loop("block_times", np.ones((3, 5)), times)


def signals():
    """From no correlation to more than the near lags reach, whole and with gaps."""
    rng = np.random.default_rng(0)
    rows = [lfilter([1], [1, -c], rng.normal(size=5001)) for c in (0, 0.9, 0.99, 0.9999)]
    whole = np.exp([0.4 * row / row.std() for row in rows])
    return np.r_[whole, np.where(rng.random(whole.shape) < 0.2, np.nan, whole)]


def describe(raw):
    return describe_samples(calibrate(Pixels.bare(raw)), Maps(), 1)


def test_near_lags_say_what_all_lags_do(monkeypatch):
    found = describe(signals())
    monkeypatch.setattr(temporal, "NEAR_LAGS", ())
    for name, expected in describe(signals()).items():
        np.testing.assert_allclose(found[name], expected, 1e-4, err_msg=name)


def test_a_series_is_described_alike_in_any_batch():
    together = describe(raw := signals())
    for row in range(len(raw)):
        for name, alone in describe(raw[row : row + 1]).items():
            np.testing.assert_array_equal(alone[0], together[name][row], name)
