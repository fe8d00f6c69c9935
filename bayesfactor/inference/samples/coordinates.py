"""Coordinates u without bounds, fitted so that the given draws are close to a standard normal.

The sampler takes a standard normal in u for the prior. That is an auxiliary density g of the
parameters, so its likelihood is the user's density divided by g, and Z is unchanged.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, special

from bayesfactor.arrays import Array
from bayesfactor.inference.prior_transform import compute_log_prior

# The scale beyond which a tail is compressed, in interquartile ranges. The upper limit is linear.
SCALE_LIMITS = (0.05, 1e3)
MAX_FIT_ITERATION_COUNT = 200
# Parameters stay this far from overflow and underflow, so that their squares are finite.
MAX_MAGNITUDE = 1e100


@dataclass(frozen=True)
class BoundsMap:
    """The logit between two bounds, the logarithm of the distance from one, or the identity."""

    low: Array
    high: Array

    @property
    def interior(self) -> Array:
        """The lowest and highest parameters, shaped (2, d), that the map resolves."""
        ends = np.clip([self.low, self.high], -MAX_MAGNITUDE, MAX_MAGNITUDE)
        return ends + [[1], [-1]] * np.maximum(4 * np.spacing(np.abs(ends)), 1 / MAX_MAGNITUDE)

    def apply_forward(self, points: Array) -> tuple[Array, Array]:
        """Return the unbounded values, and the log of each one's derivative."""
        has_low, has_high = np.isfinite(self.low), np.isfinite(self.high)
        points = np.clip(points, *self.interior)
        log_below = np.log(np.where(has_low, points - self.low, 1))
        log_above = np.log(np.where(has_high, self.high - points, 1))
        log_width = np.log(np.where(has_low & has_high, self.high - self.low, 1))
        values = np.where(has_low | has_high, log_below - log_above, points)
        return values, log_width - log_below - log_above

    def apply_inverse(self, values: Array) -> Array:
        points = values.copy()
        for column, low, high in zip(points.T, self.low, self.high, strict=True):
            if np.isfinite(high - low):
                # From the nearer bound, which keeps the precision of the distance to it.
                distances = (high - low) * special.expit(-np.abs(column))
                column[:] = np.where(column < 0, low + distances, high - distances)
            elif np.isfinite(low):
                column[:] = low + np.exp(column)
            elif np.isfinite(high):
                column[:] = high - np.exp(-column)
        return points


@dataclass(frozen=True)
class SampleCoordinates:
    """u = (arcsinh((y − centre) / scale) − mean) / sd, where y is unbounded (Johnson's SU)."""

    bounds_map: BoundsMap
    centres: Array
    scales: Array
    means: Array
    sds: Array

    def expand_tails(self, u: Array) -> Array:
        return self.centres + self.scales * np.sinh(self.means + self.sds * u)

    def compress_tails(self, values: Array) -> tuple[Array, Array]:
        """Return u for the unbounded `values`, and the log of the Jacobian."""
        offsets = values - self.centres
        u = (np.arcsinh(offsets / self.scales) - self.means) / self.sds
        return u, -np.log(np.hypot(offsets, self.scales) * self.sds).sum(axis=1)

    def map_to_parameters(self, u: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.bounds_map.apply_inverse(self.expand_tails(u))

    def map_to_coordinates(self, points: Array) -> tuple[Array, Array]:
        """Return u, and the log of the auxiliary density g."""
        values, log_slopes = self.bounds_map.apply_forward(points)
        u, log_jacobian = self.compress_tails(values)
        return u, compute_log_prior(u) + log_jacobian + log_slopes.sum(axis=1)

    def replace_columns(self, columns: Array, other: "SampleCoordinates") -> "SampleCoordinates":
        arrays = {name: array.copy() for name, array in vars(self).items() if name != "bounds_map"}
        for name, array in arrays.items():
            array[columns] = getattr(other, name)[columns]
        return replace(self, **arrays)


def list_candidate_coordinates(points: Array, bounds: Array) -> list[SampleCoordinates]:
    """Return coordinates with compressed tails, and linear ones, which suit a transport map."""
    bounds_map = BoundsMap(*bounds)
    values, dim = bounds_map.apply_forward(points)[0], points.shape[1]
    lower, medians, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    widths = np.where(upper > lower, upper - lower, values.std(axis=0))
    standardized = (values - medians) / widths
    limits = [(None, None)] * dim + [tuple(np.log(SCALE_LIMITS))] * dim
    # All columns are fitted jointly, since separate fits would bend a narrow straight ridge.
    fitted = optimize.minimize(
        _compute_normal_misfit,
        np.zeros(2 * dim),
        (standardized,),
        "L-BFGS-B",
        jac=True,
        bounds=limits,
        options={"maxiter": MAX_FIT_ITERATION_COUNT},
    )
    candidates = []
    for shifts, log_scales in (np.split(fitted.x, 2), (0, np.log(SCALE_LIMITS[1]))):
        centres, scales = medians + widths * shifts, widths * np.exp(log_scales)
        compressed = np.arcsinh((values - centres) / scales)
        moments = compressed.mean(axis=0), compressed.std(axis=0)
        candidates.append(SampleCoordinates(bounds_map, centres, scales, *moments))
    return candidates


def _compute_normal_misfit(variables: Array, values: Array) -> tuple[float, Array]:
    """Return minus the mean log density under the best normal after arcsinh, and its gradient."""
    shifts, log_scales = np.split(variables, 2)
    offsets, scales = values - shifts, np.exp(log_scales)
    compressed, radii = np.arcsinh(offsets / scales), np.hypot(offsets, scales)
    centred = compressed - compressed.mean(axis=0)
    covariance = centred.T @ centred / len(values)
    pulls = centred @ np.linalg.pinv(covariance, hermitian=True) / radii
    misfit = np.linalg.slogdet(covariance)[1] / 2 + np.log(radii).mean(axis=0).sum()
    gradients = [-pulls - offsets / radii**2, (scales / radii) ** 2 - pulls * offsets]
    return misfit, np.concatenate([gradient.mean(axis=0) for gradient in gradients])
