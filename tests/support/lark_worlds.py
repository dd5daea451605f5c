"""Curves drawn from a fixed prior, and data drawn from them, for testing LARK's samplers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from gpumix.engines import Schedule
from gpumix.lark.curve import reference
from gpumix.lark.curve.chains import MIN_MOVES, advance, start
from gpumix.lark.curve.design import Design, Detector
from gpumix.lark.curve.model import Problems, free_coordinates, set_heights, shared_record
from gpumix.lark.curve.records import HEIGHT, LEVELS, SKEW, TIME, TIME_LIMIT, WIDTH
from gpumix.lark.curve.settings import CurveModel, CurveSampler
from gpumix.lark.curve.thinning import ladder

LOW, HIGH, FALLOFF, CAPACITY = 0.4, 6, 2, 7


@dataclass(frozen=True)
class World:
    """A prior whose bounds all bite, and uneven, gappy bins. Nothing depends on the data."""

    levy: str = "symmetric-gamma"
    noise: str = "gaussian"
    kernel: str = "gaussian"
    trend: bool = False
    response: tuple = ((1,),)
    points: int = 32
    weight: float = 1
    probes: int = 0  # they too would hide a fault in another move
    rewires: int = 0  # as would they

    def __str__(self):
        extras = f"{self.probes}-{self.rewires}"
        return f"{self.levy}-{self.noise}-{self.kernel}-{np.shape(self.response)}-{extras}"

    @cached_property
    def design(self):
        x = np.linspace(0, 1, self.points) ** 1.5
        bins = np.gradient(x) if self.kernel in ("norris", "box") else None
        return Design.checked(
            x, bins, None, Detector.checked(len(self.response), None, self.response)
        )

    @cached_property
    def axis(self):
        return self.design.axis(self.design.x, self.design.bin_width)

    @cached_property
    def record(self):
        model = CurveModel(
            self.kernel, self.levy, self.noise, self.trend, min_width=0.03, max_width=0.4,
            expected_pulses=3, max_pulses=CAPACITY,
        )  # fmt: skip
        sampler = CurveSampler(probes_per_move=self.probes, flight_steps=12)
        record = shared_record(model, sampler, self.design)
        set_heights(record, LOW, HIGH, FALLOFF)
        # Frequent births and deaths would hide a fault in the splits.
        record["slide_share"], record["birth_share"], record["split_share"] = 0.15, 0.1, 0.5
        record["widest_probe"], record["rewires_per_move"] = 0.1, self.rewires
        record["power"], record["level_centre"], record["level_spread"] = 1, 1, 0.6
        record["min_level"] = -1e30 if self.noise == "gaussian" else 0.2
        record["precision_centre"], record["precision_spread"] = 1, 0.7
        record["max_log_precision"] = 2
        return record

    def draw_chains(self, rng, series, chains=1, rungs=1):
        """Independent draws from the prior."""
        record, channels = self.record, len(self.response)
        drawn = start(self.problems(rng, np.ones((series, channels, self.points)), rungs), chains)
        states, pulses = drawn.states, drawn.atoms["at"][..., 1:, :]
        size = pulses.shape[:-1]

        def within(values, allowed, shape):
            return values[allowed(values)][: np.prod(shape)].reshape(shape)

        counts = rng.poisson(rng.gamma(2, 3 / 2, 3 * states.size + 50))
        states["count"] = within(counts, lambda count: count <= CAPACITY, states.shape)
        sizes = LOW * (HIGH / LOW) ** rng.random(12 * np.prod(size) + 200)
        odds = {"stable": (LOW / sizes) ** 1.5, "cauchy": LOW / sizes}
        chance = odds.get(self.levy, np.exp(-sizes / FALLOFF))
        pulses[..., HEIGHT] = within(sizes, lambda _: rng.random(len(sizes)) < chance, size)
        pulses[..., HEIGHT] *= rng.choice([-1, 1], size) if record["symmetric"] else 1
        pulses[..., TIME] = rng.uniform(-TIME_LIMIT, TIME_LIMIT, size)
        pulses[..., WIDTH] = np.exp(rng.uniform(np.log(0.03), np.log(0.4), size))
        for mark in self.marks:
            pulses[..., mark] = rng.normal(0, record["mark_spread"][mark], size)

        levels = drawn.atoms["at"][..., 0, LEVELS : LEVELS + 2 * channels]
        tries = rng.normal(1, 0.6, 2 * levels.size + 50)
        levels[:] = within(tries, lambda level: level > record["min_level"], levels.shape)
        logs = states["log_precision"]
        logs[:] = within(rng.normal(1, 0.7, 2 * logs.size + 50), lambda log: log < 2, logs.shape)
        states["narrowing"] = rng.normal(0.4, 0.3, states.shape)
        return drawn

    @property
    def marks(self):
        return free_coordinates(self.kernel, len(self.response[0]))[SKEW:]

    @property
    def weights(self):
        pattern = np.resize([1, 2, 0, 0.5, 1], (len(self.response), self.points))
        return self.weight * pattern

    def means(self, chains):
        """(series, channel, point), of the first chain, by the reference's formulas."""
        channels = len(self.response)
        ones = np.ones((channels, len(self.axis[0])))
        posterior = reference.Posterior(self.record, self.axis, ones, ones)
        states, atoms = chains.states[:, 0, 0], chains.atoms["at"][:, 0, 0].astype(float)
        pulses = [
            posterior.paint_all(list(own[1 : 1 + state["count"]]), state["narrowing"])
            for state, own in zip(states, atoms, strict=True)
        ]
        left = atoms[:, 0, LEVELS : LEVELS + channels, None]
        right = atoms[:, 0, LEVELS + channels : LEVELS + 2 * channels, None]
        return (
            np.array(pulses)[..., : self.points]
            + left
            + self.trend * (right - left) * self.design.x
        )

    def precisions(self, chains):
        return np.exp(chains.states["log_precision"][:, 0, 0, : len(self.response), None])

    def observe(self, rng, means, precision):
        weight = np.where(self.weights > 0, self.weights, 1)
        if self.noise == "gaussian":
            return rng.normal(means, (precision * weight) ** -0.5)
        if self.noise == "gamma":
            return rng.gamma(precision * weight, means / (precision * weight))
        if self.noise == "negative-binomial":
            means = rng.gamma(precision, means / precision)
        return rng.poisson(means * weight) / weight

    def problems(self, rng, values, rungs=1):
        models = np.repeat(self.record, len(values))
        models["key"] = rng.integers(2**63, size=len(values))
        shares = 0.75 ** np.arange(rungs)
        thinned = [
            ladder(own, self.weights, model, shares)
            for own, model in zip(values, models, strict=True)
        ]
        values, weights = np.array(thinned, np.float32).swapaxes(0, 1)
        unused = np.zeros(len(models))
        return Problems(models, values, weights, unused, unused, unused)

    def statistics(self, states, backgrounds, pulses):
        """Functions of a state, for arrays of states."""
        present = np.arange(CAPACITY) < states["count"][..., None]
        pulses = np.where(present[..., None], pulses, 1)

        def mean(values):
            return (values * present).sum(-1) / np.maximum(states["count"], 1)

        gaps = np.abs(pulses[..., None, :, TIME] - pulses[..., None, TIME])
        found = {
            "count": states["count"] + 0.0,
            "empty": (states["count"] == 0) + 0.0,
            "height": mean(pulses[..., HEIGHT]),
            "log size": mean(np.log(np.abs(pulses[..., HEIGHT]))),
            "time": mean(pulses[..., TIME] ** 2),
            "closeness": mean((np.exp(-10 * gaps) * present[..., None]).sum(-2)),
            "log width": mean(np.log(pulses[..., WIDTH])),
            "level": backgrounds["at"][..., LEVELS],
            "log precision": states["log_precision"][..., 0],
            "narrowing": states["narrowing"],
            **{f"mark {mark}": mean(pulses[..., mark] ** 2) for mark in self.marks},
        }
        if self.noise == "poisson":
            del found["log precision"]
        if len(self.response[0]) == 1:
            del found["narrowing"]
        return found

    def describe(self, chains):
        atoms = chains.atoms[:, 0, 0]
        return self.statistics(chains.states[:, 0, 0], atoms[:, 0], atoms["at"][:, 1:])

    def run(self, engine, problems, chains, iterations, draws=1):
        """With no warm-up, so that the length of an iteration never depends on the state."""
        return advance(engine, problems, self.axis, chains, Schedule(0, 0, draws, iterations))


