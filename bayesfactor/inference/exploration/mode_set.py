"""The distinct modes that are known, and which of the independent searches found each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.exploration.batched_bfgs import Maxima, concatenate_maxima
from bayesfactor.inference.exploration.search_space import SearchSpace

# A point that is this much higher than a maximum, in nats, shows that it is not one.
IMPROVEMENT_TOLERANCE = 0.1
# Where the line between two maxima is tested. Uneven, so that a lattice of modes is not hit.
VALLEY_FRACTIONS = np.array([0.07, 0.21, 0.46, 0.79])
# The number of nearest modes against which a new one is tested for a valley.
NEIGHBOUR_COUNT = 2
# A maximum this narrow and this far into the prior's tail, both in u, is a pole and no mode.
POLE_WIDTH = 1e-7
POLE_Z = 4.5


@dataclass(frozen=True, eq=False)
class ModeSet:
    space: SearchSpace
    # In canonical search coordinates.
    maxima: Maxima
    # Shaped (mode, search).
    found_by: Array

    @classmethod
    def create_empty(cls, space: SearchSpace, search_count: int) -> "ModeSet":
        dim = space.target.dim
        maxima = Maxima(np.zeros((0, dim)), np.zeros(0), np.zeros((0, dim, dim)))
        return cls(space, maxima, np.zeros((0, search_count), dtype=bool))

    def __len__(self) -> int:
        return len(self.maxima)

    def __getitem__(self, index: Array | slice) -> "ModeSet":
        return ModeSet(self.space, self.maxima[index], self.found_by[index])

    @cached_property
    def log_masses(self) -> Array:
        """Each mode's evidence by Laplace's approximation, for one labelling."""
        log_volumes = np.linalg.slogdet(self.maxima.covariance_factors)[1]
        normalization = self.space.target.dim / 2 * np.log(2 * np.pi)
        return self.maxima.log_densities + log_volumes + normalization

    @cached_property
    def log_l(self) -> Array:
        log_prior = self.space.symmetries.compute_log_prior(self.maxima.points)
        return self.maxima.log_densities - log_prior

    @cached_property
    def _whitening(self) -> Array:
        # The factors' columns are orthogonal or nearly so, whatever their lengths.
        lengths = np.linalg.norm(self.maxima.covariance_factors, axis=1, keepdims=True) + 1e-100
        inverses = np.linalg.pinv(self.maxima.covariance_factors / lengths)
        return inverses.swapaxes(1, 2) / lengths

    def compute_squared_distances(self, points: Array) -> Array:
        """Return Mahalanobis distances of canonical points, shaped (mode, point)."""
        return self._compute_squared_norms(points - self.maxima.points[:, None])

    def compute_drop_ratios(self, points: Array, log_l: Array) -> Array:
        """Return each point's fall in ln L from a mode, over the fall that the mode predicts.

        It is the largest over the modes, so it is about 1 or more in the basin of any of them.
        """
        points = self.space.symmetries.canonicalize_points(points)
        centres, slopes = self.space.linearize_points(self.maxima.points)
        offsets = (self.space.linearize_points(points)[0] - centres[:, None]) / slopes[:, None]
        predicted = self._compute_squared_norms(offsets) / 2
        return ((self.log_l[:, None] - log_l + 1) / (predicted + 1)).max(axis=0, initial=-np.inf)

    def match_points(self, points: Array, log_densities: Array) -> Array:
        """Return the index of the mode in whose core each point lies, or −1."""
        if not len(self):
            return np.full(len(points), -1)
        distances = self.compute_squared_distances(
            self.space.symmetries.canonicalize_points(points)
        )
        drops = self.maxima.log_densities[:, None] - log_densities
        inside = (distances < self.space.target.dim + 2) & (drops > -IMPROVEMENT_TOLERANCE)
        inside &= drops < distances + 1
        return np.where(inside.any(axis=0), inside.argmax(axis=0), -1)

    def find_poles(self) -> Array:
        """Return which maxima are singularities at an end of the prior, such as a funnel's tip."""
        widths = np.linalg.norm(self.maxima.covariance_factors, axis=1).min(axis=1)
        return (widths < POLE_WIDTH) & (np.abs(self.maxima.points).max(axis=1) > POLE_Z)

    def concatenate_modes(self, other: "ModeSet") -> "ModeSet":
        maxima = concatenate_maxima([self.maxima, other.maxima])
        return ModeSet(self.space, maxima, np.concatenate([self.found_by, other.found_by]))

    def sort_modes(self) -> "ModeSet":
        return self[np.argsort(-self.maxima.log_densities, kind="stable")]

    def merge_duplicates(self) -> "ModeSet":
        """Merge each mode that lies in the core of a higher one."""
        modes = self.sort_modes()
        parents = modes.match_points(modes.maxima.points, modes.maxima.log_densities)
        return modes._merge_into(np.minimum(parents, np.arange(len(modes))))

    def add_modes(self, new: "ModeSet", min_valley_depth: float) -> "ModeSet":
        """Return the union, in which maxima with no valley between them are one mode."""
        union = self.concatenate_modes(new)
        order = np.argsort(-union.maxima.log_densities, kind="stable")
        modes, added = union[order], np.flatnonzero(order >= len(self))
        if len(modes) < 2:
            return modes
        distances = modes.compute_squared_distances(modes.maxima.points[added])
        distances[added, np.arange(len(added))] = np.inf
        neighbours = distances.argsort(axis=0)[: min(NEIGHBOUR_COUNT, len(modes) - 1)]
        pairs = np.sort([neighbours.ravel(), np.tile(added, len(neighbours))], axis=0)
        higher, lower = np.unique(pairs, axis=1)
        points = modes.maxima.points
        between = self.space.interpolate_points(
            points[lower], points[higher], VALLEY_FRACTIONS[:, None, None]
        )
        floors = self.space.compute_log_density(between).min(axis=0)
        connected = floors > modes.maxima.log_densities[lower] - min_valley_depth
        parents = np.arange(len(modes))
        np.minimum.at(parents, lower[connected], higher[connected])
        return modes._merge_into(parents).merge_duplicates()

    def _merge_into(self, parents: Array) -> "ModeSet":
        """`parents` gives each mode's own index, or that of an earlier mode that absorbs it."""
        found_by = self.found_by.copy()
        is_root = parents == np.arange(len(self))
        for child in np.flatnonzero(~is_root)[::-1]:
            found_by[parents[child]] |= found_by[child]
        return ModeSet(self.space, self.maxima[is_root], found_by[is_root])

    def _compute_squared_norms(self, offsets: Array) -> Array:
        whitened = self.space.symmetries.wrap_points(offsets) @ self._whitening
        return np.einsum("mnd,mnd->mn", whitened, whitened)
