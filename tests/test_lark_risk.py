import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.ndimage import gaussian_filter
from support.field_worlds import PIXELS, UNIT, pixel_centres, town

import gpumix
from gpumix.cli import main
from gpumix.lark import Areas, FieldSampler, Grid, Points, RiskPrior, fit_risk
from gpumix.lark.field.raster import Raster
from gpumix.lark.field.study import Study

BRIEF = FieldSampler(warmup=20, draws=4, extensions=0)


def density(areas):
    return (areas.values / areas.sizes())[areas.locate(pixel_centres()[:, ::-1])]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    truth = town(np.random.default_rng(1), shares=[0.2, 0.3, 0.5])
    path = tmp_path_factory.mktemp("town") / "town.zarr"
    fit_risk(
        truth.cases, truth.population, maps={"fumes": truth.fumes}, excess="fumes", relative="boy",
        sampler=FieldSampler(warmup=60, draws=80, extensions=0, cells=16), out=path,
    )  # fmt: skip
    return truth, gpumix.open(path)


def test_three_partitions_give_the_true_shares_and_ratio(fitted):
    truth, fit = fitted
    for name, true in (("share", truth.shares), ("risk_ratio", truth.ratio)):
        deviation = fit.draws[name].std(("chain", "draw"))
        assert (abs(fit.maps[name] - true) < 3 * deviation).all()
        assert (deviation < 0.2 * np.sum(true)).all()  # a priori, a share's is 0.29


def test_the_latent_map_beats_a_typical_smoothed_rate(fitted):
    (truth, fit), centres = fitted, pixel_centres()
    cases = np.histogram2d(*truth.cases.places.T, PIXELS, [(0, 1), (0, 1)])[0]
    people = sum(density(layer) for layer in truth.population).reshape(cases.shape)
    rates = [gaussian_filter(cases, h) / gaussian_filter(people, h) for h in (8, 12, 18, 27)]
    maps = [truth.latent.ravel(), fit.at(centres), *(rate.ravel() for rate in rates)]
    _, found, *smoothed = np.corrcoef(maps)[0]
    assert found > np.median(smoothed)


def test_shares_rates_and_slopes_agree(fitted):
    truth, fit = fitted
    draws, people = fit.draws.load(), [layer.values.sum() for layer in truth.population]
    np.testing.assert_allclose(draws["share"].sum("source"), 1)
    cases = fit.maps["rate"].sum().item() * sum(people)
    assert cases == pytest.approx(len(truth.cases.values), rel=0.02)

    fumes = truth.fumes.at(pixel_centres()[:, ::-1])
    girls, boys = ((density(layer) * fumes).mean() for layer in truth.population)
    from_fumes = draws["slope"].sel(excess="fumes") * (girls + boys * draws["risk_ratio"][..., 0])
    np.testing.assert_allclose(draws["rate"].sel(source="fumes") * sum(people), from_fumes)


def test_the_plots_show_the_shares_and_the_cases(fitted):
    truth, fit = fitted
    bars = fit.plot_shares(Figure().subplots()).patches
    np.testing.assert_allclose([bar.get_width() for bar in bars], 100 * fit.maps["share"])
    dots = fit.plot(ax=Figure().subplots()).collections[-1].get_offsets()
    np.testing.assert_array_equal(dots, truth.cases.places[:, ::-1])


def test_a_risk_ratio_in_one_region_has_its_exact_posterior():
    """With vague priors, the boys' share of the expected cases is Beta(their cases, the girls')."""
    cases, people = (
        [Grid([n], attributes={"boy": boy}) for boy, n in enumerate(counts)]
        for counts in ([60, 90], [3000, 1000])
    )
    fit = fit_risk(
        cases, people, relative="boy", kernel=[[1.0]], prior=RiskPrior(ratio_spread=5),
        sampler=FieldSampler(chains=16, warmup=80, draws=100),
    )  # fmt: skip
    ratio = fit.draws["risk_ratio"].to_numpy().ravel()
    levels = [0.05, 0.5, 0.95]
    exact = 3 * stats.betaprime(90, 60).ppf(levels)
    np.testing.assert_allclose(np.quantile(ratio, levels), exact, rtol=0.03)
    np.testing.assert_allclose(fit.draws["factor_share"].to_numpy().ravel(), 1 - 4 / (3 + ratio))


def test_partitions_that_cross_are_cut_exactly():
    population = Areas([7, 7, 9], {7: 60, 9: 90}, (0, 6))
    cases, fumes = Grid([5, np.nan, 2], (0, 9)), Grid([1, 2], (-1, 7))
    study = Study([cases], [population], {"fumes": fumes}, ["fumes"])
    with pytest.raises(ValueError, match=r"no population: cell 2$"):
        study.observe(Raster.even(study.bounds, [1]))

    study = Study([Grid([5, 2], (0, 10))], [population], {"fumes": fumes}, ["fumes"])
    pieces, observation, counts = study.observe(Raster.even(study.bounds, [1]))
    assert pieces.people.tolist() == [30, 15, 15, 45, 45]
    assert pieces.factors.ravel().tolist() == [1, 1, 2, 2, 2]
    assert counts[observation].tolist() == [5, 5, 5, 5, 2]


