"""Tempered chains from a reference q to the posterior. The rung at β samples q · exp(βℓ)."""

from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.transformed import Density
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.prior_transform import compute_log_prior
from bayesfactor.inference.target import MAX_BATCH_SIZE, Target
from bayesfactor.inference.tempering.config import ENSEMBLE_COUNT, TemperingConfig
from bayesfactor.inference.tempering.ptemcee_adapter import StackedLadders


@dataclass(frozen=True)
class ChainHistory:
    """What the chains visited. Every array starts with the axes (step, ensemble)."""

    # ℓ of independent draws from q, which make the rung at β = 0.
    drawn_log_weights: Array
    # ℓ of the other rungs, shaped (step, ensemble, rung, walker), the cold one first.
    rung_log_weights: Array
    cold_points: Array
    cold_log_l: Array

    def __len__(self) -> int:
        return len(self.drawn_log_weights)


@dataclass(frozen=True)
class _Proposals:
    """Independent proposals, shaped (round, ensemble, rung, walker), and draws from q."""

    points: Array
    log_weights: Array
    log_q: Array
    drawn_points: Array
    drawn_log_weights: Array

    def __getitem__(self, rounds: slice) -> "_Proposals":
        return _Proposals(*(array[rounds] for array in vars(self).values()))


def concatenate_histories(histories: list[ChainHistory]) -> ChainHistory:
    fields = zip(*(vars(history).values() for history in histories), strict=True)
    return ChainHistory(*map(np.concatenate, fields))


