"""Choose the ladder, the walkers and the run length from what the exploration has shown."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.student_t_mixture import build_standard_normal
from bayesfactor.inference.densities.transformed import Density
from bayesfactor.inference.exploration.adaptation import ReferenceAdapter
from bayesfactor.inference.importance_weights import (
    find_beta_increment,
    normalize_log_weights,
    resample_indices,
)
from bayesfactor.inference.particles import Particles

ENSEMBLE_COUNT = 4
# Enough stored steps for R-hat and the autocorrelation time, and the fewest that define them.
STEP_COUNT = 56
MIN_STEP_COUNT = 8
MAX_WALKER_COUNT = 64
# A ptemcee step costs as much as this many rounds of independent proposals, and moves less.
ROUNDS_PER_PTEMCEE_STEP = 14
MAX_RUNG_COUNT = 8
# With a good reference, one rung between it and the posterior is enough.
SHORT_LADDER = (1.0, 0.4)
# The fraction of the ESS that is kept from one rung to the next, where more rungs are needed.
LADDER_ESS_FRACTION = 0.4
# On the prior's path, the β of the lowest rung over that of the first stage of exploration.
LOWEST_RUNG_RATIO = 0.15
# Even when few draws would reach `tol`, the posterior gets this many, or this / tol if fewer.
POSTERIOR_DRAW_COUNT = 4000
POSTERIOR_DRAWS_TIMES_TOL = 40


@dataclass(frozen=True)
class TemperingConfig:
    reference: Density
    # Descending from 1. The rung at 0 is drawn directly.
    betas: Array
    # Each rung's independent proposals, unless they come from the reference.
    proposal_densities: list[Density] | None
    # Shaped (ensemble, rung, walker).
    start: Particles
    step_count: int
    # Independent proposals for each walker between two stored steps.
    round_count: int
    # Stored steps, and local moves, for each ptemcee step.
    block_length: int
    local_move_count: int
    burn_in_count: int

    @property
    def evals_per_step(self) -> int:
        """An upper bound."""
        rounds = self.round_count * (1 if self.proposal_densities is None else 1.5)
        local_moves = (1 + self.local_move_count) / self.block_length
        return math.ceil(self.start.log_l.size * (rounds + local_moves))

    def count_affordable_steps(self, eval_count: int) -> int:
        # A short block still starts with a ptemcee step.
        return (eval_count - self.start.log_l.size) // self.evals_per_step


@dataclass(frozen=True)
class _SamplingBudget:
    draw_count: float
    min_round_count: int
    local_move_count: int


def configure_reference_path(adapter: ReferenceAdapter) -> TemperingConfig:
    pilot, exploration_config = adapter.refine_reference(), adapter.exploration.config
    allowed = pilot.log_weights > -np.inf
    pool, log_weights = pilot.particles[allowed], pilot.log_weights[allowed]
    if len(pool) < 2 * ENSEMBLE_COUNT:
        pool, log_weights = adapter.particles, np.zeros(len(adapter.particles))
    variance = pilot.weight_variance
    is_poor = variance > exploration_config.local_move_weight_variance
    betas = _build_ladder(log_weights) if is_poor else np.array(SHORT_LADDER)
    limits = adapter.min_weight_variance, exploration_config.max_weight_variance
    draw_count = 1.15 * np.clip(variance, *limits) / adapter.tol**2
    rungs = [(pool, beta * log_weights) for beta in betas]
    # A walker should move about once between two stored steps.
    budget = _SamplingBudget(draw_count, min(4, round(1 + variance)), 2 if is_poor else 0)
    return _build_config(adapter, pilot.reference, betas, None, rungs, budget)


def configure_prior_path(adapter: ReferenceAdapter) -> TemperingConfig:
    """Use the ladder of the sequential Monte Carlo, with each stage's fit for its proposals."""
    pilot, exploration = adapter.refine_reference(), adapter.exploration
    stages = exploration.smc.stages[::-1]
    # The first stage is as long as the large prior sample allows, which is too long for a rung.
    stages.append(replace(stages[-1], beta=stages[-1].beta * LOWEST_RUNG_RATIO))
    betas = np.array([stage.beta for stage in stages])
    densities = [adapter.build_tempered_proposal(stage) for stage in stages]
    densities[0] = pilot.reference
    rungs = [(stage.particles, np.zeros(len(stage.particles))) for stage in stages]
    variance = len(betas) + 1 / exploration.allowed_fraction - 1
    budget = _SamplingBudget(len(betas) * variance / adapter.tol**2, 2, 0)
    prior = build_standard_normal(pilot.reference.dim)
    return _build_config(adapter, prior, betas, densities, rungs, budget)