def on_partition(kind, values):
    """A 2 x 2 table of values, as each kind of layer."""
    if kind is Points:
        return Points(pixel_centres(2), np.ravel(values))
    return Grid(values, UNIT) if kind is Grid else Areas([[0, 1], [2, 3]], np.ravel(values), UNIT)


@pytest.mark.parametrize("exposure", [Points, Grid, Areas])
@pytest.mark.parametrize("population", [Points, Grid, Areas])
@pytest.mark.parametrize("cases", [Points, Grid, Areas])
def test_every_mix_of_partitions_describes_the_same_study(cases, population, exposure):
    maps = {"fumes": on_partition(exposure, [[1, 2], [3, 4]])}
    layers = [on_partition(cases, [[1, 0], [0, 9]])], [on_partition(population, [[8, 4], [2, 1]])]
    study = Study(*layers, maps, ["fumes"])
    pieces, observation, counts = study.observe(Raster.even(study.bounds, (2, 2)))
    fumes = pieces.factors[:, 0]
    assert pieces.people @ fumes == pytest.approx(8 + 8 + 6 + 4)
    assert [counts[np.unique(observation[fumes == f])].sum() for f in (1, 2, 3, 4)] == [1, 0, 0, 9]


CASES = Points([[0.2, 0.2], [0.7, 0.2], [0.7, 0.7]], attributes={"boy": [0, 1, 1]})
PEOPLE = Grid([[5, 5], [5, 5]], UNIT, {"boy": [[0, 1], [1, 0]]})


def exposed(layer):
    return {"maps": {"no2": layer}, "excess": "no2"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"population": Grid([[5, 0], [5, np.nan]], UNIT)}, "no population: rows 1, 2$"),
        ({"population": Grid([[5]], (0, 1, 0, 0.5))}, "no population: row 2$"),
        ({"population": Points(pixel_centres(4) / 4)}, "no population: rows 1, 2$"),
        ({"relative": "boy"}, "no population with the same boy: row 2$"),
        ({"population": Areas([[3, 4]], {3: 1, 4: -1}, UNIT)}, "negative: area 4$"),
        (exposed(Points([[0, 0], [1, 1]], [1, -1])), "'no2' is negative: row 1$"),
        (exposed(Grid([[1, 2], [-3, 4]], UNIT)), r"'no2' is negative: .* \(1, 0\)$"),
        (exposed(Grid([[1, np.nan], [1, 2]], UNIT)), r"no value of 'no2' .* \(0, 1\)$"),
        (exposed(Grid([[2]], UNIT)), "2 for everyone"),
        (exposed(Grid([1, 2])), "on a line"),
        ({"maps": {"no2": PEOPLE}}, "neither `excess` nor `relative`"),
        ({"excess": "coal"}, "neither a map nor"),
        ({"cases": Grid([[0.5]], UNIT)}, "not whole numbers"),
        ({"cases": Grid([[0]], UNIT)}, "no cases"),
        ({"cases": [Grid([[1]], UNIT), PEOPLE]}, "must share their cells"),
        ({"cases": np.ones((3, 2))}, "must be Points"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_risk(**{"cases": CASES, "population": PEOPLE} | arguments)


def test_the_command_fits_the_same_study_as_python(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cases.csv").write_text("x,y,boy\n0.2,0.2,0\n0.7,0.2,1\n0.2,0.7,1\n")
    (tmp_path / "people.csv").write_text("area,boy,population\n4,0,10\n4,1,20\n6,1,30\n")
    np.save("wards.npy", labels := [[4, 6]])
    np.save("no2.npy", no2 := [[1.0], [3.0]])
    command = (
        "lark risk cases.csv --population people.csv@wards.npy --extent 0,1,0,1 --excess no2 "
        "--map no2=no2.npy@0,1,-0.2,1 --relative boy --kernel adjacency --json --no-progress "
        "--warmup 20 --draws 4 --extensions 0 -o town.zarr"
    )
    assert main(command.split()) == 0
    fit = fit_risk(
        Points([[0.2, 0.2], [0.7, 0.2], [0.2, 0.7]], attributes={"boy": [0, 1, 1]}),
        [
            Areas(labels, {4: 10, 6: 30}, UNIT, {"boy": [0, 1]}),
            Areas(labels, {4: 20, 6: 0}, UNIT, {"boy": 1}),
        ],
        **exposed(Grid(no2, (0, 1, -0.2, 1))),
        relative="boy",
        kernel="adjacency",
        sampler=BRIEF,
    )
    assert json.loads(capsys.readouterr().out)["share"] == fit.summary()["share"]
    assert repr(gpumix.open("town.zarr")) == repr(fit)
