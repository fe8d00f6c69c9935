"""Carry particles from the prior to the posterior, on a ladder that tunes itself.

This is sequential Monte Carlo (Del Moral, Doucet and Jasra 2006). It measures the shapes that
Laplace approximations miss, such as ridges and funnels. None of its samples enters ln Z.
"""

from dataclasses import dataclass

import numpy as np

from bayesfactor.inference.densities.mixture_fitting import fit_single_component
from bayesfactor.inference.densities.selection import FittedDensity, fit_density
from bayesfactor.inference.densities.student_t_mixture import Mixture
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.importance_weights import (
    compute_log_mean_exp,
    find_beta_increment,
    normalize_log_weights,
    resample_indices,
)
from bayesfactor.inference.particles import Particles, merge_duplicates
from bayesfactor.inference.prior_transform import compute_log_prior
from bayesfactor.inference.target import Target


@dataclass(frozen=True)
class Stage:
    beta: float
    particles: Particles
    single_component_fit: Mixture
    fit: FittedDensity


@dataclass(frozen=True)
class SmcResult:
    stages: list[Stage]
    log_z: float
    # False if the budget forced a jump to β = 1.
    is_complete: bool


def limit_particle_count(target: Target, count: int) -> int:
    """Return `count`, or as many particles as a small budget can move about thirty times."""
    return min(count, max(8 * target.dim, target.budget.max_evals // 30))


def run_tempered_smc(
    target: Target,
    rng: np.random.Generator,
    particles: Particles,
    allowed_fraction: float,
    config: ExplorationConfig,
) -> SmcResult:
    """`particles` are prior draws from the `allowed_fraction` of the prior where ln L is finite."""
    dim, budget = target.dim, target.budget
    particle_count = limit_particle_count(
        target,
        max(
            config.min_particle_count,
            config.particles_per_dim * dim,
            config.particles_per_squared_dim * dim**2,
        ),
    )
    curved_count = limit_particle_count(target, int(config.curved_particle_count * dim**0.5))
    # A fit in few dimensions needs few points, so the steps can be longer there.
    target_ess_fraction = min(0.5, 0.15 + 0.07 * dim, 0.15 * dim)
    beta, acceptance_rate, is_complete = 0.0, 1.0, True
    log_z, covariance = float(np.log(allowed_fraction)), np.eye(dim) * allowed_fraction ** (2 / dim)
    stages: list[Stage] = []
    while beta < 1:
        is_complete = budget.can_explore(particle_count) and len(stages) < config.max_stage_count
        increment = 1 - beta
        if is_complete:
            # The prior sample is larger than a stage, so the first step can be longer.
            fraction = target_ess_fraction * min(1, particle_count / len(particles))
            increment = find_beta_increment(particles.log_l, increment, fraction)
        beta = 1.0 if increment >= 1 - beta else beta + increment
        log_z += compute_log_mean_exp(increment * particles.log_l)
        weights = normalize_log_weights(increment * particles.log_l)
        distinct = merge_duplicates(particles.points, weights)
        single = fit_single_component(*distinct, covariance)
        previous = stages[-1].fit if stages else FittedDensity(single)
        if previous.is_simple and acceptance_rate > config.good_acceptance_rate:
            fit = FittedDensity(single)
        else:
            reuse_previous = len(previous.plain) > 1 and not previous.transformed
            starts = [single, previous.plain] if reuse_previous else [single]
            is_poor = acceptance_rate < config.poor_acceptance_rate
            fit = fit_density(*distinct, starts, bool(previous.transformed) or is_poor)
        if len(fit.plain) > 2:
            particle_count = max(particle_count, curved_count)
        particles = particles[resample_indices(rng, weights, particle_count)]
        particles, fit, acceptance_rate = rejuvenate_particles(
            target, rng, Stage(beta, particles, single, fit), config, may_refit=True
        )
        stages.append(Stage(beta, particles, single, fit))
        covariance = single.covariances[0]
    return SmcResult(stages, log_z, is_complete)


def rejuvenate_particles(
    target: Target,
    rng: np.random.Generator,
    stage: Stage,
    config: ExplorationConfig,
    may_refit: bool = False,
) -> tuple[Particles, FittedDensity, float]:
    """Move the stage's particles by Metropolis steps with proposals from its fit.

    Returns the particles, the latest fit and the acceptance rate of independent proposals.
    """
    beta, fit, count = stage.beta, stage.fit, len(stage.particles)
    points, log_l = stage.particles.points.copy(), stage.particles.log_l.copy()
    start_correlations = np.ones(count)
    acceptance_rate, step_size = 0.0, 0.5
    for move in range(config.max_move_count):
        is_mixed = start_correlations.mean() < config.max_start_correlation
        if is_mixed or not target.budget.can_explore(count):
            break
        is_fit_due = move % config.moves_per_fit == 0
        if move == 0 or (may_refit and is_fit_due):
            if move:
                distinct = merge_duplicates(points, np.ones(count))
                fit = fit_density(*distinct, [stage.single_component_fit, fit.plain], True)
            density = fit.add_defensive_components(config.proposal_tail_weight)
            log_ratios = beta * log_l + compute_log_prior(points)
            log_ratios -= density.compute_log_density(points)
        is_local = not is_fit_due and acceptance_rate < config.local_move_acceptance_rate
        if is_local:
            step_sizes = step_size * rng.uniform(0.3, 1, count)
            proposals = density.propose_pcn(rng, points, step_sizes)
        else:
            step_sizes, proposals = np.ones(count), density.draw_points(rng, count)
        new_log_l = target.compute_log_likelihood(proposals)
        new_ratios = beta * new_log_l + compute_log_prior(proposals)
        new_ratios -= density.compute_log_density(proposals)
        accepted = np.flatnonzero(new_ratios - log_ratios > -rng.standard_exponential(count))
        points[accepted], log_l[accepted] = proposals[accepted], new_log_l[accepted]
        log_ratios[accepted] = new_ratios[accepted]
        start_correlations[accepted] *= np.sqrt(1 - step_sizes[accepted] ** 2)
        if is_local:
            step_size = min(1.0, step_size * np.exp(3 * (len(accepted) / count - 0.3)))
        else:
            acceptance_rate = len(accepted) / count
    return Particles(points, log_l), fit, acceptance_rate
