"""A posterior without its evidence, sampled by emcee (Foreman-Mackey et al. 2013).

Proposals come from the fitted reference q and use no other walker, so each walker is a chain.
"""

from collections.abc import Callable, Iterator

import emcee
import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference import convergence
from bayesfactor.inference.exploration.adaptation import ReferenceAdapter
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.explore import explore_posterior
from bayesfactor.inference.exploration.pilot import Pilot
from bayesfactor.inference.exploration.results import build_posterior, build_result
from bayesfactor.inference.importance_weights import normalize_log_weights, resample_indices
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.prior_transform import compute_log_prior
from bayesfactor.inference.result import SamplerResult
from bayesfactor.inference.target import Target

CHAIN_COUNT = 128
DRAW_COUNT = 250
WARM_UP = 10
# The reference is fitted as closely as for an evidence of this precision.
REFERENCE_TOL = 0.01
MAX_R_HAT = 1.01
# Steps between two draws, in each attempt. Samples of a failed attempt are discarded.
THINNINGS = (1, 3, 9, 27, 81)
# Above this variance of the weights, independent proposals alone leave chains stuck.
LOCAL_MOVE_WEIGHT_VARIANCE = 1.0
# Independent proposals ignore the state, so those of this many steps are evaluated in one call.
STEPS_AHEAD = 26


class _ReferenceMove(emcee.moves.Move):
    """A Metropolis step whose proposals leave q unchanged. Each walker's blob is its ln q.

    emcee's MHMove would call the likelihood once a step, which costs several times as much.
    """

    def __init__(self, propose_state: Callable[[emcee.State], emcee.State]) -> None:
        self._propose_state = propose_state

    def propose(self, model: emcee.model.Model, state: emcee.State) -> tuple[emcee.State, Array]:
        proposal = self._propose_state(state)
        log_acceptance_ratios = (proposal.log_prob - proposal.blobs) - (
            state.log_prob - state.blobs
        )
        accepted = log_acceptance_ratios > -model.random.standard_exponential(
            len(log_acceptance_ratios)
        )
        return self.update(state, proposal, accepted), accepted


def sample_posterior(
    target: Target,
    rng: np.random.Generator,
    draws: int = DRAW_COUNT,
    config: ExplorationConfig | None = None,
) -> SamplerResult:
    exploration = explore_posterior(target, rng, config or ExplorationConfig())
    adapter, target = ReferenceAdapter(exploration, rng, REFERENCE_TOL), exploration.target
    for thinning, next_thinning in zip(THINNINGS, (*THINNINGS[1:], np.inf), strict=True):
        pilot = adapter.refine_reference()
        local = thinning > 1 or pilot.weight_variance > LOCAL_MOVE_WEIGHT_VARIANCE
        points, log_l, log_weights = _run_chains(target, rng, pilot, draws, thinning, local)
        chains = Particles(points[:, :, None], log_l[:, :, None])
        posterior, flat_draws = build_posterior(exploration, chains, rng)
        problems = convergence.check_mixing(posterior, MAX_R_HAT)
        next_cost = CHAIN_COUNT * (WARM_UP + draws) * next_thinning
        if not problems or next_cost > target.budget.remaining:
            break
        # Chains stick where q is too low, which may be an unknown mode.
        slowest = np.argsort(log_weights.max(axis=1))[-4:]
        if not adapter.adopt_new_modes(points[slowest, log_weights[slowest].argmax(axis=1)]):
            adapter.refit_to_chain(Particles(points.reshape(-1, target.dim), log_l.ravel()))
    return build_result(exploration, posterior, flat_draws, None, adapter.problems + problems)


def _run_chains(
    target: Target, rng: np.random.Generator, pilot: Pilot, draws: int, thinning: int, local: bool
) -> tuple[Array, Array, Array]:
    """The points, their ln L and their ℓ, each with the axes (chain, draw) first."""
    reference = pilot.reference
    proposals = _generate_independent_proposals(target, rng, pilot)

    def propose_locally(state: emcee.State) -> emcee.State:
        points = reference.propose_pcn(rng, state.coords, np.exp(rng.uniform(-3, 0, CHAIN_COUNT)))
        return emcee.State(
            points, target.compute_log_posterior(points), reference.compute_log_density(points)
        )

    moves = [
        (_ReferenceMove(lambda _: next(proposals)), 1.0),
        (_ReferenceMove(propose_locally), float(local)),
    ]
    sampler = emcee.EnsembleSampler(
        CHAIN_COUNT, target.dim, target.compute_log_posterior, moves=moves
    )
    chosen = rng.permutation(
        resample_indices(rng, normalize_log_weights(pilot.log_weights), CHAIN_COUNT)
    )
    start = pilot.particles[chosen]
    # Without this, emcee would go on from a copy of NumPy's global state.
    random_state = np.random.RandomState(rng.integers(2**32)).get_state()
    log_q = reference.compute_log_density(start.points)
    step_count = sampler.sample(
        emcee.State(start.points, start.log_posterior, log_q, random_state),
        iterations=WARM_UP + draws,
        thin_by=thinning,
        store=False,
        skip_initial_state_check=True,
    )
    kept = [
        (state.coords.copy(), state.log_prob.copy(), state.blobs.copy()) for state in step_count
    ]
    points, log_posteriors, log_q = (
        np.stack(part, axis=1) for part in zip(*kept[WARM_UP:], strict=True)
    )
    return points, log_posteriors - compute_log_prior(points), log_posteriors - log_q


def _generate_independent_proposals(
    target: Target, rng: np.random.Generator, pilot: Pilot
) -> Iterator[emcee.State]:
    reference = pilot.reference
    while True:
        points = reference.draw_points(rng, STEPS_AHEAD * CHAIN_COUNT)
        log_posteriors, log_q = (
            target.compute_log_posterior(points),
            reference.compute_log_density(points),
        )
        for start in range(0, len(points), CHAIN_COUNT):
            step = slice(start, start + CHAIN_COUNT)
            yield emcee.State(points[step], log_posteriors[step], log_q[step])
