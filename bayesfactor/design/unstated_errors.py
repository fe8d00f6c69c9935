"""Evidences of many data sets that come without error bars, so that their scatter is inferred.

The scatter's posterior is skewed and sets the width of all the others, which defeats a single
Gauss–Hermite rule. It is integrated on a grid, with the other parameters integrated at each node.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.design.batch_evidence import (
    INITIAL_POINT_COUNT,
    EvidenceBatch,
    build_log_density,
    complete_evidences,
    passes_check,
    sample_data_set,
    select_unit_draws,
)
from bayesfactor.fitting.input_errors.treatment import list_exact_inputs, make_inputs_exact
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.inference.quadrature.gauss_hermite import compute_log_evidences
from bayesfactor.inference.quadrature.laplace import maximize_newton
from bayesfactor.model.simulation import compute_residuals

# The posterior of ln(scatter) from n rows has a standard deviation of about 1/√(2n). The midpoint
# rule is accurate to 1e-3 with a step of STEP_IN_SD of those, up to MAX_STEP.
STEP_IN_SD, MAX_STEP = 1.3, 0.5
# The grid ends where a node is this many e-folds below the sum so far.
NEGLIGIBLE_LOG_RATIO = 7.0
PRIOR_TAIL = 1e-9


def compute_unstated_evidences(
    batch: EvidenceBatch, inferred: InferenceProblem, values: Array
) -> EvidenceBatch:
    """Return ln Z under `inferred` noise for each column of `values`.

    `batch` holds the same model's evidences under stated noise. At the scatter that data set 0 has,
    the sampler checks Laplace's method for the other parameters and then, if that fails,
    Gauss–Hermite rules.
    """
    stated, seed = batch.problem, batch.first_run.origin.seed
    inferred = make_inputs_exact(inferred, list_exact_inputs([stated]))
    residuals = compute_residuals(stated.likelihood, batch.first_run.posterior.best_point[None])[0]
    errors = np.asarray(stated.likelihood.columns[stated.study.observed].error)
    start = math.sqrt(max(np.mean(residuals**2), np.mean(errors**2)))
    control = sample_data_set(stated, values, np.full((1, 1), start), seed, 0)
    draws = select_unit_draws(stated, control, INITIAL_POINT_COUNT)
    dim = draws.shape[1]

    def apply_laplace(error: float, set_indices: Array) -> Array:
        density = build_log_density(stated, values, np.full((1, 1), error))
        centres = np.tile(np.median(draws, axis=0), (len(set_indices), 1))
        covariance_factors = np.tile(np.diag(draws.std(axis=0)), (len(set_indices), 1, 1))
        modes = maximize_newton(density, set_indices, centres, covariance_factors)
        log_z = modes.log_densities + modes.log_volumes + dim / 2 * math.log(2 * math.pi)
        return np.where(np.isfinite(log_z), log_z, np.nan)

    def apply_gauss_hermite(error: float, set_indices: Array) -> Array:
        density = build_log_density(stated, values[:, set_indices], np.full((1, 1), error))
        return compute_log_evidences(density, len(set_indices), draws, np.random.default_rng(seed))

    log_z, prior = np.full(values.shape[1], np.nan), inferred.priors[inferred.study.scatter]
    for method in (apply_laplace, apply_gauss_hermite):
        check = (control.log_z - float(method(start, np.arange(1))[0]), control.log_z_err)
        if passes_check(check):
            log_z = _integrate_over_scatter(method, prior, start, values.shape)
            break
    sample = partial(sample_data_set, inferred, values, None, seed)
    return complete_evidences(inferred, control, log_z, sample, check, [0])


def _integrate_over_scatter(
    compute_log_z: Callable[[float, Array], Array], prior: Any, start: float, shape: tuple[int, ...]
) -> Array:
    """Sum over a grid in ln(scatter), outwards from `start`, for data shaped (row, data set)."""
    row_count, set_count = shape
    low, high = np.log(prior.ppf([PRIOR_TAIL, 1 - PRIOR_TAIL]))
    # A narrow prior, which a study may declare, needs a finer grid than the likelihood does.
    prior_sd = float(np.diff(np.log(prior.ppf([0.16, 0.84])))[0]) / 2
    step = min(STEP_IN_SD / math.sqrt(2 * row_count + prior_sd**-2), MAX_STEP)
    edges, step = np.linspace(low, high, math.ceil((high - low) / step) + 1, retstep=True)
    nodes = np.exp(edges[:-1] + step / 2)
    log_weights = prior.logpdf(nodes) + np.log(nodes * step)
    first = int(np.searchsorted(nodes, start))
    log_z = np.full(set_count, -np.inf)
    for indices in (range(first, len(nodes)), reversed(range(first))):
        set_indices = np.flatnonzero(~np.isnan(log_z))
        for index in indices:
            if not len(set_indices):
                break
            terms = compute_log_z(nodes[index], set_indices) + log_weights[index]
            with np.errstate(invalid="ignore"):
                log_z[set_indices] = np.logaddexp(log_z[set_indices], terms)
            set_indices = set_indices[terms > log_z[set_indices] - NEGLIGIBLE_LOG_RATIO]
    return log_z
