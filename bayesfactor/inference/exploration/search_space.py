"""The posterior in search coordinates, where periodic parameters have no boundary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.exploration.batched_bfgs import Maxima
from bayesfactor.inference.exploration.symmetry_detection import ROUNDING_TOLERANCE
from bayesfactor.inference.symmetry import PERIOD, Symmetries
from bayesfactor.inference.target import Target

# Beyond this u, a bounded prior's quantile is too close to its end to be inverted.
MAX_BOUNDED_Z = 6.0


@dataclass(frozen=True, eq=False)
class SearchSpace:
    target: Target
    symmetries: Symmetries

    @cached_property
    def bounded(self) -> Array:
        """The indices of the parameters whose priors have two ends that do not meet."""
        indices = np.flatnonzero(self.target.prior_transform.is_bounded)
        return np.setdiff1d(indices, self.symmetries.periodic)

    def compute_log_density(self, points: Array) -> Array:
        """Return ln L + ln prior, for points along the last axis."""
        u = self.symmetries.map_to_prior(points.reshape(-1, self.target.dim))
        log_l = self.target.compute_log_likelihood(u).reshape(points.shape[:-1])
        return log_l + self.symmetries.compute_log_prior(points)

    def compute_rank_scores(self, points: Array, log_densities: Array) -> Array:
        """Return log densities in linear coordinates, which do not penalise a prior's two ends."""
        bounded = points[:, self.bounded]
        return log_densities + np.einsum("ni,ni->n", bounded, bounded) / 2

    def verify_exchangeability(self, maxima: Maxima) -> bool:
        """Test that a cyclic shift of each class of blocks leaves the log densities unchanged."""
        shifted = maxima.points.copy()
        for blocks in self.symmetries.exchangeable:
            shifted[:, blocks] = maxima.points[:, np.roll(blocks, 1, axis=0)]
        return np.allclose(
            self.compute_log_density(shifted), maxima.log_densities, *ROUNDING_TOLERANCE
        )

    def canonicalize_maxima(self, maxima: Maxima) -> Maxima:
        if not self.symmetries:
            return maxima
        points = self.symmetries.wrap_points(maxima.points)
        order = self.symmetries.find_canonical_order(points)
        factors = np.take_along_axis(maxima.covariance_factors, order[:, :, None], axis=1)
        return Maxima(np.take_along_axis(points, order, axis=1), maxima.log_densities, factors)

    def linearize_points(self, points: Array) -> tuple[Array, Array]:
        """Return coordinates in which bounded priors are uniform, and their derivatives.

        Far from a mode, ln L is nearer to a quadratic in these than in u.
        """
        linear, slopes = points.copy(), np.ones(points.shape)
        u = np.clip(points[:, self.bounded], -MAX_BOUNDED_Z, MAX_BOUNDED_Z)
        linear[:, self.bounded] = PERIOD * (special.ndtr(u) - 0.5)
        slopes[:, self.bounded] = np.exp(-(u**2) / 2)
        return linear, slopes

    def interpolate_points(self, first: Array, second: Array, fractions: Array) -> Array:
        """Return points at `fractions` of the way from `first` to `second`, once linearized."""
        start, end = self.linearize_points(first)[0], self.linearize_points(second)[0]
        points = start + fractions * self.symmetries.wrap_points(end - start)
        points[..., self.bounded] = special.ndtri(points[..., self.bounded] / PERIOD + 0.5)
        return points
