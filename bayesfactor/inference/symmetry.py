"""The symmetries of a posterior, and the search coordinates in which they are linear.

Search coordinates equal the normal coordinates u, except that a periodic parameter is linear in
its prior quantile and continues across the ends of its prior.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.prior_transform import compute_log_prior

# With this period, a search coordinate has the slope and prior density of u at u = 0.
PERIOD = math.sqrt(2 * math.pi)
# Keeps u finite at the ends of a prior.
MIN_QUANTILE = 1e-11


@dataclass(frozen=True, eq=False)
class Symmetries:
    # The indices of the periodic parameters.
    periodic: Array = field(default_factory=lambda: np.zeros(0, dtype=int))
    # For each class of exchangeable blocks, parameter indices shaped (block, position). The
    # parameter at position 0 is the sort key.
    exchangeable: tuple[Array, ...] = ()

    def __bool__(self) -> bool:
        return bool(len(self.periodic) or self.exchangeable)

    def map_to_search(self, u: Array) -> Array:
        return self._replace_periodic(u, PERIOD * (special.ndtr(u[..., self.periodic]) - 0.5))

    def map_to_prior(self, points: Array) -> Array:
        return self._replace_periodic(points, map_cycles(points[..., self.periodic] / PERIOD))

    def compute_log_prior(self, points: Array) -> Array:
        return compute_log_prior(self._replace_periodic(points, 0.0))

    def wrap_points(self, points: Array) -> Array:
        """Reduce the periodic coordinates of points, or of differences, to ±PERIOD/2."""
        angles = points[..., self.periodic]
        return self._replace_periodic(points, angles - PERIOD * np.rint(angles / PERIOD))

    def find_canonical_order(self, points: Array) -> Array:
        """Return, for each row, the permutation of its coordinates that sorts the blocks."""
        order = np.tile(np.arange(points.shape[1]), (len(points), 1))
        for blocks in self.exchangeable:
            order[:, blocks] = blocks[points[:, blocks[:, 0]].argsort(axis=1)]
        return order

    def canonicalize_points(self, points: Array) -> Array:
        points = self.wrap_points(points)
        if not self.exchangeable:
            return points
        return np.take_along_axis(points, self.find_canonical_order(points), axis=1)

    def _replace_periodic(self, points: Array, values: Array | float) -> Array:
        if len(self.periodic):
            points = points.copy()
            points[..., self.periodic] = values
        return points


def map_cycles(cycles: Array) -> Array:
    """Return u for phases that are measured in periods from the middle of the prior."""
    return special.ndtri(np.clip((cycles + 0.5) % 1, MIN_QUANTILE, 1 - MIN_QUANTILE))