class TemperedSampler:
    def __init__(self, target: Target, rng: np.random.Generator, config: TemperingConfig) -> None:
        self.target, self.rng, self.config = target, rng, config
        self.points = config.start.points.copy()
        self.log_q = self._compute_log_q(self.points)
        self.log_weights = config.start.log_posterior - self.log_q
        self._ptemcee = StackedLadders(
            self._evaluate, config.betas, self.points.shape, int(rng.integers(2**63))
        )
        self._swap_rates: list[Array] = []
        self._step_sizes = np.full((len(config.betas), 1), 0.5)
        self._histories: list[ChainHistory] = []
        # The draws from q with the largest ℓ, which show where q is thinnest.
        self._extremes: list[tuple[float, Array]] = []
        for _ in range(config.burn_in_count):
            self._advance_block(self._draw_proposals(1), tuning=True)

    @property
    def history(self) -> ChainHistory:
        self._histories = [concatenate_histories(self._histories)]
        return self._histories[0]

    @property
    def swap_rates(self) -> Array:
        return np.mean(self._swap_rates, axis=0)

    def advance_chains(self, step_count: int) -> None:
        config = self.config
        block_rounds = config.block_length * config.round_count
        # Proposals ignore the state, so those of several blocks share a likelihood call.
        stride = config.block_length * (MAX_BATCH_SIZE // (block_rounds * self.log_q.size) + 1)
        for done in range(0, step_count, stride):
            proposals = self._draw_proposals(min(stride, step_count - done))
            for start in range(0, len(proposals.points), block_rounds):
                self._histories.append(self._advance_block(proposals[start : start + block_rounds]))

    def get_outliers(self, count: int) -> Array:
        """Where q falls furthest short of the posterior, among its own draws and the cold chain."""
        drawn = sorted(self._extremes, key=lambda extreme: -extreme[0])[:count]
        history = self.history
        visited = history.cold_points.reshape(-1, self.target.dim)[
            history.rung_log_weights[:, :, 0].argmax()
        ]
        return np.array([visited, *(point for _, point in drawn)])

    def get_cold_chain(self) -> Particles:
        history = self.history
        return Particles(
            history.cold_points.reshape(-1, self.target.dim), history.cold_log_l.ravel()
        )

    def _advance_block(self, proposals: _Proposals, tuning: bool = False) -> ChainHistory:
        self._swap_rates.append(self._ptemcee.step(self.points, self.log_weights, self.log_q))
        for _ in range(self.config.local_move_count):
            self._move_locally(tuning)
        return self._move_independently(proposals)

    def _compute_log_q(self, points: Array) -> Array:
        return _compute_log_density(self.config.reference, points)

    def _evaluate(self, points: Array) -> tuple[Array, Array]:
        log_q = self._compute_log_q(points)
        return self.target.compute_log_posterior(points) - log_q, log_q

    def _move_locally(self, tuning: bool) -> None:
        sizes = self._step_sizes * self.rng.uniform(0.3, 1, self.log_weights.shape)
        flat = self.points.reshape(-1, self.target.dim)
        proposed = self.config.reference.propose_pcn(self.rng, flat, sizes.ravel())
        proposed = proposed.reshape(self.points.shape)
        log_weights, log_q = self._evaluate(proposed)
        log_acceptance_ratios = self.config.betas[:, None] * (log_weights - self.log_weights)
        accepted = log_acceptance_ratios > -self.rng.standard_exponential(log_weights.shape)
        for state, new in (
            (self.points, proposed),
            (self.log_weights, log_weights),
            (self.log_q, log_q),
        ):
            state[accepted] = new[accepted]
        if tuning:
            rates = accepted.mean(axis=(0, 2))[:, None]
            self._step_sizes = np.minimum(1, self._step_sizes * np.exp(2 * (rates - 0.3)))

    def _draw_proposals(self, step_count: int) -> _Proposals:
        config = self.config
        shape = (step_count * config.round_count, *self.log_weights.shape)
        if config.proposal_densities is None:
            points = self._draw_points(config.reference, shape)
            log_weights, log_q = self._evaluate(points)
            return _Proposals(points, log_weights, log_q, points, log_weights)
        rung_shape = (shape[0], ENSEMBLE_COUNT, shape[-1])
        by_rung = [self._draw_points(density, rung_shape) for density in config.proposal_densities]
        points, drawn = np.stack(by_rung, axis=2), self._draw_points(config.reference, rung_shape)
        return _Proposals(points, *self._evaluate(points), drawn, self._evaluate(drawn)[0])

    def _move_independently(self, proposals: _Proposals) -> ChainHistory:
        config, drawn_log_weights = self.config, proposals.drawn_log_weights
        step_count = len(proposals.points) // config.round_count
        largest = np.unravel_index(drawn_log_weights.argmax(), drawn_log_weights.shape)
        self._extremes.append((drawn_log_weights[largest], proposals.drawn_points[largest].copy()))

        # The present state goes first, as round 0.
        points = np.concatenate([self.points[None], proposals.points])
        log_weights = np.concatenate([self.log_weights[None], proposals.log_weights])
        log_q = np.concatenate([self.log_q[None], proposals.log_q])
        log_ratios = config.betas[:, None] * log_weights
        for rung, proposal_density in enumerate(config.proposal_densities or ()):
            log_ratios[:, :, rung] += log_q[:, :, rung] - _compute_log_density(
                proposal_density, points[:, :, rung]
            )
        state_indices = run_metropolis_rounds(self.rng, log_ratios)[
            config.round_count :: config.round_count
        ]

        points = points.reshape(-1, self.target.dim)
        rung_log_weights, cold_points = (
            log_weights.take(state_indices),
            points.take(state_indices[:, :, 0], axis=0),
        )
        self.points = points.take(state_indices[-1], axis=0)
        self.log_weights, self.log_q = rung_log_weights[-1].copy(), log_q.take(state_indices[-1])
        by_step = drawn_log_weights.reshape(
            step_count, config.round_count, ENSEMBLE_COUNT, -1
        ).swapaxes(1, 2)
        cold_log_l = (
            rung_log_weights[:, :, 0]
            + log_q.take(state_indices[:, :, 0])
            - compute_log_prior(cold_points)
        )
        return ChainHistory(
            by_step.reshape(step_count, ENSEMBLE_COUNT, -1),
            rung_log_weights,
            cold_points,
            cold_log_l,
        )

    def _draw_points(self, density: Density, shape: tuple[int, ...]) -> Array:
        return density.draw_points(self.rng, int(np.prod(shape))).reshape(*shape, -1)


def run_metropolis_rounds(rng: np.random.Generator, log_ratios: Array) -> Array:
    """The flat index of the point that each walker holds after each round of proposals."""
    perturbed_log_ratios = log_ratios + rng.standard_exponential(log_ratios.shape)
    accepted = np.ones(log_ratios.shape, dtype=bool)
    current = log_ratios[0].copy()
    for perturbed, proposal, taken in zip(
        perturbed_log_ratios[1:], log_ratios[1:], accepted[1:], strict=True
    ):
        np.greater(perturbed, current, out=taken)
        np.putmask(current, taken, proposal)
    return np.maximum.accumulate(np.arange(accepted.size).reshape(accepted.shape) * accepted)


def _compute_log_density(density: Density, points: Array) -> Array:
    return density.compute_log_density(points.reshape(-1, density.dim)).reshape(points.shape[:-1])
