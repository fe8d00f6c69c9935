"""The evidence: explore, fit a reference, temper, integrate, and repeat until the checks pass."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bayesfactor.inference import convergence
from bayesfactor.inference.estimators import estimate_log_z
from bayesfactor.inference.exploration.adaptation import ReferenceAdapter
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.explore import Exploration, explore_posterior
from bayesfactor.inference.exploration.results import build_posterior, build_result
from bayesfactor.inference.importance_weights import (
    estimate_pareto_shape,
    extrapolate_tail_mass,
    normalize_log_weights,
)
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.result import Ladder, SamplerResult
from bayesfactor.inference.target import Target
from bayesfactor.inference.tempering.config import (
    MIN_STEP_COUNT,
    configure_prior_path,
    configure_reference_path,
)
from bayesfactor.inference.tempering.policy import Action, RunState, choose_next_action
from bayesfactor.inference.tempering.sampler import TemperedSampler

PATHS = {"reference": configure_reference_path, "prior": configure_prior_path}
DEFAULT_MAX_EVALS = 30_000_000
MAX_RESTART_COUNT = 5
# A run of more evaluations than this is checked after a quarter, in case it needs a refit.
EARLY_CHECK_EVALS = 100_000
MAX_STEP_COUNT = 4000
MAX_STORED_STEP_COUNT = 256
OUTLIER_COUNT = 4

# Receives the total number of evaluations that the run expects to need.
ProgressCallback = Callable[[int], None]


def sample_evidence(
    target: Target,
    rng: np.random.Generator,
    tol: float,
    path: str,
    report_progress: ProgressCallback,
    config: ExplorationConfig | None = None,
) -> SamplerResult:
    exploration = explore_posterior(target, rng, config or ExplorationConfig())
    return integrate_evidence(exploration, rng, tol, path, report_progress)


def integrate_evidence(
    exploration: Exploration,
    rng: np.random.Generator,
    tol: float,
    path: str,
    report_progress: ProgressCallback,
) -> SamplerResult:
    adapter = ReferenceAdapter(exploration, rng, tol)
    for restart in range(MAX_RESTART_COUNT + 1):
        # Samples under an earlier reference are discarded.
        sampler = TemperedSampler(exploration.target, rng, PATHS[path](adapter))
        may_refit = path == "reference" and restart < MAX_RESTART_COUNT
        if result := _run_sampler(sampler, adapter, path, may_refit, report_progress):
            return result
    raise AssertionError("the last attempt may not refit, so it returns a result")


def _run_sampler(
    sampler: TemperedSampler,
    adapter: ReferenceAdapter,
    path: str,
    may_refit: bool,
    report_progress: ProgressCallback,
) -> SamplerResult | None:
    """Carry out each next action. Return None if the reference has changed."""
    budget, config, exploration = sampler.target.budget, sampler.config, adapter.exploration
    planned_evals = config.step_count * config.evals_per_step
    done, target_step_count, doubling_count = 0, config.step_count, 0
    while True:
        report_progress(budget.n_evals + (target_step_count - done) * config.evals_per_step)
        is_early = not done and planned_evals > EARLY_CHECK_EVALS
        step_count = target_step_count // 4 if is_early else target_step_count - done
        step_count = min(step_count, _count_remaining_steps(sampler, done))
        sampler.advance_chains(step_count)
        done += step_count
        ladder, max_weight = _estimate_evidence(
            sampler, path, exploration.domain.log_labelling_count
        )
        state = RunState(
            tol=adapter.tol,
            log_z_err=ladder.estimates.log_z_err,
            max_normalized_weight=max_weight,
            step_count=done,
            planned_step_count=config.step_count,
            affordable_step_count=_count_remaining_steps(sampler, done),
            doubling_count=doubling_count,
            may_refit=may_refit and budget.leaves_reserve(8 * adapter.sample_size + planned_evals),
        )
        while (action := choose_next_action(state)) not in (Action.EXTEND, Action.DOUBLE):
            if action is Action.OPTIMIZE_OUTLIERS:
                if adapter.adopt_new_modes(sampler.get_outliers(OUTLIER_COUNT)):
                    return None
                remaining = _count_remaining_steps(sampler, done)
                state = replace(state, has_optimized_outliers=True, affordable_step_count=remaining)
            elif action is Action.REFIT:
                adapter.refit_to_chain(sampler.get_cold_chain())
                return None
            elif action is Action.CHECK:
                posterior, draws = build_posterior(
                    exploration, _thin_cold_chain(sampler), sampler.rng
                )
                problems = convergence.check_precision(state.log_z_err, state.tol, budget.n_evals)
                problems += convergence.check_mixing(posterior)
                problems += convergence.check_ladder(ladder, max_weight, state.tol)
                state = replace(state, passes_checks=not problems)
            else:
                return build_result(
                    exploration, posterior, draws, ladder, adapter.problems + problems
                )
        doubling_count += action is Action.DOUBLE
        target_step_count = 2 * done if action is Action.DOUBLE else state.extended_step_count


def _count_remaining_steps(sampler: TemperedSampler, done: int) -> int:
    budget, count_steps = sampler.target.budget, sampler.config.count_affordable_steps
    budget.raise_limit_until(lambda: count_steps(budget.remaining) > 0)
    affordable = count_steps(budget.remaining)
    return max(min(affordable, MAX_STEP_COUNT - done), MIN_STEP_COUNT - done)


def _thin_cold_chain(sampler: TemperedSampler) -> Particles:
    """Return the draws to store, shaped (ensemble, step, walker)."""
    history = sampler.history
    stored = slice(None, None, math.ceil(len(history) / MAX_STORED_STEP_COUNT))
    return Particles(
        history.cold_points[stored].swapaxes(0, 1), history.cold_log_l[stored].swapaxes(0, 1)
    )


def _estimate_evidence(
    sampler: TemperedSampler, path: str, log_labelling_count: float
) -> tuple[Ladder, float]:
    """Return the estimates so far, and the fraction of the first rung's Z in its heaviest draw."""
    history = sampler.history
    betas = np.array([0, *sampler.config.betas[::-1]])
    rungs = [history.drawn_log_weights, *np.moveaxis(history.rung_log_weights, 2, 0)[::-1]]

    # The reference must cover the posterior, but the prior only the first rung.
    log_weights = history.drawn_log_weights.ravel() * (1 if path == "reference" else betas[1])
    pareto_shape, max_weight = np.inf, 1.0
    if log_weights.max() > -np.inf:
        pareto_shape = estimate_pareto_shape(log_weights)
        max_weight = float(normalize_log_weights(log_weights).max())
    relative_weight = max_weight * len(log_weights) if path == "reference" else None
    # A sample's variance says nothing of the weights that are too rare to be in it.
    tail_mass = extrapolate_tail_mass(max_weight, pareto_shape)
    estimates = estimate_log_z(betas, rungs, relative_weight).add_error(tail_mass)

    stride = math.ceil(len(history) / MAX_STORED_STEP_COUNT)
    walker_count = history.rung_log_weights.shape[-1]
    stored = np.array([rung[::stride, :, :walker_count] for rung in rungs]) - estimates.log_z
    ladder = Ladder(
        path=path,
        betas=betas,
        ell=stored.astype(np.float32),
        ell_offset=estimates.log_z,
        thinning=np.array([stride * rung.shape[-1] // walker_count for rung in rungs]),
        swap_rates=sampler.swap_rates[::-1],
        pareto_shape=pareto_shape,
        estimates=estimates.shift_log_z(log_labelling_count),
    )
    return ladder, max_weight
