"""Explore the posterior: detect its symmetries, search for its modes and measure their shapes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference import convergence
from bayesfactor.inference.exploration import symmetry_detection
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.domain_selection import choose_sort_key, select_domain
from bayesfactor.inference.exploration.line_scans import is_line_unimodal
from bayesfactor.inference.exploration.mode_search import ModeSearch
from bayesfactor.inference.exploration.mode_set import ModeSet
from bayesfactor.inference.exploration.prior_sample import PriorSample, sample_prior
from bayesfactor.inference.exploration.search_space import SearchSpace
from bayesfactor.inference.exploration.smc import SmcResult, run_tempered_smc
from bayesfactor.inference.exploration.stopping_rule import (
    Overlap,
    measure_overlap,
)
from bayesfactor.inference.fundamental_domain import FundamentalDomain
from bayesfactor.inference.numerical_checks import measure_likelihood_noise
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.symmetry import Symmetries
from bayesfactor.inference.target import Target

# The best prior draws at which a symmetry is tested, besides the first maxima.
SYMMETRY_TEST_COUNT = 4


@dataclass(frozen=True, eq=False)
class Exploration:
    # In the coordinates of `domain`, as are the particles of `smc`.
    target: Target
    domain: FundamentalDomain
    prior_sample: PriorSample
    smc: SmcResult
    search: ModeSearch
    config: ExplorationConfig
    problems: tuple[str, ...] = ()
    # Posterior draws from elsewhere, with weights that add up to their ESS, for the refits.
    training_samples: tuple[tuple[Array, Array], ...] = ()

    @cached_property
    def annealing(self) -> Array:
        """β and ⟨ln L⟩ for the prior and for each stage, shaped (stage, 2)."""
        stages = [(stage.beta, stage.particles.log_l.mean()) for stage in self.smc.stages]
        return np.array([(0.0, self.prior_sample.particles.log_l.mean()), *stages])

    @property
    def allowed_fraction(self) -> float:
        return _get_allowed_fraction(self.prior_sample, self.domain)

    def optimize_points(self, points: Array) -> None:
        """Add the modes that points of the domain lead to. No search is credited with them."""
        self.search.optimize_points(self.domain.map_to_prior(points), False)


def explore_posterior(
    target: Target, rng: np.random.Generator, config: ExplorationConfig
) -> Exploration:
    prior_sample = sample_prior(target, rng, config)
    symmetries = _detect_symmetries(target, rng, prior_sample, config)
    exploration = _search_modes(SearchSpace(target, symmetries), rng, prior_sample, config)
    if exploration.search.is_symmetry_broken:
        space = SearchSpace(target, Symmetries(symmetries.periodic))
        exploration = _search_modes(space, rng, prior_sample, config)
    return exploration


def _search_modes(
    space: SearchSpace,
    rng: np.random.Generator,
    prior_sample: PriorSample,
    config: ExplorationConfig,
) -> Exploration:
    """Search in growing rounds until the stopping rule is met or a limit is reached."""
    search = _start_search(space, rng, prior_sample, config)
    best_point = search.space.symmetries.map_to_prior(search.modes.maxima.points[:1])
    problems = convergence.check_noise(measure_likelihood_noise(space.target, best_point))
    # Forbidden draws are not in the prior sample, which would hide the gaps between modes.
    is_scanned = space.target.dim == 1 and prior_sample.allowed_fraction == 1
    if is_scanned and is_line_unimodal(search.modes, rng, prior_sample.particles, config):
        search.draw_count += prior_sample.draw_count
    elif len(search.modes):
        search.run_round(_count_round_draws(search, config), prior_sample.particles)
    exploration, domain_log_mass = None, -np.inf
    budget, resolved_evals = space.target.budget, 0
    while True:
        must_stop = search.is_out_of_budget or bool(problems) or not len(search.modes)
        must_stop |= search.is_symmetry_broken
        resolution = search.measure_resolution()
        # The line scans' requirement is known in advance, so it is either met or refused at once.
        if shortfall := resolution.compute_shortfall(config):
            must_stop |= not budget.can_explore(int(shortfall * search.draw_count))
            resolved_evals = budget.n_evals
        must_stop |= (
            budget.n_evals - resolved_evals >= config.max_search_evals * config.search_effort
        )
        min_count = search.count_required_draws()
        if must_stop or (resolution.is_sufficient(config) and search.draw_count >= min_count):
            log_mass = search.modes.log_masses.max(initial=-np.inf)
            # The domain was chosen for the dominant mode, so a new one may need another.
            if exploration is None or (space.symmetries and log_mass > domain_log_mass + 1):
                exploration, domain_log_mass = _run_smc(search, rng, prior_sample, config), log_mass
                continue
            overlap = _measure_overlap(exploration)
            if must_stop or overlap.is_sufficient(config):
                if not config.later_efforts:
                    break
                config = search.raise_effort()
                continue
        search.run_round(_count_round_draws(search, config))

    if search.is_out_of_budget or not exploration.smc.is_complete:
        problems.append(convergence.EXPLORATION_BUDGET_MESSAGE)
    elif not problems:
        problems += convergence.check_search(resolution, overlap, search.draw_count, config)
    return replace(exploration, problems=tuple(problems))


def _count_round_draws(search: ModeSearch, config: ExplorationConfig) -> int:
    """Rounds grow, so that later ones are few and draw from the better modes of earlier ones."""
    needed_growth = search.measure_resolution().compute_shortfall(config) or config.round_growth
    growth = min(needed_growth, config.round_growth) * search.draw_count
    shortfall = min(search.count_required_draws() - search.draw_count, 4 * search.draw_count)
    count = max(config.min_round_size * min(1, config.search_effort), growth, shortfall)
    count = min(count, config.max_round_size, search.space.target.budget.max_evals // 16)
    return max(int(count), 16 * config.search_count)


def _detect_symmetries(
    target: Target, rng: np.random.Generator, prior_sample: PriorSample, config: ExplorationConfig
) -> Symmetries:
    """Test at the best prior draws, and test exchanges at random ones too."""
    particles, periodic = prior_sample.particles, set(config.periodic)
    best = np.argsort(-particles.log_posterior)[:SYMMETRY_TEST_COUNT]
    tested = particles[np.append(best, rng.integers(len(particles), size=4 * len(best)))]
    exchangeable: tuple[Array, ...] = ()
    if target.budget.can_explore(symmetry_detection.count_evaluations(target.dim, len(tested))):
        periodic.update(symmetry_detection.find_periodic_parameters(target, particles.points[best]))
        exchangeable = symmetry_detection.find_exchangeable_blocks(
            target, tested.points, tested.log_l
        )
    return Symmetries(np.array(sorted(periodic), dtype=int), exchangeable)


def _start_search(
    space: SearchSpace,
    rng: np.random.Generator,
    prior_sample: PriorSample,
    config: ExplorationConfig,
) -> ModeSearch:
    """Let each search optimise from its best prior draws, and choose the blocks' sort keys."""
    particles, search_count = prior_sample.particles, config.search_count
    order = np.argsort(-particles.log_l)
    starts = np.concatenate(
        [
            order[order % search_count == i][: config.initial_start_count]
            for i in range(search_count)
        ]
    )
    search = ModeSearch(space, rng, config)
    search.prior_draw_count = prior_sample.draw_count
    owners = np.eye(search_count, dtype=bool)[starts % search_count]
    search.optimize_points(particles.points[starts], owners, particles.log_l[starts])
    if config.initial_points is not None:
        search.optimize_points(config.initial_points, True)
    if space.symmetries.exchangeable and len(modes := search.modes):
        keyed = tuple(choose_sort_key(modes, blocks) for blocks in space.symmetries.exchangeable)
        search.space = space = SearchSpace(
            space.target, Symmetries(space.symmetries.periodic, keyed)
        )
        maxima = space.canonicalize_maxima(modes.maxima)
        search.modes = ModeSet(space, maxima, modes.found_by).merge_duplicates()
    return search


