"""Predictive checks: what a model expects before the data, and whether it fits them after."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

from bayesfactor.arrays import Array
from bayesfactor.fitting.model_fit import FIT_P_THRESHOLD
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.model.simulation import (
    compute_chi_square_p_value,
    draw_replicates,
    predict_observations,
)

DRAW_COUNT, MIN_DRAW_COUNT = 2000, 100
# Rows × draws: in all, and at one time.
MAX_ELEMENT_COUNT, CHUNK_ELEMENT_COUNT = 10_000_000, 500_000
# A row with an integrated input costs about this many times as much as another.
INTEGRATION_COST = 100
TREND_DEGREE = 3
# The central fraction of the prior's predictions that counts as expected.
PRIOR_RANGE = 0.99
# A prior gets a warning when this fraction of the rows is outside its predictive range.
MAX_UNEXPECTED_FRACTION = 0.5


@dataclass(frozen=True)
class PriorCheck:
    # The ends of the central `PRIOR_RANGE` of predictions, over all rows.
    low: float
    high: float
    # The fraction of rows that lie outside that range of their own predictions.
    unexpected: float
    # The fraction of the prior where the formula has no value.
    undefined: float

    @property
    def conflicts_with_data(self) -> bool:
        return self.unexpected > MAX_UNEXPECTED_FRACTION


@dataclass(frozen=True, eq=False)
class PosteriorCheck:
    """Each probability is that of a replicate doing worse than the data (Gelman et al. 1996)."""

    # Of the sum of squared residuals. Inferred noise adapts to pass this one.
    size: float
    # Of the part of the residuals that a cubic in each varying input can follow.
    trend: float
    # Of the largest residual.
    worst_row: float
    # Replicated data, shaped (row, draw).
    replicates: Array

    @property
    def probability(self) -> float:
        """The goodness of fit: the least of the three, with the Šidák correction."""
        return float(_apply_sidak_correction(min(self.size, self.trend, self.worst_row), 3))

    @property
    def fits(self) -> bool:
        return self.probability >= FIT_P_THRESHOLD


def draw_from_prior(problem: InferenceProblem, count: int, rng: np.random.Generator) -> Array:
    return problem.prior_transform.to_parameters(rng.standard_normal((count, len(problem.priors))))


def check_prior(problem: InferenceProblem, rng: np.random.Generator) -> PriorCheck:
    likelihood = problem.likelihood
    predictions = predict_observations(likelihood, draw_from_prior(problem, DRAW_COUNT, rng))
    defined = np.isfinite(predictions).all(axis=0)
    if not defined.any():
        return PriorCheck(math.nan, math.nan, 1.0, 1.0)
    ends = [(1 - PRIOR_RANGE) / 2, (1 + PRIOR_RANGE) / 2]
    low, high = np.quantile(predictions[:, defined], ends, axis=1)
    observed = likelihood.columns[likelihood.observed].value
    if likelihood.noise.counts:
        # A count of 0 lies below every positive prediction, but is expected under a small one.
        observed = np.clip(
            (low + high) / 2,
            *special.gammaincinv([observed + 1e-9, observed + 1], np.array(ends)[:, None]),
        )
    # Where no parameter moves the prediction, as at zero load, only noise sets the data apart.
    outside = ((observed < low) | (observed > high)) & (high > low)
    return PriorCheck(low.min(), high.max(), outside.mean(), 1 - defined.mean())


def check_posterior(
    likelihood: Likelihood,
    points: Array,
    inputs: Sequence[Array],
    rng: np.random.Generator,
    kept: Array | slice = slice(None),
) -> PosteriorCheck:
    """Test every row against the posterior draws `points`, and store replicates of those `kept`.

    Trends are sought along `inputs`, which should include any that the model ignores.
    """
    cost = likelihood.row_count * INTEGRATION_COST ** len(likelihood.integrated)
    count = int(np.clip(MAX_ELEMENT_COUNT // cost, MIN_DRAW_COUNT, DRAW_COUNT))
    chunks = min(count, math.ceil(count * likelihood.row_count / CHUNK_ELEMENT_COUNT))
    trends = _build_polynomial_basis(inputs, likelihood.row_count)
    p_values, replicates = [], []
    for part in np.array_split(rng.choice(points, count), chunks):
        repeats, scores = draw_replicates(likelihood, part, rng)
        replicates.append(repeats[kept])
        # A replicate's scores are standard normals, so these tails need no simulation.
        size = compute_chi_square_p_value((scores**2).sum(axis=0), likelihood.row_count)
        trend = compute_chi_square_p_value(((trends @ scores) ** 2).sum(axis=0), len(trends))
        worst = _apply_sidak_correction(
            2 * special.ndtr(-np.abs(scores).max(axis=0)), likelihood.row_count
        )
        p_values.append([size, trend, worst])
    means = np.hstack(p_values).mean(axis=1).tolist()
    return PosteriorCheck(means[0], means[1], means[2], np.hstack(replicates))


def _build_polynomial_basis(inputs: Sequence[Array], row_count: int) -> Array:
    """Orthonormal polynomials in each input, or else in the row's number: (shape, row)."""
    powers = [
        np.vander((x - x.mean()) / (np.ptp(x) or 1), TREND_DEGREE + 1)
        for x in inputs or [np.arange(row_count)]
    ]
    return linalg.orth(np.hstack(powers), rcond=1e-10).T


def _apply_sidak_correction(p_value: Array | float, test_count: int) -> Array:
    return -np.expm1(special.xlog1py(test_count, -p_value))