def prior_test(engine, world, replicates, iterations, seed=0):
    """z scores between chains started flat with no data, and direct draws from the prior."""
    rng = np.random.default_rng(seed)
    problems = world.problems(rng, np.ones((replicates, len(world.response), world.points)))
    problems.weights[:] = 0
    ended, _ = world.run(engine, problems, start(problems, 1), iterations)
    found, exact = world.describe(ended), world.describe(world.draw_chains(rng, 2 * replicates))
    return {name: stats.ttest_ind(found[name], exact[name]).statistic for name in exact}


def blind_moves(engine, world, replicates, moves):
    """Pulses from the prior, before and after a few moves with no data. Absent ones are NaN."""
    rng = np.random.default_rng(0)
    problems = world.problems(rng, np.ones((1, len(world.response), world.points)))
    problems.weights[:] = 0
    before = world.draw_chains(rng, 1, replicates)
    before.ledgers["moves"] = moves
    for chains in before, world.run(engine, problems, before, 1)[0]:
        pulses = chains.atoms["at"][0, :, 0, 1:]
        present = np.arange(CAPACITY) < chains.states["count"][0]
        yield np.where(present[..., None], pulses, np.nan)


def joint_test(engine, world, replicates, iterations, seed=0, moves=MIN_MOVES):
    """The z score of each statistic's change, and the ledgers.

    A curve is a draw from the posterior of the data that it generated. Started there, a right
    sampler leaves the joint distribution of the two as it was, however slowly it mixes.
    """
    rng = np.random.default_rng(seed)
    before = world.draw_chains(rng, replicates)
    before.ledgers["moves"] = moves
    means = world.means(before)
    values = world.observe(rng, means, world.precisions(before))
    after, _ = world.run(engine, world.problems(rng, values), before, iterations)

    def describe(chains, means):
        seen = world.weights > 0
        precision = np.broadcast_to(world.precisions(chains), means.shape)[:, seen]
        terms = reference.log_density(
            world.noise, values[:, seen], world.weights[seen], means[:, seen], precision
        )
        return world.describe(chains) | {"log likelihood": terms.sum(1)}

    old, new = describe(before, means), describe(after, world.means(after))
    assert (new["level"] != old["level"]).mean() > 0.8
    names = [name for name in old if moves or name not in ("count", "empty")]
    return {name: stats.ttest_rel(new[name], old[name]).statistic for name in names}, after.ledgers
