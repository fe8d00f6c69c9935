"""Fit a mixture to weighted points: split while that pays, then polish with EM."""

from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.student_t_mixture import Mixture, build_mixture

MAX_DEPTH = 8
# A grid of modes or a ring gains nothing from its first cuts, so look past this many.
LOOKAHEAD = 2
# Akaike's penalty is 1. More allows for the search over cuts and for correlated points.
PENALTY = 1.5
# Added to the score of a cut at the median, so that it wins when no cut gains anything.
MEDIAN_CUT_BONUS = 0.15
EM_STEPS = 3
MAX_DIM_FOR_SKEWNESS = 16


@dataclass(frozen=True)
class _Cluster:
    weight: float
    mean: Array
    covariance: Array
    # Weight × the log density expected at fresh points, up to a constant.
    score: float


def fit_single_component(points: Array, weights: Array, previous: Array) -> Mixture:
    """One component. The `previous` covariance stands in where points are too few."""
    cluster = _fit_cluster(points, weights, previous)
    return build_mixture(np.ones(1), cluster.mean[None], cluster.covariance[None])


def fit_mixture(points: Array, weights: Array, start: Mixture) -> Mixture:
    """Refit the components of `start`, splitting each as far as the points justify."""
    kept = weights > 1e-6 * weights.sum() / len(weights)
    points, weights = points[kept], weights[kept] / weights.sum()
    component_indices = start.compute_log_terms(points).argmax(axis=0)
    clusters = []
    for component_index in np.unique(component_indices):
        members = (
            points[component_indices == component_index],
            weights[component_indices == component_index],
        )
        whole = _fit_cluster(*members, start.covariances[component_index])
        clusters += _split_cluster(*members, whole, MAX_DEPTH - int(np.log2(len(start))), LOOKAHEAD)
    mixture = _assemble_mixture(clusters)
    for _ in range(EM_STEPS if len(mixture) > 1 else 0):
        fractions = mixture.compute_responsibilities(points) * weights
        clusters = []
        for fraction, covariance in zip(fractions, mixture.covariances, strict=True):
            near = fraction > 1e-4 * fraction.max()
            clusters.append(_fit_cluster(points[near], fraction[near], covariance))
        mixture = _assemble_mixture([cluster for cluster in clusters if cluster.weight > 1e-9])
    return mixture


def _assemble_mixture(clusters: list[_Cluster]) -> Mixture:
    return build_mixture(
        np.array([cluster.weight for cluster in clusters]),
        np.array([cluster.mean for cluster in clusters]),
        np.array([cluster.covariance for cluster in clusters]),
    )


def _fit_cluster(points: Array, weights: Array, previous: Array) -> _Cluster:
    dim = points.shape[1]
    total = weights.sum()
    fractions = weights / total
    size = 1 / (fractions @ fractions)
    mean = fractions @ points
    centred = points - mean
    borrowed = min(1.0, (dim + 2) / size) ** 4
    # Few points understate a spread, and too narrow a reference is the costly mistake.
    own = (centred.T * fractions) @ centred * (1 + (dim + 2) / size / 2)
    covariance = (1 - borrowed) * own + borrowed * previous
    score = (
        _compute_scores(total, np.linalg.slogdet(own)[1], size, dim) if size > dim + 3 else -np.inf
    )
    return _Cluster(total, mean, covariance, float(score))


def _compute_scores(weight: Array, log_determinant: Array, size: Array, dim: int) -> Array:
    overfit = PENALTY * (dim * (dim + 3) / 2 + 1) / np.maximum(size - dim - 3, 1e-9)
    return weight * (np.log(weight) - log_determinant / 2 - overfit)