def _build_ladder(log_weights: Array) -> Array:
    betas = [0.0]
    while (beta := betas[-1]) < 0.999 and len(betas) < MAX_RUNG_COUNT:
        increment = find_beta_increment(
            log_weights, 1 - beta, LADDER_ESS_FRACTION, beta * log_weights
        )
        betas.append(beta + increment)
    return np.array([1.0, *(betas[-2:0:-1] or SHORT_LADDER[1:])])


def _build_config(
    adapter: ReferenceAdapter,
    reference: Density,
    betas: Array,
    densities: list[Density] | None,
    rungs: list[tuple[Particles, Array]],
    budget: _SamplingBudget,
) -> TemperingConfig:
    remaining = adapter.exploration.target.budget.remaining
    min_pairs = max(2, reference.dim)
    # The shortest run must fit in the budget, if need be on two rungs and with no extra moves.
    if remaining // (ENSEMBLE_COUNT * len(betas) * 2 * min_pairs) < 16 * MIN_STEP_COUNT:
        betas, rungs, budget = betas[:2], rungs[:2], _SamplingBudget(0, 1, 0)
        densities = densities and densities[:2]
    rung_count, local_moves = ENSEMBLE_COUNT * len(betas), budget.local_move_count
    min_rounds = budget.min_round_count
    is_autocorrelated = bool(local_moves) or densities is not None
    steps = 2 * STEP_COUNT if is_autocorrelated else STEP_COUNT
    posterior_draws = min(POSTERIOR_DRAW_COUNT, POSTERIOR_DRAWS_TIMES_TOL / adapter.tol)
    draws = max(budget.draw_count, posterior_draws, adapter.min_run_size)
    pair_moves = min(draws, 0.5 * remaining / (1 + local_moves)) / (2 * rung_count * steps)
    pairs = max(min_pairs, min(MAX_WALKER_COUNT // 2, math.ceil(pair_moves / min_rounds)))
    rounds = max(round(pair_moves / pairs), min(min_rounds, math.ceil(2 * pair_moves / pairs)))
    block = 1 if local_moves else max(1, ROUNDS_PER_PTEMCEE_STEP // rounds)
    affordable_steps = remaining // (2 * pairs * rung_count * (2 * rounds + 1 + local_moves))
    burn_in = steps // 4 if local_moves else 10 if is_autocorrelated else 0
    burn_in = min(burn_in, max(0, affordable_steps - MIN_STEP_COUNT) // 4)
    start = _draw_start_points(adapter.rng, rungs, 2 * pairs)
    return TemperingConfig(
        reference, betas, densities, start, steps, rounds, block, local_moves, burn_in
    )


def _draw_start_points(
    rng: np.random.Generator, rungs: list[tuple[Particles, Array]], walker_count: int
) -> Particles:
    """Each ensemble resamples its own quarter of a rung's weighted points."""
    points, log_l = [], []
    for ensemble in range(ENSEMBLE_COUNT):
        for pool, log_weights in rungs:
            weights = normalize_log_weights(log_weights[ensemble::ENSEMBLE_COUNT])
            chosen = rng.permutation(resample_indices(rng, weights, walker_count))
            particles = pool[chosen * ENSEMBLE_COUNT + ensemble]
            points.append(particles.points)
            log_l.append(particles.log_l)
    shape = (ENSEMBLE_COUNT, len(rungs), walker_count)
    return Particles(np.reshape(points, (*shape, -1)), np.reshape(log_l, shape))
