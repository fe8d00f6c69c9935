"""The likelihood as a validated, counted function of the normal coordinates u."""

import copy
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.batch_likelihood import NUMERICAL_ERRORS, BatchLikelihood
from bayesfactor.inference.fundamental_domain import FundamentalDomain
from bayesfactor.inference.prior_transform import PriorTransform, compute_log_prior

# Substitutes for −∞, such as −1e100, would dominate every sum that they enter.
MIN_LOG_LIKELIHOOD = -1e25
# The prior has 1e-12 of its mass beyond this, where overflow is no fault of the likelihood.
EXTREME_TAIL_Z = 7.0
# Keeps a vectorized likelihood's temporary arrays small.
MAX_BATCH_SIZE = 4096
# Exploration stops if it would leave less than this fraction of `max_evals` for sampling.
SAMPLING_RESERVE = 0.3


class UndefinedLikelihoodError(InputError):
    """The log-likelihood is NaN or +∞ at `parameters`, which `location` gives as text."""

    parameters: Array
    location: str


@dataclass
class EvaluationBudget:
    max_evals: int
    # Larger limits, ascending. Each takes effect when the one before would first alter the run, so
    # that a run that extends a checkpoint repeats the stored calls up to there.
    later_limits: list[int]
    n_evals: int = 0

    @property
    def remaining(self) -> int:
        return self.max_evals - self.n_evals

    def leaves_reserve(self, eval_count: int) -> bool:
        return self.remaining - eval_count >= SAMPLING_RESERVE * self.max_evals

    def can_explore(self, eval_count: int) -> bool:
        return self.raise_limit_until(lambda: self.leaves_reserve(eval_count))

    def raise_limit_until(self, is_sufficient: Callable[[], bool]) -> bool:
        """Apply `later_limits` until `is_sufficient` holds, and return whether it does."""
        while not (result := is_sufficient()) and self.later_limits:
            self.max_evals = self.later_limits.pop(0)
        return result


class Target:
    def __init__(
        self,
        log_likelihood: BatchLikelihood,
        prior_transform: PriorTransform,
        max_evals: int,
        *later_limits: int,
    ) -> None:
        self._log_likelihood = log_likelihood
        self.prior_transform = prior_transform
        self.dim = len(prior_transform.names)
        self.budget = EvaluationBudget(max_evals, list(later_limits))
        # Values at or below this count as −∞.
        self.log_l_floor = MIN_LOG_LIKELIHOOD
        self._domain: FundamentalDomain | None = None
        self._safe_radius = min(EXTREME_TAIL_Z, np.abs(prior_transform.representable_bounds).min())

    def restrict_to(self, domain: FundamentalDomain) -> "Target":
        """Return this target in the coordinates of `domain`. The two share one budget."""
        restricted = copy.copy(self)
        restricted._domain = domain
        return restricted

    def compute_log_likelihood(self, points: Array) -> Array:
        """Return ln L at each row of `points`, which is −∞ where it is forbidden."""
        if len(points) > MAX_BATCH_SIZE:
            batches = np.array_split(points, -(-len(points) // MAX_BATCH_SIZE))
            return np.concatenate(list(map(self.compute_log_likelihood, batches)))
        u = self._domain.map_to_prior(points) if self._domain else points
        valid = self._domain.test_membership(u) if self._domain else np.ones(len(u), dtype=bool)
        if len(u) and valid.all() and np.abs(u).max() < self._safe_radius:
            return self._evaluate(u)
        low, high = self.prior_transform.representable_bounds
        valid &= ((u > low) & (u < high)).all(axis=1)
        values = np.full(len(u), -np.inf)
        if valid.any():
            values[valid] = self._evaluate(u[valid])
        return values

    def compute_log_posterior(self, points: Array) -> Array:
        """Return ln L + ln prior, for points along the last axis."""
        log_l = self.compute_log_likelihood(points.reshape(-1, self.dim))
        return log_l.reshape(points.shape[:-1]) + compute_log_prior(points)

    def probe_log_likelihood(self, points: Array) -> Array:
        """Return ln L on a set of measure zero, where it may be undefined: then all are NaN."""
        try:
            return self.compute_log_likelihood(points)
        except NUMERICAL_ERRORS:
            return np.full(len(points), np.nan)

    def _evaluate(self, u: Array) -> Array:
        self.budget.n_evals += len(u)
        values = self._log_likelihood(self.prior_transform.to_parameters(u))
        if not values.max() < np.inf:
            undefined = ~(values < np.inf)
            indices = np.flatnonzero(undefined & (np.abs(u).max(axis=1) < EXTREME_TAIL_Z))
            if len(indices):
                raise self._build_error(u[indices[0]], values[indices[0]])
            values[undefined] = -np.inf
        values[values <= self.log_l_floor] = -np.inf
        return values

    def _build_error(self, u: Array, value: float) -> UndefinedLikelihoodError:
        parameters = self.prior_transform.to_parameters(u[None])[0]
        pairs = zip(self.prior_transform.names, parameters, strict=True)
        location = ", ".join(f"{name}={parameter:.8g}" for name, parameter in pairs)
        error = UndefinedLikelihoodError(
            f"the log-likelihood is {'NaN' if np.isnan(value) else '+inf'} at {location}. Return "
            "-inf where parameters are impossible, or choose priors that exclude them"
        )
        error.parameters, error.location = parameters, location
        return error
