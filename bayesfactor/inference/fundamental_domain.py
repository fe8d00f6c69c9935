"""One representative of each set of equivalent points, which is all that the sampler visits.

The periodic parameters are rotated and sheared so that the ends of their range avoid the posterior.
That preserves the prior, so ln Z is unchanged. Exchangeable blocks are constrained to one order,
which divides Z by the number of labellings.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.symmetry import PERIOD, Symmetries, map_cycles


@dataclass(frozen=True, eq=False)
class BlockOrdering:
    # Parameter indices shaped (block, position), with the sort key at position 0.
    blocks: Array
    # Ascending group numbers, one for each block. The keys of a group lie below those of the next.
    # Blocks that the posterior does not separate share a group, and stay unordered.
    groups: Array

    @property
    def log_labelling_count(self) -> float:
        group_sizes = np.bincount(self.groups)
        return float(special.gammaln(len(self.groups) + 1) - special.gammaln(group_sizes + 1).sum())

    def sort_blocks(self, points: Array) -> None:
        permute_blocks(points, self.blocks, points[:, self.blocks[:, 0]].argsort(axis=1))

    def assign_groups(self, points: Array) -> Array:
        """Return the group that each block's key puts it in, shaped (point, block)."""
        return self.groups[points[:, self.blocks[:, 0]].argsort(axis=1).argsort(axis=1)]


@dataclass(frozen=True, eq=False)
class PhaseCentre:
    """The middle of each periodic range, in periods, as a function of the other coordinates.

    It follows a ridge that winds around the range, as a phase does when a frequency changes.
    """

    offsets: Array
    # Shaped (periodic parameter, d), with zeros in the columns of the periodic parameters.
    slopes: Array
    origin: Array
    # The largest shift by `slopes`, so that they leave the shapes of distant modes alone.
    limits: Array

    def compute_cycles(self, points: Array) -> Array:
        return self.offsets + ((points - self.origin) @ self.slopes.T).clip(
            -self.limits, self.limits
        )


@dataclass(frozen=True, eq=False)
class FundamentalDomain:
    symmetries: Symmetries
    # The domain's phases are shear @ phases − centre, in periods. `shear` is unimodular.
    shear: Array
    centre: PhaseCentre
    orderings: tuple[BlockOrdering, ...]

    @property
    def log_labelling_count(self) -> float:
        return sum(ordering.log_labelling_count for ordering in self.orderings)

    def map_to_prior(self, points: Array) -> Array:
        """Return the normal coordinates u of (n, d) points of the domain."""
        if not len(periodic := self.symmetries.periodic):
            return points
        cycles = special.ndtr(points[:, periodic]) - 0.5 + self.centre.compute_cycles(points)
        u = points.copy()
        u[:, periodic] = map_cycles(cycles @ np.rint(np.linalg.inv(self.shear)).T)
        return u

    def test_membership(self, u: Array) -> Array:
        inside = np.ones(len(u), dtype=bool)
        for ordering in self.orderings:
            inside &= (ordering.assign_groups(u) == ordering.groups).all(axis=1)
        return inside

    def fold_points(self, search_points: Array) -> tuple[Array, Array]:
        """Return the equivalent points of the domain, and a row of integers that names each fold.

        The map is continuous among points that have the same row.
        """
        points, labels = search_points.copy(), [np.zeros((len(search_points), 1))]
        for ordering in self.orderings:
            groups = ordering.assign_groups(self.symmetries.wrap_points(points))
            permute_blocks(points, ordering.blocks, groups.argsort(axis=1, kind="stable"))
            labels.append(groups)
        periodic = self.symmetries.periodic
        cycles = points[:, periodic] / PERIOD @ self.shear.T - self.centre.compute_cycles(points)
        points[:, periodic] = map_cycles(cycles)
        return points, np.hstack([*labels, np.rint(cycles)]).astype(int)

    def unfold_points(self, rng: np.random.Generator, points: Array) -> Array:
        """Return u for draws from the domain, each with a random labelling."""
        u = self.map_to_prior(points).copy()
        for ordering in self.orderings:
            order = rng.random((len(u), len(ordering.blocks))).argsort(axis=1)
            permute_blocks(u, ordering.blocks, order)
        return u


def permute_blocks(points: Array, blocks: Array, order: Array) -> None:
    """Reorder the blocks of each row of `points` in place. `order` is shaped (point, block)."""
    points[:, blocks] = np.take_along_axis(points[:, blocks], order[:, :, None], axis=1)