def _split_cluster(
    points: Array, weights: Array, whole: _Cluster, depth: int, remaining_lookahead: int
) -> list[_Cluster]:
    dim = points.shape[1]
    if depth <= 0 or weights.sum() ** 2 < (weights @ weights) * 5 * (dim + 3):
        return [whole]
    inside = _find_best_cut(points, weights / whole.weight, whole)
    if inside is None:
        return [whole]
    sides = [(points[side], weights[side]) for side in (inside, ~inside)]
    halves = [_fit_cluster(*side, whole.covariance) for side in sides]
    remaining_lookahead = (
        LOOKAHEAD if sum(half.score for half in halves) > whole.score else remaining_lookahead - 1
    )
    if remaining_lookahead < 0:
        return [whole]
    parts = [
        part
        for side, half in zip(sides, halves, strict=True)
        for part in _split_cluster(*side, half, depth - 1, remaining_lookahead)
    ]
    return parts if sum(part.score for part in parts) > whole.score else [whole]


def _find_best_cut(points: Array, fractions: Array, whole: _Cluster) -> Array | None:
    """The points on one side of the best of a few cuts."""
    dim = points.shape[1]
    variances, axes = np.linalg.eigh(whole.covariance)
    white = (points - whole.mean) @ (axes / np.sqrt(np.maximum(variances, 1e-15 * variances[-1])))
    radii = np.einsum("nd,nd->n", white, white)
    # The longest axis follows a ridge; the radius parts a peak from its tails; the skewness
    # and the extremes of kurtosis point from one mode to another.
    projections = [white[:, -1], np.log(radii + 1e-12)]
    if dim > 1:
        moments = white.T * (fractions * radii)
        kurtosis_axes = np.linalg.eigh(moments @ white)[1]
        projections += [white @ moments.sum(axis=1), *(white @ kurtosis_axes[:, [0, -1]]).T]
    if 1 < dim <= MAX_DIM_FOR_SKEWNESS:
        projections.append(white @ _find_skewed_direction(white, fractions))
    cuts = _list_candidate_cuts(np.array(projections), fractions)
    sides = np.concatenate([cuts, ~cuts]) * fractions
    totals = sides.sum(axis=1) + 1e-300
    sizes = totals**2 / (np.einsum("cn,cn->c", sides, sides) + 1e-300)
    means = sides @ white / totals[:, None]
    squares = np.array([(white.T * side) @ white for side in sides[: len(cuts)]])
    squares = np.concatenate([squares, (white.T * fractions) @ white - squares])
    covariances = squares / totals[:, None, None] - means[:, :, None] * means[:, None, :]
    log_determinants = np.linalg.slogdet(covariances + 1e-14 * np.eye(dim))[1]
    scores = np.where(
        sizes > dim + 3, _compute_scores(totals, log_determinants, sizes, dim), -np.inf
    )
    paired = scores.reshape(2, -1).sum(axis=0)
    # A lopsided cut that gains nothing would waste the look-ahead, so prefer to halve.
    paired[: len(projections)] += MEDIAN_CUT_BONUS
    return cuts[paired.argmax()] if paired.max() > -np.inf else None


def _find_skewed_direction(white: Array, fractions: Array) -> Array:
    """The direction that the third moments involve most: along a banana, or down a funnel."""
    third = np.concatenate([(white.T * (fractions * column)) @ white for column in white.T])
    return np.linalg.eigh(third.T @ third)[1][:, -1]


def _list_candidate_cuts(projections: Array, fractions: Array) -> Array:
    """For each view, a cut at the median, then one where two normals fit it best."""
    order = projections.argsort(axis=1)
    values, ordered = np.take_along_axis(projections, order, axis=1), fractions[order]
    sums = np.array([ordered, ordered * values, ordered * values**2]).cumsum(axis=2)
    misfit = np.zeros(projections.shape)
    for mass, first, second in (sums, sums[:, :, -1:] - sums):
        mass = np.maximum(mass, 1e-12)
        variance = np.maximum(second / mass - (first / mass) ** 2, 1e-12)
        misfit += mass * np.log(variance / mass**2)
    misfit[:, :5] = misfit[:, -6:] = np.inf
    cut_indices = np.array([(sums[0] < 0.5).sum(axis=1), misfit.argmin(axis=1)])
    thresholds = values[np.arange(len(projections)), cut_indices]
    return (projections <= thresholds[:, :, None]).reshape(-1, projections.shape[1])
