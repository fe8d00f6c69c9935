"""Fit the reference density q, from which the tempering starts, and improve it on request."""

from dataclasses import replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference import convergence
from bayesfactor.inference.densities.selection import (
    FittedDensity,
    fit_density,
    fit_tail_components,
)
from bayesfactor.inference.densities.student_t_mixture import (
    Mixture,
    combine_mixtures,
)
from bayesfactor.inference.densities.transformed import Density
from bayesfactor.inference.exploration.defensive_components import DefensiveComponents
from bayesfactor.inference.exploration.domain_selection import fold_modes
from bayesfactor.inference.exploration.explore import Exploration
from bayesfactor.inference.exploration.pilot import Pilot, draw_pilot
from bayesfactor.inference.exploration.smc import Stage, limit_particle_count, rejuvenate_particles
from bayesfactor.inference.exploration.start_points import find_multimodal
from bayesfactor.inference.importance_weights import (
    compute_ess,
    estimate_tail_mass,
    normalize_log_weights,
    resample_indices,
)
from bayesfactor.inference.particles import Particles, concatenate_particles, merge_duplicates


class ReferenceAdapter:
    def __init__(self, exploration: Exploration, rng: np.random.Generator, tol: float) -> None:
        self.exploration, self.rng, self.tol = exploration, rng, tol
        self._target, self._config = target, config = exploration.target, exploration.config
        stages = exploration.smc.stages
        self._fit, self.particles = stages[-1].fit, stages[-1].particles
        self._log_z = exploration.smc.log_z
        self._components = DefensiveComponents.from_stages(stages, config)
        size = config.min_pilot_size * np.sqrt(target.dim) * min(1, config.full_pilot_tol / tol)
        self.sample_size = limit_particle_count(target, max(len(self.particles), int(size)))
        # Laplace approximations of all modes that matter, once any had to be added to the fit.
        self._modes: Mixture | None = None
        self._adopted_levels: set[float] = set()
        self._weight_variance, self._is_non_gaussian = 0.0, False
        self._min_run_size = 0
        self._tail_problem: str | None = None
        # Weighted posterior draws from the latest pilots. Each one's weights add up to its ESS.
        self._training_samples = list(exploration.training_samples)
        self._adopt_modes(config.min_mode_mass)

    @property
    def min_weight_variance(self) -> float:
        """What the defensive components alone add to the variance of the weights."""
        return self._config.defensive_variance_ratio * self._compute_defensive_weight(0.0)

    @property
    def min_run_size(self) -> int:
        return max(self._config.min_run_factor * self._count_shape_draws(), self._min_run_size)

    @property
    def problems(self) -> list[str]:
        messages = [*self.exploration.problems, self._tail_problem]
        return list(dict.fromkeys(filter(None, messages)))

    def refine_reference(self) -> Pilot:
        """Refit for as long as that saves more evaluations than it costs."""
        config, failed_refit_count = self._config, 0
        best = pilot = self._draw_pilot()
        for _ in range(config.max_refit_count):
            if failed_refit_count == config.max_failed_refit_count or not self._should_refit(pilot):
                break
            self._refit_to_pilot(pilot)
            pilot = self._draw_pilot()
            # A significant increase in ln Z means that the previous reference missed mass.
            log_z_error = np.sqrt(best.log_z_variance + pilot.log_z_variance)
            is_preferred = pilot.log_z - best.log_z > config.log_z_significance * log_z_error
            # Two unreliable variances can't be ranked, and the later fit had more training data.
            is_preferred |= (
                min(best.weight_variance, pilot.weight_variance) > config.max_weight_variance
            )
            is_reduced = pilot.weight_variance * config.variance_margin < best.weight_variance
            failed_refit_count = 0 if is_preferred or is_reduced else failed_refit_count + 1
            if (
                is_preferred
                or pilot.weight_variance < config.variance_margin * best.weight_variance
            ):
                best = pilot
        search = self.exploration.search
        finest = np.sqrt(config.tail_pilot_factor / config.max_pilot_size)
        if search.has_pole:
            return self._extend_tail_coverage(best, finest)
        if self._is_non_gaussian:
            return self._extend_tail_coverage(
                best, np.clip(self.tol, finest, config.max_tail_resolution)
            )
        if search.is_multimodal and self._target.dim > 1:
            return self._extend_tail_coverage(best, config.max_tail_resolution)
        return best

    def build_tempered_proposal(self, stage: Stage) -> Density:
        """Return the stage's fit, with the modes that it may lack widened to its β."""
        others = []
        if modes := self._modes:
            variances = np.linalg.norm(modes.factors, 2, axis=(1, 2)) ** 2
            widening = 1 / np.sqrt(stage.beta + (1 - stage.beta) * variances)
            widened = replace(modes, factors=modes.factors * widening[:, None, None])
            others = [(self._config.tempered_mode_weight, widened)]
        return stage.fit.add_defensive_components(self._config.proposal_tail_weight, others)

    def adopt_new_modes(self, points: Array) -> bool:
        """Optimise from points of large weight. Return whether that found a mode that matters."""
        self.exploration.optimize_points(points)
        return self._adopt_modes(self._config.restart_mass * self.tol)

    def refit_to_chain(self, chain: Particles) -> None:
        self.particles = chain[self.rng.integers(len(chain), size=self.sample_size)]
        self._refit_to_sample(*merge_duplicates(chain.points, np.ones(len(chain))))

    def _should_refit(self, pilot: Pilot) -> bool:
        config = self._config
        cost = config.refit_cost * self.sample_size
        excess = (1 - config.pilot_fraction) * pilot.weight_variance
        excess -= config.achievable_variance_ratio * self.min_weight_variance
        is_worthwhile = excess / self.tol**2 > cost
        is_poor = pilot.weight_variance > config.refit_weight_variance
        return (is_worthwhile or is_poor) and self._target.budget.can_explore(cost)

    def _extend_tail_coverage(self, pilot: Pilot, resolution: float) -> Pilot:
        """A fit to the bulk stops short of a funnel's neck or a ridge's end, so add components."""
        config, tails = self._config, self._components.tails
        search_part = min(
            config.tail_search_fraction * self.exploration.search.draw_count, config.max_pilot_size
        )
        count = round(max(self.sample_size, config.tail_pilot_factor / resolution**2, search_part))
        negligible_mass = config.negligible_tail * resolution
        passed_check_count, self._tail_problem, previous = 0, None, None
        # Once a tail has been seen, one pilot without it could be chance.
        while passed_check_count < 1 + bool(tails) and self._target.budget.can_explore(count):
            pilot = self._draw_pilot(count)
            if pilot.log_z == -np.inf or estimate_tail_mass(pilot.log_weights) < negligible_mass:
                passed_check_count, previous = passed_check_count + 1, None
            elif (
                previous
                and self._components.minor_modes
                and pilot.measure_new_mass(previous) < negligible_mass
            ):
                # The large weights come from countless light modes, which only sampling covers.
                self._min_run_size = count
                return pilot
            elif len(tails) < config.max_tail_fit_count:
                start = combine_mixtures((1, part) for part in [self._fit.plain, *tails[-1:]])
                tails.append(fit_tail_components(pilot.particles.points, pilot.log_weights, start))
                passed_check_count, previous = 0, pilot.reference
            else:
                self._tail_problem = convergence.UNBOUNDED_TAIL_MESSAGE
                return pilot
        if tails and not passed_check_count:
            self._tail_problem = convergence.EXPLORATION_BUDGET_MESSAGE
        return pilot

    def _adopt_modes(self, min_new_mass: float) -> bool:
        """Add the known modes that the fit lacks, if they hold at least `min_new_mass` of Z."""
        config, search, domain = self._config, self.exploration.search, self.exploration.domain
        log_floor = search.modes.log_masses.max(initial=self._log_z) + np.log(config.min_mode_mass)
        modes = search.modes[search.modes.log_masses > log_floor]
        levels = modes.maxima.log_densities.tolist()
        is_new = np.array([level not in self._adopted_levels for level in levels], dtype=bool)
        self._adopted_levels.update(levels)
        if not is_new.any():
            return False
        pieces, log_masses, indices = fold_modes(modes, domain)
        log_peaks = log_masses - pieces.log_volumes - pieces.dim / 2 * np.log(2 * np.pi)
        log_excess = log_peaks - self._log_z - self._fit.compute_log_density(pieces.means)
        is_missed = is_new[indices] & (log_excess > config.missed_log_ratio)
        log_z = float(np.logaddexp.reduce(log_masses[is_missed], initial=self._log_z))
        old_mass = np.exp(self._log_z - log_z)
        if 1 - old_mass < min_new_mass:
            return False

        masses = np.exp(log_masses - log_z)
        self._modes = pieces.select_components(slice(None), masses**config.mass_exponent)
        is_light = masses <= config.min_refitted_mass
        if is_light.any():
            # A coordinate that keeps a value of the dominant mode, in any block, is not free.
            multimodal = find_multimodal(search.maxima_counts)
            widths = np.linalg.norm(pieces.factors, axis=2)[:, :, None]
            distances = np.abs(pieces.means[:, :, None] - pieces.means[masses.argmax(), multimodal])
            is_free = multimodal & (distances > config.distinct_widths * widths).all(axis=2)
            minor = pieces.select_components(is_light, masses[is_light])
            self._components.set_minor_modes(minor, masses[is_light].sum(), is_free[is_light])
        if (is_major := is_missed & ~is_light).any():
            major = pieces.select_components(is_major, masses[is_major])
            weight = min(config.max_adopted_weight, masses[is_major].sum())
            plain = combine_mixtures([(1 - weight, self._fit.plain), (weight, major)])
            keeps_map = weight < config.max_weight_beside_map
            self._fit = FittedDensity(plain, self._fit.transformed if keeps_map else None)
            self._training_samples = []
            count = len(self.particles)
            weights = np.append(np.full(count, old_mass / count), masses[is_major])
            centres = Particles(domain.fold_points(modes.maxima.points)[0], modes.log_l)
            pool = concatenate_particles([self.particles, centres[indices[is_major]]])
            self.particles = pool[resample_indices(self.rng, weights, count)]
        self._log_z = log_z
        return True

    def _count_shape_draws(self) -> int:
        """Return enough draws to show the shape of every fitted component."""
        mixture = self._fit.transformed.mixture if self._fit.transformed else self._fit.plain
        return self._config.draws_per_component * len(mixture) * (mixture.dim + 3)

    def _compute_defensive_weight(self, weight_variance: float) -> float:
        """A poor fit loses little by a larger weight, and a long run needs only a small one."""
        config = self._config
        minimum = config.one_dim_defensive_weight
        if self._target.dim > 1:
            minimum = float(
                np.clip(config.defensive_weight_per_tol * self.tol, *config.min_defensive_weights)
            )
        weight = config.defensive_weight_per_variance * weight_variance
        return min(max(weight, minimum), config.max_defensive_weight)

    def _draw_pilot(self, min_count: int = 0) -> Pilot:
        config, budget, variance = self._config, self._target.budget, self._weight_variance
        reference = self._components.build_reference(
            self._fit, self._compute_defensive_weight(variance), self.exploration.domain
        )
        useful_count = max(
            config.pilot_fraction * variance / self.tol**2,
            self._count_shape_draws() * (1 + variance),
        )
        count = max(self.sample_size, min_count, min(int(useful_count), config.max_pilot_size))
        if not budget.can_explore(count):
            count = min(count, budget.remaining // 8)
        pilot = draw_pilot(self._target, self.rng, reference, count)
        self._weight_variance = pilot.weight_variance
        is_poor = pilot.weight_variance > config.refit_weight_variance
        is_curved = bool(self._fit.transformed) or len(self._fit.plain) > config.max_simple_count
        # One dimension has no ridges or necks, so there a refit that succeeds settles the matter.
        self._is_non_gaussian = is_poor or (
            self._target.dim > 1 and (is_curved or self._is_non_gaussian)
        )
        return pilot

    def _refit_to_pilot(self, pilot: Pilot) -> None:
        points, weights = pilot.particles.points, np.zeros(len(pilot.log_weights))
        size = self.sample_size
        if pilot.log_z > -np.inf:
            self._log_z = pilot.log_z
            # Truncated (Ionides 2008), or one draw could pull a whole component onto itself.
            weights = np.minimum(normalize_log_weights(pilot.log_weights), len(weights) ** -0.5)
            weights *= compute_ess(weights) / weights.sum()
        if weights.sum() < size / 2:
            # The ESS is too small for a fit, so Markov chains supply more points.
            pool = concatenate_particles([pilot.particles, self.particles])
            chain_weights = np.full(len(self.particles), size / 2 / len(self.particles))
            start = pool[resample_indices(self.rng, np.append(weights, chain_weights), size)]
            stage = Stage(1.0, start, self._fit.plain, self._fit)
            self.particles, *_ = rejuvenate_particles(self._target, self.rng, stage, self._config)
            points, weights = merge_duplicates(
                np.concatenate([points, self.particles.points]),
                np.append(weights, np.full(size, 0.5)),
            )
        self._refit_to_sample(points, weights)

    def _refit_to_sample(self, points: Array, weights: Array) -> None:
        latest = (points, weights * weights.sum() / (weights @ weights))
        self._training_samples = [*self._training_samples[-2:], latest]
        points, weights = map(np.concatenate, zip(*self._training_samples, strict=True))
        # Most draws have small weights. A random subset, with raised weights, represents them.
        floor = weights.sum() / min(self._config.max_training_size, 2 * compute_ess(weights))
        kept = self.rng.random(len(weights)) * floor < weights
        points, weights = points[kept], np.maximum(weights[kept], floor)
        is_poor = self._weight_variance > self._config.transport_weight_variance
        try_transport_map = bool(self._fit.transformed) or is_poor
        self._fit = fit_density(points, weights, [self._fit.plain], try_transport_map)
