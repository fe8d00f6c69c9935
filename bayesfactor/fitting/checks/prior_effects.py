"""Results that the priors decide: formulas undefined on their prior, and estimates at a limit."""

import math
from collections.abc import Mapping

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.model_fit import ModelFit
from bayesfactor.formatting import join_names
from bayesfactor.inference.prior_transform import draw_stratified_prior
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.model.priors import Prior

PRIOR_DRAW_COUNT = 512
MAX_ROW_COUNT = 512
INTEGRATED_DRAW_COUNT = 64
# Below this, the undefined fraction of a prior lowers ln Z by less than 0.1.
MIN_UNDEFINED_FRACTION = 0.1
# A rival's best fit is in the undefined region if this fraction of the draws around it are.
EXCLUDED_FRACTION = 0.9
# A limit is moved inwards by this many posterior standard deviations, to differentiate the means.
LIMIT_STEP = 0.25
# The shift of a mean per shift of the limit, each in its standard deviations. It is 0.5 for a flat
# posterior, and 0.2 for a normal one that is truncated at 1.7 standard deviations.
MIN_LIMIT_SENSITIVITY = 0.2
# A physical limit such as 0 counts only if the data call for a value beyond it. The mean is then 1
# standard deviation from the limit, where a true value at the limit gives 1.32.
MAX_PHYSICAL_LIMIT_DISTANCE = 1.16


def describe_prior_effects(fits: Mapping[str, ModelFit], quoted_fits: list[ModelFit]) -> list[str]:
    """Return sentences on the formulas of all `fits`, and on the estimates of `quoted_fits`."""
    sentences = [_describe_undefined_region(fit, fits) for fit in fits.values()]
    sentences += [_describe_active_limits(fit, len(fits) > 1) for fit in quoted_fits]
    return [sentence for sentence in sentences if sentence]


def _describe_undefined_region(fit: ModelFit, fits: Mapping[str, ModelFit]) -> str:
    problem, likelihood = fit.problem, fit.problem.thin_likelihood(MAX_ROW_COUNT)
    u = draw_stratified_prior(np.random.default_rng(0), PRIOR_DRAW_COUNT, len(problem.parameters))
    points = problem.prior_transform.to_parameters(u)
    fraction = _compute_undefined_fraction(likelihood, points)
    if fraction < MIN_UNDEFINED_FRACTION:
        return ""
    excluded_rivals = []
    for model, rival in fits.items():
        rival_points = points.copy()
        for name, value in zip(rival.run.posterior, rival.run.posterior.best_point, strict=True):
            if name in likelihood.names:
                rival_points[:, likelihood.names.index(name)] = value
        rival_fraction = _compute_undefined_fraction(likelihood, rival_points)
        if rival_fraction > max(EXCLUDED_FRACTION, fraction):
            excluded_rivals.append(model)
    amount = "half" if round(fraction, 1) == 0.5 else f"{fraction:.0%}"
    sentence = f"The {problem.model} model has no value on about {amount} of its prior"
    if excluded_rivals:
        sentence += f", which includes the best fit of {join_names(excluded_rivals)}"
    effect = "counts against it" if len(fits) > 1 else "is excluded from the fit"
    return f"{sentence}. That region {effect}, so check the formula's domain and the priors."


def _compute_undefined_fraction(likelihood: Likelihood, points: Array) -> float:
    with np.errstate(all="ignore"):
        means = likelihood.predict(points).mean
    is_undefined = np.isnan(means).any(axis=0)
    fraction = float(is_undefined.mean())
    if likelihood.integrated and fraction:
        # An input's true value may be in the formula's domain where its recorded one is not.
        fraction *= np.isneginf(likelihood(points[is_undefined][:INTEGRATED_DRAW_COUNT])).mean()
    return fraction


def _describe_active_limits(fit: ModelFit, include_model: bool) -> str:
    parameters = fit.problem.parameters
    names = [n for n in fit.problem.likelihood.curve.parameters if not parameters[n].switch]
    # The ends of a periodic parameter's range are no limit.
    names = [name for name in names if name not in fit.run.posterior.periods]
    draws = {name: fit.run.posterior[name] for name in names}
    limits, affected = [], set()
    for name in names:
        prior = parameters[name].prior
        for side, limit in enumerate(prior.distribution.support()):
            if dependents := _find_limit_dependents(prior, side, draws[name], draws):
                shown = f"{limit:g} {parameters[name].unit}".rstrip()
                limits.append(f"{name} {'≥≤'[side]} {shown}")
                affected.update(dependents)
    if not limits:
        return ""
    subject = join_names([name for name in names if name in affected])
    subject += f" in {fit.problem.model}" if include_model else ""
    opening = (
        f"estimates of {subject} depend" if len(affected) > 1 else f"estimate of {subject} depends"
    )
    return (
        f"The {opening} on the prior's limit{'s' * (len(limits) > 1)} {join_names(limits)}, and "
        "not on the data alone."
    )


def _find_limit_dependents(
    prior: Prior, side: int, values: Array, draws: Mapping[str, Array]
) -> list[str]:
    """Return the names in `draws` whose mean moves with the lower (0) or upper (1) limit."""
    limit = prior.distribution.support()[side]
    # A density that falls to zero at its limit, like a log-normal's, does not truncate anything.
    if not math.isfinite(limit) or prior.family in ("log-normal", "gamma", "inverse-gamma"):
        return []
    distances = np.abs(np.log(values / limit) if prior.family == "log-uniform" else values - limit)
    mean, sd = distances.mean(), distances.std()
    is_physical = prior.family not in ("uniform", "log-uniform")
    if not sd or (is_physical and mean > MAX_PHYSICAL_LIMIT_DISTANCE * sd):
        return []
    sensitivity = (distances[distances > LIMIT_STEP * sd].mean() - mean) / (LIMIT_STEP * sd)
    return [
        name
        for name, column in draws.items()
        if sensitivity * abs(np.corrcoef(distances, column)[0, 1]) > MIN_LIMIT_SENSITIVITY
    ]
