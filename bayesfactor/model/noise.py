"""The kinds of noise, and the distribution of one row when its inputs are known exactly."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import special

from bayesfactor.arrays import Array

# A predicted count of exactly 0 is raised to this, so that a model which predicts none where some
# were counted gets a very low evidence, and not an undefined one.
MIN_EXPECTED_COUNT = 1e-300
# NumPy draws no Poisson variate with a mean above about 9e18.
MAX_EXPECTED_COUNT = 1e18


class NoiseKind(StrEnum):
    """The values of the option `noise`."""

    STATED = "stated"
    INFERRED = "inferred"
    STUDENT_T = "student-t"
    LOGNORMAL = "lognormal"
    POISSON = "poisson"
    NEGATIVE_BINOMIAL = "negative-binomial"

    @property
    def is_count(self) -> bool:
        return self in (NoiseKind.POISSON, NoiseKind.NEGATIVE_BINOMIAL)

    @property
    def is_fixed(self) -> bool:
        """Whether the noise has no parameter, so that a χ² test applies."""
        return self in (NoiseKind.STATED, NoiseKind.POISSON)


@dataclass(frozen=True)
class Noise:
    """Gaussian with the stated errors, unless a field says otherwise."""

    # The parameter for extra scatter, which is added in quadrature.
    scatter: str | None = None
    # The parameter for the degrees of freedom of Student-t noise.
    dof: str | None = None
    # The noise acts on the logarithm of the observed quantity, so `scatter` is relative.
    logarithmic: bool = False
    # Poisson noise; with a `scatter`, which is then relative, negative binomial noise.
    counts: bool = False


@dataclass(frozen=True)
class ContinuousDistribution:
    """Gaussian, or Student-t if `dof` is given; `variance` is then the squared scale."""

    mean: Array
    variance: Array
    dof: Array | float | None = None

    def compute_residual(self, values: Array) -> Array:
        return (values - self.mean) / np.sqrt(self.variance)

    def compute_log_density(self, values: Array) -> Array:
        squares = (values - self.mean) ** 2 / self.variance
        if self.dof is None:
            return self.compute_max_log_density(values) - 0.5 * squares
        misfit = 0.5 * (self.dof + 1) * np.log1p(squares / self.dof)
        return self.compute_max_log_density(values) - misfit

    def compute_max_log_density(self, values: Array) -> Array:
        """Return an upper bound on the log density of `values` under any mean."""
        if (dof := self.dof) is None:
            return -0.5 * np.log(2 * math.pi * self.variance)
        log_norm = special.gammaln((dof + 1) / 2) - special.gammaln(dof / 2)
        return log_norm - 0.5 * np.log(math.pi * dof * self.variance)

    def compute_normal_score(self, values: Array, tie_fraction: Array | float) -> Array:
        """Return the standard normal quantile at the distribution function of `values`."""
        residual = self.compute_residual(values)
        if self.dof is None:
            return residual
        return -np.sign(residual) * special.ndtri(special.stdtr(self.dof, -np.abs(residual)))

    def draw_values(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        noise = rng.standard_normal(shape) if self.dof is None else rng.standard_t(self.dof, shape)
        return self.mean + np.sqrt(self.variance) * noise


@dataclass(frozen=True)
class CountDistribution:
    """Poisson, or negative binomial with the variance mean + (`scatter` × mean)².

    `mean` is NaN where a model predicts a negative count. Values need not be whole numbers.
    """

    mean: Array
    scatter: Array | None = None

    @classmethod
    def from_prediction(cls, mean: Array, scatter: Array | None) -> "CountDistribution":
        return cls(np.where(mean < 0, np.nan, np.maximum(mean, MIN_EXPECTED_COUNT)), scatter)

    @property
    def variance(self) -> Array:
        return self.mean if self.scatter is None else self.mean + (self.scatter * self.mean) ** 2

    def compute_residual(self, values: Array) -> Array:
        """Return the deviance residual."""
        deviance = 2 * self._compute_log_deficit(values)
        return np.sign(values - self.mean) * np.sqrt(np.maximum(deviance, 0))

    def compute_log_density(self, values: Array) -> Array:
        return self.compute_max_log_density(values) - self._compute_log_deficit(values)

    def compute_max_log_density(self, values: Array) -> Array:
        """Return the log probability of `values` under a mean that equals them."""
        if self.scatter is None:
            return special.xlogy(values, values) - values - special.gammaln(values + 1)
        shape = self.scatter**-2
        log_binomial = -special.betaln(shape, values + 1) - np.log(shape + values)
        log_odds = special.xlogy(values, values / (values + shape))
        return log_binomial + log_odds - shape * np.log1p(values / shape)

    def compute_normal_score(self, values: Array, tie_fraction: Array | float) -> Array:
        """Return the standard normal quantile at P(below) + `tie_fraction` × P(equal).

        With a uniform `tie_fraction` the score is exactly standard normal.
        """
        if self.scatter is None:
            below = special.gammaincc(values, self.mean)
            above = special.gammainc(values + 1, self.mean)
        else:
            shape = self.scatter**-2
            below = special.betainc(shape, np.maximum(values, 1e-9), shape / (shape + self.mean))
            above = special.betainc(values + 1, shape, self.mean / (shape + self.mean))
        equal = np.exp(self.compute_log_density(values))
        below = np.where(values > 0, below, 0) + tie_fraction * equal
        above = above + (1 - tie_fraction) * equal
        score = np.sign(below - above) * -special.ndtri(np.minimum(below, above))
        # Where the tail probability underflows, the deviance residual is its asymptote.
        return np.where(np.isfinite(score), score, self.compute_residual(values))

    def draw_values(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        rate = np.broadcast_to(self.mean, shape)
        if self.scatter is not None:
            rate = rate * rng.gamma(self.scatter**-2, self.scatter**2, shape)
        is_valid = rate < MAX_EXPECTED_COUNT
        return np.where(is_valid, rng.poisson(np.where(is_valid, rate, 0)), np.nan)

    def _compute_log_deficit(self, values: Array) -> Array:
        """Return half the deviance, in a form that stays precise for large counts."""
        log_ratio = values * np.log(np.where(values > 0, values, 1) / self.mean)
        if self.scatter is None:
            return log_ratio - (values - self.mean)
        shape = self.scatter**-2
        return log_ratio + (values + shape) * np.log1p((self.mean - values) / (values + shape))


RowDistribution = ContinuousDistribution | CountDistribution
