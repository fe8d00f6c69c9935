"""Independent multistart searches that concentrate their draws on the multimodal coordinates."""

import math
from dataclasses import replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.exploration import line_scans, start_points
from bayesfactor.inference.exploration.batched_bfgs import (
    Maxima,
    concatenate_maxima,
    count_laplace_evaluations,
    estimate_diagonal_factors,
    fit_laplace,
    maximize_bfgs,
)
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.mode_set import IMPROVEMENT_TOLERANCE, ModeSet
from bayesfactor.inference.exploration.search_space import SearchSpace
from bayesfactor.inference.exploration.start_points import Candidates
from bayesfactor.inference.exploration.stopping_rule import Resolution, compute_singleton_fraction
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.prior_transform import draw_stratified_prior


class ModeSearch:
    """The searches share likelihood calls, but each derives its candidates from its own modes."""

    def __init__(
        self, space: SearchSpace, rng: np.random.Generator, config: ExplorationConfig
    ) -> None:
        self.space, self._rng, self._config = space, rng, config
        self.modes = ModeSet.create_empty(space, config.search_count)
        # The most local maxima that a line scan has shown, shaped (coordinate, interval).
        self.maxima_counts = np.full(
            (space.target.dim, config.interval_count), 1 / config.interval_count
        )
        self.draw_count = 0
        self.prior_draw_count = 0
        self.redraw_counts = np.zeros(space.target.dim, dtype=int)
        self.is_out_of_budget = False
        # Whether an optimisation has run into a point of infinite density.
        self.has_pole = False
        # Whether a maximum has shown that blocks, equivalent elsewhere, are not exchangeable.
        self.is_symmetry_broken = False
        self._scans: list[Array] = []
        self._scanned_levels: set[float] = set()

    @property
    def is_multimodal(self) -> bool:
        return len(self.modes) > 1 or bool(start_points.find_multimodal(self.maxima_counts).any())

    def count_required_draws(self) -> float:
        """Return the least total of draws, for modes that no line scan shows."""
        config, weights, dim = self._config, self._get_draw_weights(), self.space.target.dim
        if self.is_multimodal:
            count = min(
                config.multimodal_draws_per_squared_dim * dim**2, config.max_multimodal_draw_count
            )
        else:
            count = min(
                config.draws_per_fourth_power_of_dim * dim**4, config.max_unimodal_draw_count
            )
        # Where scans show many maxima, the resolution of those sets the effort.
        count *= weights[-2:].sum() / weights.sum()
        floor = config.min_multimodal_draw_count * self.is_multimodal * (dim > 1)
        return config.search_effort * max(count, floor)

    def measure_resolution(self) -> Resolution:
        multimodal = start_points.find_multimodal(self.maxima_counts)
        ratios = np.where(multimodal, self.redraw_counts / self.maxima_counts.sum(axis=1), np.inf)
        return Resolution(
            float(ratios.min()),
            self.space.target.prior_transform.names[ratios.argmin()],
            compute_singleton_fraction(self.modes, multimodal, self.draw_count, self._config),
        )

    def run_round(self, draw_count: int, prior_sample: Particles | None = None) -> None:
        """Evaluate about `draw_count` candidates, and optimise from the best of each search.

        The points of `prior_sample`, in the coordinates u, are divided among the searches too.
        """
        config, search_count = self._config, self._config.search_count
        self._scan_leading_modes()
        if not self._can_afford(draw_count):
            return
        # Searches that know the same modes draw together, and each takes its own part of the draws.
        teams: dict[bytes, list[int]] = {}
        for index, found in enumerate(self.modes.found_by.T):
            teams.setdefault(found.tobytes(), []).append(index)
        starts, owners = [], []
        for team in teams.values():
            found = self.modes.found_by[:, team[0]]
            modes = self.modes[found] if 0 < found.sum() < len(found) else self.modes
            groups = self._draw_candidates(modes, draw_count * len(team) // search_count)
            if prior_sample:
                groups.append(self._reuse_prior_sample(prior_sample, team))
            for candidates, log_densities in groups:
                selected, parts = start_points.select_starts(
                    modes, candidates, log_densities, len(team), config
                )
                starts.append(selected)
                owners.append(np.take(team, parts))
        self.draw_count += draw_count
        self.optimize_starts(
            concatenate_maxima(starts), np.eye(search_count, dtype=bool)[np.concatenate(owners)]
        )

    def raise_effort(self) -> ExplorationConfig:
        """Adopt the next of `later_efforts`, and make up the prior sample that it calls for."""
        previous, target = self._config, self.space.target
        effort, *later_efforts = previous.later_efforts
        self._config = replace(previous, search_effort=effort, later_efforts=tuple(later_efforts))
        count = math.ceil(previous.prior_draw_count * (effort - previous.search_effort))
        if len(self.modes) and self._can_afford(count):
            points = draw_stratified_prior(self._rng, count, target.dim)
            sample = Particles(points, target.compute_log_likelihood(points))
            self.prior_draw_count += count
            self.run_round(previous.min_round_size, sample[sample.log_l > -np.inf])
        return self._config

    def optimize_points(self, u: Array, found_by: Array | bool, log_l: Array | None = None) -> None:
        """Optimise from (n, d) points in the coordinates u, for the searches `found_by`."""
        if self._can_afford(len(u)):
            symmetries = self.space.symmetries
            points, factors = symmetries.map_to_search(u), np.full((*u.shape, u.shape[1]), np.nan)
            log_l = self.space.target.compute_log_likelihood(u) if log_l is None else log_l
            starts = Maxima(points, log_l + symmetries.compute_log_prior(points), factors)
            self.optimize_starts(
                starts, np.broadcast_to(found_by, (len(u), self._config.search_count))
            )

    def optimize_starts(self, starts: Maxima, found_by: Array) -> None:
        """Optimise, and add the results to `modes`. A covariance factor of NaN is estimated."""
        if not len(starts):
            return
        space, dim = self.space, self.space.target.dim
        pending = self._credit_known(
            ModeSet(space, starts, found_by)[starts.log_densities > -np.inf]
        )
        starts = pending.maxima
        missing = np.isnan(starts.covariance_factors[:, 0, 0])
        if not len(pending) or not self._can_afford(2 * dim * missing.sum()):
            return
        if missing.any():
            starts.covariance_factors[missing] = estimate_diagonal_factors(
                space.compute_log_density, starts.points[missing], starts.log_densities[missing]
            )
        maxima = maximize_bfgs(space.compute_log_density, starts, self._should_stop)
        for remaining_restarts in range(self._config.max_restart_count, -1, -1):
            if space.symmetries.exchangeable and self._can_afford(len(maxima) * dim):
                self.is_symmetry_broken |= not space.verify_exchangeability(maxima)
            pending = self._credit_known(replace(pending, maxima=space.canonicalize_maxima(maxima)))
            if not len(pending):
                return
            pending = pending.merge_duplicates()
            is_negligible = self._find_negligible(pending)
            if is_negligible.any():
                self._store_modes(self.modes.concatenate_modes(pending[is_negligible]).sort_modes())
                if not len(pending := pending[~is_negligible]):
                    return
            if not self._can_afford(len(pending) * (count_laplace_evaluations(dim) + 8)):
                return
            fitted, best = fit_laplace(space.compute_log_density, pending.maxima)
            pending = replace(pending, maxima=fitted)
            is_pole = pending.find_poles()
            highest = self.modes.maxima.log_densities.max(initial=-np.inf)
            self.has_pole |= bool((fitted.log_densities[is_pole] > highest).any())
            pending, best = pending[~is_pole], best[~is_pole]
            # BFGS stalls on ridges and steps, where a restart with measured widths goes on.
            maxima = maximize_bfgs(space.compute_log_density, best, self._should_stop)
            gains = maxima.log_densities - pending.maxima.log_densities
            stalled = (gains > IMPROVEMENT_TOLERANCE) & (remaining_restarts > 0)
            if not stalled.all():
                new = pending[~stalled].merge_duplicates()
                self._store_modes(self.modes.add_modes(new, self._config.min_valley_depth))
            pending, maxima = pending[stalled], maxima[stalled]
            if not len(pending):
                return

    def _get_draw_weights(self) -> Array:
        """Return weights for redraws of each coordinate, the whole prior and any coordinates."""
        config = self._config
        weights = np.sqrt(np.rint(self.maxima_counts.sum(axis=1))) - 1
        return np.append(weights, [config.global_weight, config.any_block_weight])

    def _draw_candidates(self, modes: ModeSet, count: int) -> list[tuple[Candidates, Array]]:
        """Return each kind of candidates with its log densities."""
        config, rng, weights = self._config, self._rng, self._get_draw_weights()
        local_count = int(config.local_fraction * count)
        counts = ((count - local_count) * weights / weights.sum()).astype(int)
        *redraw_counts, global_count, block_count = counts.tolist()
        self.prior_draw_count += global_count - global_count // 2
        self.redraw_counts += redraw_counts
        groups = [
            start_points.draw_global_candidates(modes, rng, global_count, config),
            start_points.draw_local_candidates(modes, rng, local_count, config),
        ]
        for coordinate, size in [*enumerate(redraw_counts), (None, block_count)]:
            if size:
                groups.append(
                    start_points.draw_block_candidates(
                        modes, rng, size, config, coordinate, self.maxima_counts
                    )
                )
        values = self.space.compute_log_density(np.concatenate([group.points for group in groups]))
        ends = np.cumsum([len(group.points) for group in groups])
        return list(zip(groups, np.split(values, ends[:-1]), strict=True))

    def _reuse_prior_sample(self, sample: Particles, team: list[int]) -> tuple[Candidates, Array]:
        symmetries = self.space.symmetries
        part = sample[np.isin(np.arange(len(sample)) % self._config.search_count, team)]
        points = symmetries.map_to_search(part.points)
        return Candidates(
            points, np.full(len(part), -1)
        ), part.log_l + symmetries.compute_log_prior(points)

    def _scan_leading_modes(self) -> None:
        leading = self.modes[: self._config.scanned_mode_count]
        levels = leading.maxima.log_densities.tolist()
        leading = leading[np.array([level not in self._scanned_levels for level in levels])]
        cost = line_scans.count_scan_evaluations(len(leading), self.space.target.dim, self._config)
        if len(leading) and self._can_afford(cost):
            counts = line_scans.scan_coordinates(leading, self._rng, self._config)
            for blocks in self.space.symmetries.exchangeable:
                counts[blocks] = counts[blocks].max(axis=0)
            # Fine counts are noisy and are averaged, but a second maximum is never forgotten.
            self._scans.append(counts)
            coarse = np.minimum(np.max(self._scans, axis=0), 2 / self._config.interval_count)
            self.maxima_counts = np.maximum(np.mean(self._scans, axis=0), coarse)
            self._scanned_levels.update(levels)

    def _credit_known(self, pending: ModeSet) -> ModeSet:
        """Record the optimisations that ended in a known mode, and return the others."""
        matches = self.modes.match_points(pending.maxima.points, pending.maxima.log_densities)
        np.logical_or.at(self.modes.found_by, matches[matches >= 0], pending.found_by[matches >= 0])
        return pending[matches < 0]

    def _find_negligible(self, pending: ModeSet) -> Array:
        """Return which maxima are too low and too light to be worth measuring."""
        config, known = self._config, self.modes
        if len(known) < config.donor_count:
            return np.zeros(len(pending), dtype=bool)
        is_low = pending.maxima.log_densities < known.maxima.log_densities[config.donor_count - 1]
        return is_low & (pending.log_masses < known.log_masses.max() + np.log(config.min_mode_mass))

    def _store_modes(self, modes: ModeSet) -> None:
        limit = self._config.max_mode_count
        mass_ranks = np.argsort(-modes.log_masses).argsort()
        self.modes = modes[(mass_ranks < limit) | (np.arange(len(modes)) < limit // 2)]

    def _should_stop(self, points: Array, log_densities: Array) -> Array:
        if not self._can_afford(len(points) * (self.space.target.dim + 2)):
            return np.ones(len(points), dtype=bool)
        return self.modes.match_points(points, log_densities) >= 0

    def _can_afford(self, eval_count: int) -> bool:
        self.is_out_of_budget |= not self.space.target.budget.can_explore(eval_count)
        return not self.is_out_of_budget
