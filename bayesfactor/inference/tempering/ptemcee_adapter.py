"""ptemcee (Vousden, Farr and Mandel 2016) on today's NumPy, with batched likelihood calls."""

import warnings
from collections.abc import Callable

import numpy as np

from bayesfactor.arrays import Array

with warnings.catch_warnings():
    # Its docstrings hold LaTeX in plain strings.
    warnings.filterwarnings("ignore", ".*invalid escape sequence")
    import ptemcee


class StackedLadders(ptemcee.Sampler):
    """Several ensembles, each with its own ladder. They share likelihood calls, never walkers."""

    def __init__(
        self,
        evaluate: Callable[[Array], tuple[Array, Array]],
        betas: Array,
        shape: tuple[int, ...],
        seed: int,
    ) -> None:
        """`evaluate` maps (n, d) points to ℓ and ln q. `betas` descend from 1.

        `shape` is (ensembles, rungs, walkers, d).
        """
        ensembles, _, walkers, dim = self._shape = shape
        self._evaluate_points = evaluate
        self._ladder = betas
        random = np.random.RandomState(np.random.PCG64(seed))
        super().__init__(walkers, dim, None, None, betas=np.tile(betas, ensembles), random=random)
        # The constructor has sorted them, which would interleave the ensembles.
        self._betas = np.tile(betas, ensembles)

    def step(self, points: Array, log_weights: Array, log_q: Array) -> Array:
        """One stretch move and one round of swaps, in place. Returns each pair's swap rate."""
        betas = self._ladder[:, None]
        log_post = betas * log_weights + log_q
        self._p0 = points.reshape(self.ntemps, self.nwalkers, self.dim)
        self._loglikelihood0 = log_weights.reshape(self.ntemps, self.nwalkers)
        self._logposterior0 = log_post.reshape(self.ntemps, self.nwalkers)
        *_, swap_rates = next(self.sample(iterations=1, storechain=False, swap_ratios=True))
        log_q[...] = log_post - betas * log_weights
        return swap_rates

    def reset(self) -> None:
        self._time = 0
        self.nswap, self.nswap_accepted = np.zeros((2, self.ntemps))
        self.nprop, self.nprop_accepted = np.zeros((2, self.ntemps, self.nwalkers))

    def _evaluate(self, ps: Array) -> tuple[Array, Array]:
        log_weights, log_q = self._evaluate_points(ps.reshape(-1, self.dim))
        return log_weights.reshape(ps.shape[:2]), log_q.reshape(ps.shape[:2])

    def _temperature_swaps(
        self, betas: Array, p: Array, logpost: Array, logl: Array
    ) -> tuple[Array, Array]:
        swap = super()._temperature_swaps
        rungs = len(self._ladder)
        ensembles = [slice(first, first + rungs) for first in range(0, self.ntemps, rungs)]
        rates = [swap(betas[own], p[own], logpost[own], logl[own])[1] for own in ensembles]
        return p, np.add.reduce(rates) / len(rates)