def _run_smc(
    search: ModeSearch,
    rng: np.random.Generator,
    prior_sample: PriorSample,
    config: ExplorationConfig,
) -> Exploration:
    """Run sequential Monte Carlo in the domain that suits the modes, as one more exploration."""
    domain, particles = select_domain(search.modes, config), prior_sample.particles
    target = search.space.target.restrict_to(domain)
    points = domain.fold_points(domain.symmetries.map_to_search(particles.points))[0]
    allowed_fraction = _get_allowed_fraction(prior_sample, domain)
    is_rough = search.maxima_counts.sum(axis=1).max() > config.rough_maxima_count
    smc_config = config
    if is_rough:
        smc_config = replace(config, max_move_count=config.moves_per_fit, curved_particle_count=0)
    smc = run_tempered_smc(
        target, rng, Particles(points, particles.log_l), allowed_fraction, smc_config
    )
    exploration = Exploration(target, domain, prior_sample, smc, search, config)
    mixture = smc.stages[-1].fit.plain
    # A single component on a line with a single maximum shows nothing new.
    if len(mixture) > 1 or search.is_multimodal or target.dim > 1:
        exploration.optimize_points(
            mixture.means[np.argsort(-mixture.weights)[: config.donor_count]]
        )
    return exploration


def _get_allowed_fraction(prior_sample: PriorSample, domain: FundamentalDomain) -> float:
    """Return the fraction of the prior that lies in `domain` and has a finite ln L."""
    return prior_sample.allowed_fraction / float(np.exp(domain.log_labelling_count))


def _measure_overlap(exploration: Exploration) -> Overlap:
    """Modes that sequential Monte Carlo covers need no second find: a ridge has many maxima."""
    modes, smc, config = exploration.search.modes, exploration.smc, exploration.config
    centres = Particles(exploration.domain.fold_points(modes.maxima.points)[0], modes.log_l)
    log_excess = (
        centres.log_posterior - smc.log_z - smc.stages[-1].fit.compute_log_density(centres.points)
    )
    modes = modes[log_excess > config.max_covered_log_ratio]
    log_masses = np.append(modes.log_masses, smc.log_z)
    found_by = np.vstack([modes.found_by, np.ones(config.search_count, dtype=bool)])
    masses = np.exp(log_masses - np.logaddexp.reduce(log_masses))
    return measure_overlap(masses, found_by)
