"""Turn draws from the fundamental domain into the posterior, its modes and the final checks."""

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference import convergence, numerical_checks
from bayesfactor.inference.exploration.explore import Exploration
from bayesfactor.inference.exploration.mode_search import ModeSearch
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.posterior import Posterior
from bayesfactor.inference.result import Ladder, Mode, SamplerResult, SearchSummary

MAX_LISTED_MODE_COUNT = 64
MAX_ASSIGNED_DRAW_COUNT = 20_000
# Draws are assigned to modes by Student-t densities, since real modes have heavier tails than
# their Laplace approximations.
ASSIGNMENT_DOF = 4.0
# A region that n draws hit with 95% probability covers −ln(0.05)/n of their range.
DETECTION_HIT_COUNT = 3.0


def build_posterior(
    exploration: Exploration, chains: Particles, rng: np.random.Generator
) -> tuple[Posterior, Particles]:
    """Return the posterior and its flat draws in u. `chains` are (ensemble, step, walker)."""
    domain, transform = exploration.domain, exploration.target.prior_transform
    u = domain.unfold_points(rng, chains.points.reshape(-1, exploration.target.dim))
    parameters = np.ascontiguousarray(transform.to_parameters(u).T).reshape(-1, *chains.log_l.shape)
    periods = {
        transform.names[index]: transform.find_range(index) for index in domain.symmetries.periodic
    }
    names = np.array(transform.names, dtype=object)
    exchangeable = [names[ordering.blocks].tolist() for ordering in domain.orderings]
    posterior = Posterior(transform.names, parameters, chains.log_l, periods, exchangeable)
    return posterior, Particles(u, chains.log_l.ravel())


def build_result(
    exploration: Exploration,
    posterior: Posterior,
    draws: Particles,
    ladder: Ladder | None,
    problems: list[str],
) -> SamplerResult:
    """Add the modes, and the checks that more sampling could not pass. Those are listed first."""
    search, target = exploration.search, exploration.search.space.target
    names, bounds = target.prior_transform.names, target.prior_transform.representable_bounds
    causes = convergence.check_prior_range(names, draws.points, bounds)
    returned = exploration.prior_sample.particles.log_l
    causes += convergence.check_rounding(
        numerical_checks.measure_rounding_step(returned, draws.log_l)
    )
    steps = numerical_checks.measure_parameter_steps(target, draws.points, draws.log_l)
    causes += convergence.check_resolution(names, steps)
    return SamplerResult(
        posterior,
        ladder,
        target.budget.n_evals,
        tuple(causes + problems),
        exploration.annealing,
        modes=_list_modes(exploration, draws.points),
        search=_summarize_search(search, exploration.domain.log_labelling_count),
    )


def _list_modes(exploration: Exploration, u: Array) -> tuple[Mode, ...]:
    """Return the modes that hold any of the draws `u`, in descending order of mass."""
    modes, symmetries = exploration.search.modes, exploration.search.space.symmetries
    modes = modes[np.argsort(-modes.log_masses)[:MAX_LISTED_MODE_COUNT]]
    counts = np.ones(len(modes), dtype=int)
    if len(modes) > 1:
        u = u[:: len(u) // MAX_ASSIGNED_DRAW_COUNT + 1]
        points = symmetries.canonicalize_points(symmetries.map_to_search(u))
        distances = [
            modes[index : index + 1].compute_squared_distances(points)
            for index in range(len(modes))
        ]
        drops = (
            (ASSIGNMENT_DOF + u.shape[1]) / 2 * np.log1p(np.concatenate(distances) / ASSIGNMENT_DOF)
        )
        assigned = (modes.maxima.log_densities[:, None] - drops).argmax(axis=0)
        counts = np.bincount(assigned, minlength=len(modes))
    centres = symmetries.map_to_prior(modes.maxima.points)
    for ordering in exploration.domain.orderings:
        ordering.sort_blocks(centres)
    transform = exploration.target.prior_transform
    locations = transform.to_parameters(centres).tolist() if len(modes) else []
    return tuple(
        Mode(
            dict(zip(transform.names, locations[index], strict=True)),
            float(counts[index] / counts.sum()),
            float(modes.log_l[index]),
        )
        for index in np.argsort(-counts, kind="stable")
        if counts[index]
    )


def _summarize_search(search: ModeSearch, log_labelling_count: float) -> SearchSummary:
    counts = zip(
        search.space.target.prior_transform.names, search.redraw_counts.tolist(), strict=True
    )
    return SearchSummary(
        min_basin=min(1.0, DETECTION_HIT_COUNT / float(search.prior_draw_count)),
        min_basin_by_parameter={
            name: DETECTION_HIT_COUNT / count
            for name, count in counts
            if count > DETECTION_HIT_COUNT
        },
        labelling_count=round(float(np.exp(log_labelling_count))),
    )
