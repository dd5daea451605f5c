"""LARK's sampler in plain NumPy, to read and to test the kernels against.

It has the five textbook moves and no others, visits every point in every move, and never
tempers or thins. A pulse is a vector of the coordinates in records.py.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, gammaln, softmax, xlogy

from gpumix.engines import Engine, Schedule
from gpumix.lark.curve.design import Axis
from gpumix.lark.curve.model import Problems
from gpumix.lark.curve.records import (
    COORDINATES,
    HEIGHT,
    LAG,
    LEVELS,
    SHARES,
    SKEW,
    SPARE_PULSES,
    TAIL,
    TIME,
    TIME_LIMIT,
    WIDTH,
)
from gpumix.lark.curve.settings import KERNELS, NOISES
from gpumix.rows import Array

LOG_CUT = -12


@np.errstate(invalid="ignore", divide="ignore")
def log_kernel(kernel: str, z: Array, pulse: Array) -> Array:
    if kernel in ("gaussian", "cut-gaussian"):
        return np.where((kernel == "gaussian") | (abs(z) <= 2), -(z**2) / 2, -np.inf)
    if kernel == "laplace":
        return -abs(z)
    if kernel == "box":
        return np.where(abs(z) <= 1, 0, -np.inf)
    if kernel == "exponential":
        return np.where(z >= 0, -z, -np.inf)
    # t^(p - 1) exp(-rise / t - t / decay), at a time t since the onset. Norris has p = 1.
    skew, tail = expit(pulse[SKEW]), np.tanh(pulse[TAIL])
    peak = (1 - skew**2) / (4 * skew)
    sharpness, t = peak / skew, 1 + z / peak
    log = 2 * tail * np.log(t) - (1 - tail) / t - (1 + tail) * t + 2
    return np.where(t > 0, sharpness * log, -np.inf)


def support(kernel: str, pulse: Array) -> tuple[float, float]:
    if kernel in ("norris", "gig"):
        skew = expit(pulse[SKEW])
        return (skew**2 - 1) / (4 * skew), np.inf
    bounded = {"cut-gaussian": (-2, 2), "box": (-1, 1), "exponential": (0, np.inf)}
    return bounded.get(kernel, (-np.inf, np.inf))


def log_density(noise: str, value: Array, weight: Array, mean: Array, precision: Array) -> Array:
    if noise == "gaussian":
        return (np.log(precision) - precision * weight * (value - mean) ** 2) / 2
    if noise == "gamma":
        shape = precision * weight
        return shape * (np.log(shape * value / mean) - value / mean) - gammaln(shape)
    count, mean = value * weight, mean * weight
    if noise == "poisson":
        return xlogy(count, mean) - mean
    ways = gammaln(count + precision) - gammaln(precision)
    return ways + xlogy(count, mean / (mean + precision)) - precision * np.log1p(mean / precision)


def log_normal(value: Any, centre: Any, spread: Any) -> float:
    return np.sum(-(((value - centre) / spread) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * spread))


@dataclass(frozen=True)
class State:
    pulses: list[Array]
    levels: Array  # (end, channel)
    log_precision: Array
    narrowing: float
    curve: Array  # the sum of the pulses, (channel, point)
    log_likelihood: float = -np.inf


class Posterior:
    def __init__(self, model: Any, axis: Axis, values: Array, weights: Array):
        self.model = {name: model[name].astype(float) for name in model.dtype.names}
        self.kernel, self.noise = KERNELS[model["kernel"]], NOISES[model["noise"]]
        self.channels, self.bands = len(values), int(model["bands"])
        self.free = [d for d in range(COORDINATES) if model["free"] >> d & 1]
        self.marks = self.free[SKEW:]
        self.times, self.bins, self.widest = (each.astype(float) for each in axis)
        self.seen = weights > 0
        self.values, self.weights = values[self.seen], weights[self.seen].astype(float)

    def paint(self, pulse: Array, narrowing: float) -> Array:
        shares = softmax([0, *pulse[SHARES : SHARES + self.bands - 1]]) if self.bands > 1 else [1]
        bands = []
        for share, energy in zip(shares, self.model["log_energy"], strict=False):
            time = pulse[TIME] - pulse[LAG] * pulse[WIDTH] * energy
            width = pulse[WIDTH] * np.exp(-narrowing * energy)
            mean = self.bin_means(pulse, (self.times - time) / width, width)
            bands.append(pulse[HEIGHT] * share * mean)
        return self.model["response"][: self.channels, : self.bands] @ bands

    def bin_means(self, pulse: Array, z: Array, width: float) -> Array:
        """The midpoint rule, over what lies within the kernel's support of each part of a bin."""
        nodes_at, weights = z[None], np.ones(1)
        if self.bins.any():
            nodes = np.minimum(1 + 4 * self.widest // width, 16)
            cuts = np.minimum(np.arange(nodes.max() + 1)[:, None] / nodes, 1) - 0.5
            bins = np.maximum(self.bins / width, 1e-9)
            cuts = np.clip(z + cuts * bins, *support(self.kernel, pulse))
            nodes_at, weights = (cuts[1:] + cuts[:-1]) / 2, np.diff(cuts, axis=0) / bins
        log = log_kernel(self.kernel, nodes_at, pulse)
        return (weights * np.exp(log) * (log > LOG_CUT)).sum(0)

    def paint_all(self, pulses: list[Array], narrowing: float) -> Array:
        return sum((self.paint(pulse, narrowing) for pulse in pulses), np.zeros(self.seen.shape))

    def scored(self, state: State) -> State:
        left, right = state.levels[[0, int(self.model["trend"])], :, None]
        mean = state.curve + left + (right - left) * (self.times + 0.5).clip(0, 1)
        precision = np.exp(state.log_precision).repeat(self.seen.sum(1))
        terms = log_density(self.noise, self.values, self.weights, mean[self.seen], precision)
        return replace(state, log_likelihood=self.model["power"] * terms.sum())

    def log_height_prior(self, height: float) -> float:
        model = self.model
        size = abs(height) if model["symmetric"] else height
        if not model["min_height"] < size < model["max_height"]:
            return -np.inf
        return (
            -(1 + model["alpha"]) * np.log(size) - model["beta"] * size - model["log_height_mass"]
        )

    def log_prior(self, pulse: Array) -> float:
        low, high = self.model["min_width"], self.model["max_width"]
        if abs(pulse[TIME]) >= TIME_LIMIT or not low < pulse[WIDTH] < high:
            return -np.inf
        place = -np.log(2 * TIME_LIMIT * pulse[WIDTH] * np.log(high / low))
        marks = log_normal(pulse[self.marks], 0, self.model["mark_spread"][self.marks])
        return self.log_height_prior(pulse[HEIGHT]) + place + marks

    def scales(self, pulse: Array) -> Array:
        spreads = self.model["mark_spread"][self.marks]
        return np.array([abs(pulse[HEIGHT]), pulse[WIDTH], pulse[WIDTH], *spreads])


class Chain:
    def __init__(self, rng: np.random.Generator, posterior: Posterior, state: State) -> None:
        self.rng, self.posterior, self.model = rng, posterior, posterior.model
        self.state = posterior.scored(state)
        self.rate = 1.0  # the expected number of pulses

    def sweep(self, moves: int) -> Array:
        """Returns how often each kind of move was tried."""
        count, model = len(self.state.pulses), self.model
        self.rate = self.rng.gamma(model["count_shape"] + count, 1 / (model["count_rate"] + 1))
        kinds = self.birth, self.death, self.split, self.merge, self.update
        choices = np.minimum(self.rng.integers(7, size=moves), 4)
        for choice in choices:
            kinds[choice]()
        self.update_globals()
        return np.bincount(choices, minlength=len(kinds))

    def attempt(self, proposed: State, log_ratio: float) -> None:
        proposed = self.posterior.scored(proposed)
        log_ratio += proposed.log_likelihood - self.state.log_likelihood
        if np.log(self.rng.random()) < log_ratio:
            self.state = proposed

    def exchange(self, places: list[int], added: list[Array], log_ratio: float) -> None:
        """Try to replace some pulses. `log_ratio` holds all but the likelihood and their priors."""
        state, posterior = self.state, self.posterior
        removed = [state.pulses[place] for place in places]
        pulses = [pulse for j, pulse in enumerate(state.pulses) if j not in places] + added
        log_ratio += sum(map(posterior.log_prior, added)) - sum(map(posterior.log_prior, removed))
        if len(pulses) <= self.model["capacity"] and log_ratio > -np.inf:
            curve = state.curve + posterior.paint_all(added, state.narrowing)
            curve -= posterior.paint_all(removed, state.narrowing)
            self.attempt(replace(state, pulses=pulses, curve=curve), log_ratio)

    def log_birth_ratio(self, pulse: Array, count: int) -> float:
        """Its height is proposed from a Pareto law of index 1, and all else from the prior."""
        pareto = self.model["min_height"] / pulse[HEIGHT] ** 2 / (1 + self.model["symmetric"])
        others = self.posterior.log_prior(pulse) - self.posterior.log_height_prior(pulse[HEIGHT])
        return np.log(self.rate / (count + 1) / pareto) - others

    def birth(self) -> None:
        rng, model, marks = self.rng, self.model, self.posterior.marks
        pulse = np.zeros(COORDINATES)
        sign = -1 if model["symmetric"] and rng.random() < 0.5 else 1
        pulse[HEIGHT] = sign * model["min_height"] / (1 - rng.random())
        pulse[TIME] = rng.uniform(-TIME_LIMIT, TIME_LIMIT)
        pulse[WIDTH] = np.exp(rng.uniform(np.log(model["min_width"]), np.log(model["max_width"])))
        pulse[marks] = rng.normal(0, model["mark_spread"][marks])
        if abs(pulse[HEIGHT]) < model["max_height"]:
            self.exchange([], [pulse], self.log_birth_ratio(pulse, len(self.state.pulses)))

    def death(self) -> None:
        if count := len(self.state.pulses):
            place = int(self.rng.integers(count))
            self.exchange([place], [], -self.log_birth_ratio(self.state.pulses[place], count - 1))

    def update(self) -> None:
        if count := len(self.state.pulses):
            place, which = map(int, self.rng.integers([count, len(self.posterior.free)]))
            pulse, step = self.state.pulses[place].copy(), self.step()
            if which in (HEIGHT, WIDTH):
                pulse[which] *= np.exp(step)
            else:
                pulse[self.posterior.free[which]] += step * self.posterior.scales(pulse)[which]
            self.exchange([place], [pulse], step if which in (HEIGHT, WIDTH) else 0)

    def log_split_ratio(self, parent: Array, gap: Array, count: int) -> float:
        density = log_normal(gap[self.posterior.free[1:]], 0, self.posterior.scales(parent)[1:] / 2)
        return np.log(self.rate * abs(parent[HEIGHT]) / (count + 1)) - density

    def split(self) -> None:
        if count := len(self.state.pulses):
            place, share = int(self.rng.integers(count)), self.rng.random()
            parent, gap = self.state.pulses[place], np.zeros(COORDINATES)
            gap[self.posterior.free] = self.rng.normal(0, self.posterior.scales(parent) / 2)
            first, second = parent - (1 - share) * gap, parent + share * gap
            first[HEIGHT], second[HEIGHT] = share * parent[HEIGHT], (1 - share) * parent[HEIGHT]
            self.exchange([place], [first, second], self.log_split_ratio(parent, gap, count))

    def merge(self) -> None:
        if (count := len(self.state.pulses)) < 2:
            return
        places = self.rng.permutation(count)[:2].tolist()
        first, second = (self.state.pulses[place] for place in places)
        if first[HEIGHT] * second[HEIGHT] > 0:
            height = first[HEIGHT] + second[HEIGHT]
            parent = first + second[HEIGHT] / height * (second - first)
            parent[HEIGHT] = height
            self.exchange(
                places, [parent], -self.log_split_ratio(parent, second - first, count - 1)
            )

    def step(self) -> float:
        return 2 * 10 ** self.rng.uniform(-2.5, 0) * self.rng.normal()

    def update_globals(self) -> None:
        model, channels = self.model, self.posterior.channels

        def walk(name: str, value: Any, index: Any, prior: str, **changes: Any) -> None:
            centre, spread = (
                np.atleast_1d(model[f"{prior}_centre"])[index],
                model[f"{prior}_spread"],
            )
            log_ratio = log_normal(value, centre, spread)
            log_ratio -= log_normal(getattr(self.state, name), centre, spread)
            self.attempt(replace(self.state, **{name: value}, **changes), log_ratio)

        for index in np.ndindex(1 + int(model["trend"]), channels):
            levels = self.state.levels.copy()
            levels[index] += self.step() * model["level_spread"]
            if levels[index] > model["min_level"]:
                walk("levels", levels, slice(channels), "level")
        for channel in range(channels * (self.posterior.noise != "poisson")):
            logs = self.state.log_precision + self.step() * (np.arange(channels) == channel)
            if logs[channel] <= model["max_log_precision"]:
                walk("log_precision", logs, slice(channels), "precision")
        if self.posterior.bands > 1:
            narrowing = self.state.narrowing + self.step() * model["narrowing_spread"]
            curve = self.posterior.paint_all(self.state.pulses, narrowing)
            walk("narrowing", narrowing, 0, "narrowing", curve=curve)


def advance(
    engine: Engine,
    problems: Problems,
    axis: Axis,
    schedule: Schedule,
    moving: list[Array],
    kept: list[Array],
) -> None:
    """Run the first rung of each chain, in place, on the arrays that the kernels would be given."""
    for series, index in np.ndindex(moving[0].shape[:2]):
        model = problems.models[series]
        data = problems.values[series, 0], problems.weights[series, 0]
        posterior, channels = Posterior(model, axis, *data), len(data[0])
        record, atoms, ledger = (array[series, index, 0] for array in moving)
        levels = atoms["at"][0, LEVELS : LEVELS + 2 * channels]
        pulses = list(atoms["at"][1 : 1 + record["count"]].astype(float))
        narrowing = float(record["narrowing"])
        state = State(
            pulses, levels.reshape(2, -1).astype(float), record["log_precision"][:channels] + 0.0,
            narrowing, posterior.paint_all(pulses, narrowing),
        )  # fmt: skip
        chain = Chain(
            np.random.default_rng([int(model["key"]), index, schedule.begin]), posterior, state
        )

        for since in range(1 - schedule.warmup, schedule.draws * schedule.thin + 1):
            engine.check_open()
            if since <= 0:
                ledger["moves"] = model["moves_per_pulse"] * (
                    len(chain.state.pulses) + SPARE_PULSES
                )
            ledger["tried"][:5] += chain.sweep(ledger["moves"])
            state = chain.state
            record["count"], record["narrowing"] = len(state.pulses), state.narrowing
            record["log_precision"][:channels], levels[:] = state.log_precision, state.levels.flat
            atoms["at"][1 : 1 + record["count"]] = np.reshape(state.pulses, (-1, COORDINATES))
            if since > 0 and since % schedule.thin == 0:
                draw = record, atoms[0], atoms["at"][1:, : kept[2].shape[-1]], state.log_likelihood
                for array, value in zip(kept, draw, strict=True):
                    array[series, index, since // schedule.thin - 1] = value
