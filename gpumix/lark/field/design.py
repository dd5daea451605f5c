"""A study reduced to the few sparse sums that its Poisson likelihood needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from gpumix.lark.field.bases import Basis
from gpumix.lark.field.study import Pieces, Study, classes
from gpumix.rows import Array

BLOCK = 2**15


@dataclass(frozen=True)
class Design:
    """A row is the people of one observation who share their relative factors.

    Empty observations matter only through the expected total, so they have no rows. The last
    observation is that total: everyone again. People are fractions of the whole population.
    """

    counts: Array  # of every observation but the last
    observation: Array  # of each row, in rising order
    latent: sparse.csr_array  # (row, node): people times the node's weight
    excess: Array  # (row, source): people times the factor, where the baseline's factor is 1
    relative: Array  # (row, factor)
    people: float
    resolved: int  # how many observations the data tell apart

    @classmethod
    def of(cls, study: Study, basis: Basis) -> Self:
        pieces, observation, counts = study.observe(basis.fine)
        resolved = len(np.unique(observation))
        observation, counts = _pooled(pieces, basis, observation, counts)
        relative = pieces.factors[:, [*map(study.factors.index, study.relative)]]
        excess = np.insert(pieces.factors[:, : len(study.excess)], 0, 1, axis=1)

        (occupied,) = np.nonzero(counts[observation])
        members = np.concatenate([occupied, np.arange(len(pieces))])
        ranks = np.cumsum(counts > 0) - 1
        owners = np.concatenate([ranks[observation[occupied]], np.full(len(pieces), ranks[-1] + 1)])
        order = np.argsort(owners, kind="stable")
        members, owners = members[order], owners[order]
        rows = classes(np.column_stack([owners, relative[members]]))
        first = np.unique(rows, return_index=True)[1]

        people = float(pieces.people.sum())
        sums = sparse.csc_array((pieces.people[members] / people, (rows, members)))
        latent = sparse.csr_array((len(first), basis.size))
        for start in range(0, len(pieces), BLOCK):
            block = slice(start, start + BLOCK)
            latent += sums[:, block] @ basis.weights(pieces.centres[block], pieces.widths[block])
        return cls(
            counts[counts > 0], owners[first], sparse.csr_array(latent), sums @ excess,
            relative[members[first]], people, resolved,
        )  # fmt: skip

    @property
    def everyone(self) -> slice:
        """The rows of the total."""
        return slice(int(np.searchsorted(self.observation, self.observation[-1])), None)


def _pooled(pieces: Pieces, basis: Basis, observation: Array, counts: Array) -> tuple[Array, Array]:
    """Add up observations that lie within one patch and share every factor.

    They have the same risk, so nothing is lost, and the cost stops growing with the data.
    """
    kind = classes(np.column_stack([basis.patches(pieces.centres), pieces.factors]))
    pool = np.zeros(len(counts), int)
    pool[observation] = kind
    mixed = np.unique(observation[pool[observation] != kind])
    pool[mixed] = kind.max() + 1 + np.arange(len(mixed))
    return pool[observation], np.bincount(pool, counts)
