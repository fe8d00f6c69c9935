"""A cheap search of a prior for likelihood modes that a run under another prior did not sample.

It costs a few thousand evaluations, and decides only whether a full run is needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.model_fit import ModelFit
from bayesfactor.inference.exploration.batched_bfgs import (
    Maxima,
    estimate_diagonal_factors,
    maximize_bfgs,
)
from bayesfactor.inference.exploration.line_scans import has_valley
from bayesfactor.inference.prior_transform import build_prior_transform, draw_stratified_prior
from bayesfactor.model.priors import Prior

# Points along each parameter's axis, in prior standard deviations.
SCAN_GRID = np.linspace(-4, 4, 256)
DRAWS_PER_PARAMETER = 256
START_POINT_COUNT = 8
# A smaller dip in ln L between two maxima does not separate modes.
MIN_VALLEY_DEPTH = 0.5
# The optimizer stays within this many prior standard deviations.
MAX_COORDINATE = 6.0


@dataclass(frozen=True)
class ModeScreening:
    # The evaluated and the optimized points, by parameter name.
    points: Mapping[str, Array]
    log_likelihoods: Array
    # ln L has several maxima along an axis, so a search of this size may have missed the best.
    is_multimodal: bool


def screen_for_modes(fit: ModelFit, priors: Mapping[str, Prior]) -> ModeScreening:
    """Search over the parameters in `priors`. The others stay at the best posterior draw."""
    posterior, dim = fit.run.posterior, len(priors)
    best_point, indices = posterior.best_point, [posterior.names.index(name) for name in priors]
    transform = build_prior_transform({name: p.distribution for name, p in priors.items()})

    # Integrating the inputs costs hundreds of times more, and moves the modes little.
    likelihood = replace(fit.problem.likelihood, integrated={})
    offset = posterior.log_l.max() - likelihood(best_point[None])[0]
    if not np.isfinite(offset):
        likelihood, offset = fit.problem.likelihood, 0.0

    def compute_log_likelihood(values: Array) -> Array:
        points = np.tile(best_point, (len(values), 1))
        points[:, indices] = values
        return likelihood(points) + offset

    def transform_coordinates(u: Array) -> Array:
        return transform.to_parameters(u.reshape(-1, dim).clip(-MAX_COORDINATE, MAX_COORDINATE))

    def compute_objective(u: Array) -> Array:
        return compute_log_likelihood(transform_coordinates(u)).reshape(u.shape[:-1])

    axis_values = transform_coordinates(np.tile(SCAN_GRID[:, None], dim))
    is_scanned = np.eye(dim, dtype=bool)[:, None, :]
    scan_values = np.where(is_scanned, axis_values, best_point[indices]).reshape(-1, dim)
    scan_log_l = compute_log_likelihood(scan_values)

    draws = draw_stratified_prior(np.random.default_rng(0), DRAWS_PER_PARAMETER * dim, dim)
    log_l = compute_objective(draws)
    best = np.argsort(-log_l)[:START_POINT_COUNT]
    best = best[log_l[best] > -np.inf]
    optima = Maxima(draws[best], log_l[best], np.zeros((len(best), dim, dim)))
    if len(best):
        with np.errstate(all="ignore"):
            factors = estimate_diagonal_factors(compute_objective, draws[best], log_l[best])
            optima = maximize_bfgs(compute_objective, replace(optima, covariance_factors=factors))
    values = np.concatenate([scan_values, transform_coordinates(optima.points)])
    return ModeScreening(
        dict(zip(priors, values.T, strict=True)),
        np.concatenate([scan_log_l, optima.log_densities]),
        any(has_valley(scan, MIN_VALLEY_DEPTH) for scan in scan_log_l.reshape(dim, -1)),
    )
