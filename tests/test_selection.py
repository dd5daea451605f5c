"""Choosing what to fit, and the beam as a whole."""

import numpy as np
import pytest
import xarray as xr
from PIL import Image
from support.data import BRIEF, filmed, flags, gammas

import gpumix
from gpumix import Status

Y, X = np.ogrid[:9, :11]
RADIUS = np.hypot(Y - 4, X - 6)
LIGHT = 900 * np.exp(-(RADIUS**2) / 8) * gammas(20, (100, 9, 11))
FRAMES, DARK = filmed(LIGHT), filmed(0 * LIGHT, seed=1)


def fit(data=FRAMES, **options):
    return gpumix.fit(data, **{"dark": DARK, "sampler": BRIEF} | options)


@pytest.fixture(scope="module")
def whole():
    return fit().maps


@pytest.mark.parametrize("region", ["2:5,-6:", np.s_[2:5, 5:], ((2, 5), (5, 11))])
def test_a_region_equals_that_part_of_the_whole(whole, region):
    xr.testing.assert_equal(fit(region=region).maps, whole.isel(y=slice(2, 5), x=slice(5, 11)))


def test_masked_pixels_are_not_fitted(whole):
    maps, inside = fit(mask=RADIUS < 2, tile=4).maps, RADIUS < 2
    np.testing.assert_array_equal(maps["si"], np.where(inside, whole["si"], np.nan))
    assert (maps["status"].values[~inside] == Status.MASKED).all()


@pytest.mark.parametrize("name", ["mask.npy", "mask.tif", "mask.png"])
def test_a_mask_can_be_a_file_of_booleans(tmp_path, name):
    path = tmp_path / name
    np.save(path, RADIUS < 2) if name == "mask.npy" else Image.fromarray(RADIUS < 2).save(path)
    np.testing.assert_array_equal(fit(mask=path).maps["status"] != Status.MASKED, RADIUS < 2)


def test_a_frame_range():
    maps = fit(frames="10:90:2", frame_rate=30).maps
    xr.testing.assert_equal(maps, fit(FRAMES[10:90:2], frame_rate=15).maps)


def test_windows_cover_every_frame():
    maps = fit(frames="5:", window=40, region="4:5,6:8").maps
    assert maps["si"].dims == ("window", "y", "x")
    assert maps["window"].values.tolist() == [5, 45, 85]
    assert maps["samples"][:, 0, 0].values.tolist() == [40, 40, 15]
    second = FRAMES[45:85, 4, 7] - DARK[:, 4, 7].mean()
    assert maps["si_sample"][1, 0, 1] == pytest.approx(second.var() / second.mean() ** 2, 1e-6)


def test_bins_and_apertures_are_sums_of_pixels():
    signal = FRAMES - DARK.mean(0)
    binned = fit(binning=2).maps
    sums = signal[:, :8, :10].reshape(100, 4, 2, 5, 2).sum((2, 4))
    np.testing.assert_allclose(binned["si_sample"], sums.var(0) / sums.mean(0) ** 2, 1e-5)
    np.testing.assert_allclose(binned["read_noise"], 4, 0.15)
    assert binned["y"].values.tolist() == [0.5, 2.5, 4.5, 6.5]

    apertures = fit(aperture=[1.2, 3.1]).maps  # about the centroid
    sums = np.stack([signal[:, radius > RADIUS].sum(1) for radius in (1.2, 3.1)], 1)
    np.testing.assert_allclose(apertures["si_sample"], sums.var(0) / sums.mean(0) ** 2, 1e-5)
    xr.testing.assert_equal(fit(aperture=3.1, centre=(4, 6)).maps, apertures.isel(aperture=1))


def test_a_sum_with_a_clipped_pixel_in_it_is_flagged():
    assert flags(fit(filmed(4 * LIGHT), aperture=2.5)) & Status.SATURATED
    assert not flags(fit(aperture=2.5)) & Status.SATURATED


@pytest.mark.parametrize("jitter", [0, 3])
def test_the_hot_pixel_is_not_a_stuck_one(whole, jitter):
    frames = FRAMES.copy()
    frames[:, 1, 1] = 4095 - jitter * (np.arange(100) % 3)
    xr.testing.assert_equal(fit(frames, hot_pixel=True).maps, whole.isel(y=4, x=6))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "0:20,0:3"}, "reaches beyond 0:9"),
        ({"region": "0:5"}, "a range for each axis"),
        ({"frames": "50"}, "ranges such as"),
        ({"frames": "50:50"}, "is empty"),
        ({"mask": np.zeros((9, 11))}, "no pixel"),
        ({"mask": np.ones((11, 9))}, "mask has shape"),
        ({"binning": 10}, "larger than the frame"),
        ({"aperture": 6}, "leaves the frame"),
        ({"aperture": 1, "binning": 2}, "cannot be combined"),
        ({"window": 101}, "there are 100 frames"),
        ({"subtract_minimum": True}, "not both"),
    ],
)
def test_a_bad_selection_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        fit(**options)


def test_the_centroid_follows_a_wandering_beam():
    shift = np.random.default_rng(0).normal(0, [[0.5], [1.0]], (2, 200))[..., None, None]
    y, x = np.ogrid[:24, :28]
    frames = filmed(2000 * np.exp(-((y - 11 - shift[0]) ** 2 + (x - 14 - shift[1]) ** 2) / 10))
    frames[:, 0, 0], frames[7] = 4095, 0  # a stuck pixel and a dropped frame
    track = gpumix.centroid(frames, dark=64)
    expected = np.where(np.arange(200) == 7, np.nan, 14 + shift[1].ravel())
    np.testing.assert_allclose(track["centroid_x"], expected, atol=0.05)
    assert track["wander"] == pytest.approx(np.hypot(*shift.std((1, 2, 3))), 0.02)


@pytest.mark.parametrize(("stated", "units"), [({"units": "mm"}, "mm"), ({}, "1")])
def test_coordinates_keep_their_units(tmp_path, stated, units):
    coords = {dim: (dim, 0.1 * at.ravel(), stated) for dim, at in (("y", Y), ("x", X))}
    frames = xr.DataArray(FRAMES, coords, ("time", "y", "x"), "frames")
    frames.to_netcdf(tmp_path / "in.nc", engine="h5netcdf")
    for data in frames, tmp_path / "in.nc":
        binned = fit(data, region="2:8,2:8", binning=2, out=tmp_path / "out.zarr", overwrite=True)
        assert binned.maps["y"].units == binned.maps["x"].units == units
    assert fit(frames, hot_pixel=True).maps["x"].units == units
    assert fit(frames, aperture=[1, 2]).maps["aperture"].units == "pixel"
    assert gpumix.centroid(frames, dark=DARK)["wander"].units == units
    binned.maps["status"] = 0 * binned.maps["status"]
    assert binned.si_by_radius()["radius"].units == units


def test_si_against_radius_follows_the_truth():
    beam = gpumix.simulate(height=11, width=11, length=1000, seed=1)
    profile = gpumix.fit(beam, keep=2).si_by_radius(width=1)
    np.testing.assert_allclose(profile.attrs["centre"], [5, 5], atol=0.05)
    ring = np.hypot(*(np.ogrid[:11, :11][i] - profile.attrs["centre"][i] for i in (0, 1))) // 1
    truth = [np.median(beam["true_si"].values[ring == r]) for r in range(1, 5)]
    np.testing.assert_allclose(profile["si"][1:5], truth, 0.08)
