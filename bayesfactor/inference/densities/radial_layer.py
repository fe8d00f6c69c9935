"""A layer of a transport map for coordinates that share a heavy tail, as under a common scale."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special, stats

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.student_t_mixture import Mixture

# The normal scores of the radii at which the map is exact. It is a power law between them.
KNOT_SCORES = np.linspace(-5, 5.5, 64)
# Coordinates share a tail if their magnitudes correlate by this many standard errors.
MIN_SIGNIFICANCE = 4.0


@dataclass(frozen=True)
class RadialLayer:
    """Makes a multivariate t of the coordinates `column` a standard normal."""

    column: Array
    mean: Array
    factor: Array
    # Knots of the logarithm of the whitened radius.
    before: Array
    after: Array

    def apply_forward(self, points: Array) -> tuple[Array, Array]:
        white = np.linalg.solve(self.factor, (points[:, self.column] - self.mean).T).T
        log_ratios, log_radii = _map_radii(white, self.before, self.after)
        slopes = np.concatenate([[1], np.diff(self.after) / np.diff(self.before), [1]])
        log_jacobian = len(self.column) * log_ratios - np.linalg.slogdet(self.factor)[1]
        log_jacobian += np.log(slopes)[self.before.searchsorted(log_radii)]
        return white * np.exp(log_ratios)[:, None], log_jacobian

    def apply_inverse(self, points: Array) -> Array:
        normal = points[:, self.column]
        log_ratios = _map_radii(normal, self.after, self.before)[0]
        return self.mean + normal * np.exp(log_ratios)[:, None] @ self.factor.T


def build_radial_layer(columns: Array, component: Mixture) -> RadialLayer:
    """`component` is a single Student-t of the coordinates `columns`."""
    dim, tails = len(columns), special.ndtr(-KNOT_SCORES)
    before = np.log(dim * stats.f.isf(tails, dim, component.dofs[0])) / 2
    after = np.log(stats.chi.isf(tails, dim))
    return RadialLayer(columns, component.means[0], component.factors[0], before, after)


def find_tail_groups(points: Array, effective_size: float) -> list[Array]:
    """Return the groups of two or more coordinates whose whitened magnitudes are dependent."""
    white = np.linalg.qr(points - points.mean(axis=0)).Q
    correlations = np.atleast_2d(np.corrcoef(stats.rankdata(np.abs(white), axis=0).T))
    is_linked = correlations > MIN_SIGNIFICANCE / np.sqrt(effective_size)
    labels = sparse.csgraph.connected_components(is_linked)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]


def _map_radii(points: Array, knots: Array, heights: Array) -> tuple[Array, Array]:
    """Return ln(new radius / radius), which is constant beyond the knots, and ln radius."""
    log_radii = np.log(np.linalg.norm(points, axis=1) + 1e-300)
    return np.interp(log_radii, knots, heights - knots), log_radii
