"""ln Z under other priors, by reweighting a run's posterior draws."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.errors import ConvergenceWarning, InputError
from bayesfactor.inference.convergence import MAX_PARETO_SHAPE, MIN_ESS
from bayesfactor.inference.diagnostics import estimate_sum_error
from bayesfactor.inference.importance_weights import (
    compute_ess,
    compute_log_mean_exp,
    estimate_pareto_shape,
    estimate_tail_mass,
    normalize_log_weights,
)
from bayesfactor.inference.parameter_layout import list_component_names
from bayesfactor.inference.prior_transform import build_prior_transform
from bayesfactor.inference.vector_priors import DIRICHLET_TYPE, expand_prior
from bayesfactor.runs.ranking import Evidence
from bayesfactor.runs.run import Run

# A run knows ln L as far into its priors' tails as this many standard deviations of a normal.
SEARCHED_Z = 8.0
# The fraction of a new prior that may lie beyond.
MAX_UNSEARCHED_MASS = 1e-3
# A draw with less than this fraction of the weight does not make a heavy tail matter.
NEGLIGIBLE_WEIGHT = 0.01
REMEDY = "Run bayesfactor.evidence with the new priors."


def reweight_evidence(
    run: Run, priors: Mapping[str, Any], new_priors: Mapping[str, Any]
) -> Evidence:
    """Estimate ln Z under other priors, without calling the likelihood.

    Args:
        run: A run that has an evidence.
        priors: The run's own priors, at least of the parameters in `new_priors`.
        new_priors: Names mapped to the SciPy distributions that replace them.

    Returns:
        An `Evidence`, which `rank` takes. If the draws can't support it, it has not converged, and
        a `ConvergenceWarning` is issued.

    Raises:
        InputError: A prior is invalid, or is not that of the run.
    """
    if not isinstance(run, Run) or run.ladder is None:
        raise InputError("reweight_evidence needs a run that has an evidence")
    if not (isinstance(priors, Mapping) and isinstance(new_priors, Mapping)):
        raise InputError("priors and new_priors must be dicts from names to SciPy distributions")
    log_weights, problems = np.zeros(run.posterior.log_l.size), list(run.problems)
    for name, new in new_priors.items():
        if name not in priors:
            raise InputError(f"new_priors has {name!r}, but priors has only {', '.join(priors)}")
        if new is priors[name]:
            continue
        _validate_priors(run, name, priors[name], new)
        draws = run.posterior[name]
        log_weights += _compute_log_prior(new, draws) - _compute_log_prior(priors[name], draws)
        problems += _check_coverage(name, priors[name], new)
    if not np.isfinite(log_ratio := compute_log_mean_exp(log_weights)):
        raise InputError(f"the new priors exclude every draw of the run. {REMEDY}")
    weights = normalize_log_weights(log_weights)
    series = weights.reshape(run.posterior.log_l.shape).sum(axis=2)
    sampling_error = float(estimate_sum_error(series)) if np.ptp(series) else 0.0
    is_heavy = estimate_pareto_shape(log_weights) > MAX_PARETO_SHAPE
    if (ess := compute_ess(weights)) < MIN_ESS or (is_heavy and weights.max() > NEGLIGIBLE_WEIGHT):
        problems.append(
            f"Under the new priors the draws have an effective size of {ess:.0f}, and one carries "
            f"{weights.max():.1%} of the weight. {REMEDY}"
        )
    if problems:
        message = "\n".join(["The reweighted ln Z is not reliable.", *problems])
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    error = math.hypot(run.log_z_err, sampling_error, estimate_tail_mass(log_weights))
    return Evidence(run.log_z + log_ratio, error, tuple(problems))


def _validate_priors(run: Run, name: str, old: Any, new: Any) -> None:
    old_descriptions, new_descriptions = (
        build_prior_transform({name: p}).priors for p in (old, new)
    )
    for component in [*old_descriptions, *new_descriptions]:
        if component not in run.posterior.names:
            available = ", ".join(run.posterior.names)
            raise InputError(f"the run has no parameter {component!r}; it has {available}")
    if len(old_descriptions) != len(new_descriptions):
        raise InputError(f"the new prior of {name} must have {len(old_descriptions)} components")
    # A study or a density words its priors in another way, so those can't be compared.
    if run.search and not run.origin.model:
        for component, description in old_descriptions.items():
            if (actual := run.origin.priors[component]) != description:
                raise InputError(f"the run's prior of {component} is {actual}, not {description}")


def _compute_log_prior(prior: Any, draws: Array) -> Array:
    # SciPy's Dirichlet density takes the components along the first axis.
    log_densities = prior.logpdf(draws.T if isinstance(prior, DIRICHLET_TYPE) else draws)
    return np.reshape(log_densities, (len(draws), -1)).sum(axis=1)


def _check_coverage(name: str, old: Any, new: Any) -> list[str]:
    """Draws say nothing of a region that their own prior excluded."""
    expanded = expand_prior(old)
    names = list_component_names(name, expanded.shape)
    old_transform, new_transform = (build_prior_transform({name: p}) for p in (old, new))
    axes = SEARCHED_Z * np.eye(len(names))
    ends = old_transform.to_parameters(np.concatenate([axes, -axes]))
    if isinstance(old, DIRICHLET_TYPE):
        ends = np.repeat([[0.0], [1.0]], len(names), axis=1)
    # Quantiles of the new prior, along each of its coordinates.
    probes = new_transform.to_parameters(
        special.ndtri(MAX_UNSEARCHED_MASS) / SEARCHED_Z * np.concatenate([axes, -axes])
    )
    is_outside = ((probes < ends.min(axis=0)) | (probes > ends.max(axis=0))).any(axis=0)
    return [
        f"The new prior of {names[index]} extends beyond {ends[:, index].min():.6g} to "
        f"{ends[:, index].max():.6g}, where the run did not look, so ln Z may be too low. {REMEDY}"
        for index in np.flatnonzero(is_outside)[:1]
    ]
