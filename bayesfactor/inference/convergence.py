"""The checks that decide whether a run has converged. Each returns its failures as messages."""

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.stopping_rule import Overlap, Resolution
from bayesfactor.inference.posterior import Posterior
from bayesfactor.inference.result import Ladder

# For means over ten walkers this is as strict as Stan's 1.01 is for single walkers.
MAX_R_HAT = 1.1
MIN_ESS = 100
MIN_SWAP_RATE = 0.02
MAX_PARETO_SHAPE = 0.7
MAX_DISAGREEMENT = 4.5
# Noise of this standard deviation in ln L, in nats, raises ln Z by 0.001.
MAX_NOISE = 0.045
# Steps of this size in ln L, from rounding, move ln Z by about as much.
MAX_LOG_L_STEP = 0.1

REPARAMETRIZE = "Raise max_evals, or reparametrise so that the posterior is closer to normal."
EXPLORATION_BUDGET_MESSAGE = (
    "The evaluations ran out before the exploration had finished, so modes may be missing. "
    "Raise max_evals."
)
UNBOUNDED_TAIL_MESSAGE = (
    "Each extension of the reference into the posterior's tail found more mass, as in the neck of "
    "a funnel, so ln Z may be too low. If one parameter sets the spread of others, write those as "
    "mean + spread × z, with a standard normal prior on z."
)


def check_precision(log_z_err: float, tol: float, n_evals: int) -> list[str]:
    if log_z_err <= tol:
        return []
    return [
        f"The error of ln Z is {log_z_err:.2g}, above tol={tol:g}, after {n_evals:,} evaluations. "
        "Raise max_evals or tol."
    ]


def check_mixing(posterior: Posterior, max_r_hat: float = MAX_R_HAT) -> list[str]:
    problems, diagnostics = [], posterior.mixing
    if not diagnostics.r_hat.max() < max_r_hat:
        problems.append(
            f"Independent ensembles disagree about {posterior.names[diagnostics.r_hat.argmax()]} "
            f"(R-hat {diagnostics.r_hat.max():.3g}), as when they are stuck in different modes. "
            + REPARAMETRIZE
        )
    sizes = np.minimum(diagnostics.ess_bulk, diagnostics.ess_tail)
    if not sizes.min() > MIN_ESS:
        problems.append(
            f"{posterior.names[sizes.argmin()]} has only {sizes.min():.0f} effective draws, and "
            f"needs {MIN_ESS}. " + REPARAMETRIZE
        )
    return problems


def check_ladder(ladder: Ladder, max_normalized_weight: float, tol: float) -> list[str]:
    problems, estimates = [], ladder.estimates
    if not estimates.r_hat < MAX_R_HAT:
        problems.append(
            f"Independent ensembles disagree about ln Z (R-hat {estimates.r_hat:.3g}). "
            + REPARAMETRIZE
        )
    if ladder.swap_rates.min() < MIN_SWAP_RATE:
        problems.append(
            f"The minimum swap acceptance rate is {ladder.swap_rates.min():.1%}, below "
            f"{MIN_SWAP_RATE:.0%}, as at a phase transition. "
            'Use path="reference" or narrower priors.'
        )
    if ladder.pareto_shape > MAX_PARETO_SHAPE and max_normalized_weight > tol:
        problems.append(
            f"The weights have a heavy tail (Pareto shape {ladder.pareto_shape:.2f}): one draw "
            f"carries {max_normalized_weight:.1%} of the evidence, so more may be unsampled. "
            + REPARAMETRIZE
        )
    if not estimates.disagreement < MAX_DISAGREEMENT:
        problems.append(
            f"Two estimates of ln Z differ by {estimates.disagreement:.1f} standard errors, so the "
            "chains may not sample their target. " + REPARAMETRIZE
        )
    return problems


def check_prior_range(names: tuple[str, ...], u: Array, representable_bounds: Array) -> list[str]:
    low, high = representable_bounds
    at_limit = ((u < low + 0.5) | (u > high - 0.5)).mean(axis=0) > 1e-3
    return [
        f"The posterior of {names[index]} lies further out in its prior's tail than can be "
        "computed. The prior and the data conflict: check the units, or move the prior."
        for index in np.flatnonzero(at_limit)
    ]


def check_noise(standard_deviation: float) -> list[str]:
    if standard_deviation <= MAX_NOISE:
        return []
    return [
        "The log-likelihood is noisy: repeated calls at one point have a standard deviation of "
        f"{standard_deviation:.2g}, which biases ln Z. Fix its random seed, or use more samples."
    ]


def check_rounding(step: float) -> list[str]:
    if step <= MAX_LOG_L_STEP:
        return []
    return [
        f"The log-likelihood has too little floating-point precision: its values are {step:.2g} "
        "apart. Compute it in float64, and subtract any large constant."
    ]


def check_resolution(names: tuple[str, ...], log_l_steps: Array) -> list[str]:
    return [
        f"Floating-point precision does not resolve the posterior of {names[index]}: ln L changes "
        f"by {log_l_steps[index]:.2g} between adjacent values. Narrow its prior or, if ln L is "
        "infinite at an end of the prior, move that factor into the prior."
        for index in np.flatnonzero(log_l_steps > MAX_LOG_L_STEP)
    ]


def check_search(
    resolution: Resolution, overlap: Overlap, draw_count: int, config: ExplorationConfig
) -> list[str]:
    searches = f"the {config.search_count} independent searches"
    if shortfall := resolution.compute_shortfall(config):
        return [
            f"ln L has so many maxima along {resolution.parameter} that a search needs about "
            f"{(1 + shortfall) * draw_count:.0e} draws, so a mode may be missing. Narrow its "
            "prior, or raise max_evals."
        ]
    if not resolution.is_sufficient(config):
        fraction = resolution.singleton_fraction
        cause = f"{fraction:.0%} of the highest modes were found by only one of {searches}"
    elif overlap.dominant_find_count < config.search_count:
        cause = (
            f"only {overlap.dominant_find_count} of {searches} found the mode with the most mass"
        )
    elif not overlap.is_sufficient(config):
        cause = (
            f"modes that none of {searches} found hold an estimated {overlap.missing_mass:.1%} of Z"
        )
    else:
        return []
    return [
        f"The mode search stopped at its limit, after {draw_count:,} draws, and a mode may be "
        f"missing: {cause}. Narrow the priors, or raise search_effort."
    ]
