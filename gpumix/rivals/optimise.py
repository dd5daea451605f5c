"""Newton's method within a box, for many small problems at once."""

from collections.abc import Callable
from itertools import combinations
from typing import TypeAlias

from gpumix.rivals.arrays import namespace
from gpumix.rows import Array

# The values of the problems numbered `rows`, each at its own point: (rows, points) -> values.
Objective: TypeAlias = Callable[[Array, Array], Array]

SPACING = 1e-3  # of the finite differences; coordinates are expected to be of order 1
LONGEST_STEP = 2.0
TOLERANCE = 1e-3  # a step that promises less than this is the last
MAX_STEPS, MAX_RETREATS = 100, 12


def maximise(objective: Objective, start: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The peaks and their heights. Each row stops by itself; a hopeless one gives NaN."""
    xp = namespace(start)
    point = xp.clip(start, lower, upper)
    rows = xp.arange(len(point))
    value = objective(rows, point)
    rows = rows[xp.isfinite(value)]
    for _ in range(MAX_STEPS):
        if not len(rows):
            break
        here, before = point[rows], value[rows]
        room = lower[rows] - here, upper[rows] - here
        slope, curvature = _derivatives(objective, rows, here, before, *room)
        step = _newton_step(slope, curvature, *room)
        promise = (slope * step).sum(1) / 2

        trying = rows
        for _ in range(MAX_RETREATS):
            trial = xp.clip(point[trying] + step, lower[trying], upper[trying])
            reached = objective(trying, trial)
            better = reached > value[trying]
            point[trying[better]], value[trying[better]] = trial[better], reached[better]
            again = ~better & (promise[xp.searchsorted(rows, trying)] > TOLERANCE)
            trying, step = trying[again], step[again] / 4
            if not len(trying):
                break
        rows = rows[(promise > TOLERANCE) & (value[rows] > before)]
    return xp.where(xp.isfinite(value)[:, None], point, xp.nan), value


def _derivatives(
    objective: Objective, rows: Array, point: Array, value: Array, below: Array, above: Array
) -> tuple[Array, Array]:
    """The gradient and minus the Hessian, from points that all lie inside the box."""
    xp = namespace(point)
    size = point.shape[1]
    near = xp.where(above < SPACING, -SPACING, SPACING)
    far = xp.where((-below < SPACING) | (above < SPACING), 2 * near, -near)
    axes, pairs = xp.eye(size), list(combinations(range(size), 2))
    offsets = [offset * axis for offset in (near, far) for axis in axes]
    offsets += [offsets[i] + offsets[j] for i, j in pairs]
    values = objective(xp.tile(rows, len(offsets)), xp.concatenate([point + o for o in offsets]))
    rise = (values.reshape(len(offsets), -1) - value).T

    near_slope, far_slope = rise[:, :size] / near, rise[:, size : 2 * size] / far
    bend = 2 * (far_slope - near_slope) / (far - near)
    hessian = bend[:, None] * axes
    for column, (i, j) in enumerate(pairs, 2 * size):
        twist = rise[:, column] - rise[:, i] - rise[:, j]
        hessian[:, i, j] = hessian[:, j, i] = twist / (near[:, i] * near[:, j])
    # One NaN would make the eigensolver refuse the whole batch.
    usable = xp.isfinite(hessian).all((1, 2))[:, None]
    return xp.where(usable, near_slope - bend * near / 2, 0), xp.where(usable[:, None], -hessian, 0)


def _newton_step(slope: Array, curvature: Array, below: Array, above: Array) -> Array:
    """Coordinates that would leave the box stop at its wall, and the others adjust to that."""
    xp = namespace(slope)
    step = _uphill(slope, curvature)
    pinned = xp.clip(step, below, above)
    free = pinned == step
    pinned = xp.where(free, 0, pinned)
    remaining = free * (slope - (curvature * pinned[:, None]).sum(2))
    return pinned + free * _uphill(remaining, curvature * free[:, None] * free[:, :, None])


def _uphill(slope: Array, curvature: Array) -> Array:
    """Newton's step, turned round where the surface curves up and shortened where it is flat."""
    xp = namespace(slope)
    bends, axes = xp.linalg.eigh(curvature)
    along = (axes * slope[:, :, None]).sum(1) / xp.maximum(xp.abs(bends), 1e-9)
    return (axes * xp.clip(along, -LONGEST_STEP, LONGEST_STEP)[:, None]).sum(2)
