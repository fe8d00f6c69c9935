"""Normalised mixtures of multivariate Student-t densities."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayesfactor.arrays import Array

# Degrees of freedom at which a t density stands for a normal one.
NORMAL_DOF = 1e6
HEAVY_DOF = 3.0
# Numbers per temporary array, so that it stays in the processor's cache.
CHUNK_SIZE = 1 << 16


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Array
    means: Array
    # Each component's scale matrix is factor @ factor.T.
    factors: Array
    dofs: Array

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def dim(self) -> int:
        return self.means.shape[1]

    @cached_property
    def covariances(self) -> Array:
        return self.factors @ self.factors.swapaxes(1, 2)

    @cached_property
    def log_volumes(self) -> Array:
        return np.linalg.slogdet(self.factors)[1]

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        inverses = np.linalg.inv(self.factors)
        return inverses.reshape(-1, self.dim), (inverses @ self.means[..., None]).reshape(-1, 1)

    @cached_property
    def _log_normalizers(self) -> Array:
        half = self.dofs / 2
        return (
            np.log(self.weights)
            + special.gammaln(half + self.dim / 2)
            - special.gammaln(half)
            - self.dim / 2 * np.log(np.pi * self.dofs)
            - self.log_volumes
        )

    def compute_squared_distances(self, points: Array) -> Array:
        """Mahalanobis distances, shaped (components, points)."""
        matrix, shift = self._whitening
        whitened = matrix.dot(points.T)
        whitened -= shift
        whitened = whitened.reshape(len(self), self.dim, len(points))
        return np.einsum("kdn,kdn->kn", whitened, whitened)

    def compute_log_terms(self, points: Array) -> Array:
        """ln(weight × density), shaped (components, points)."""
        terms = self.compute_squared_distances(points)
        terms *= 1 / self.dofs[:, None]
        terms += 1
        np.log(terms, out=terms)
        terms *= -(self.dofs[:, None] + self.dim) / 2
        terms += self._log_normalizers[:, None]
        return terms

    def compute_log_density(self, points: Array) -> Array:
        size = max(256, CHUNK_SIZE // self.means.size)
        densities = np.empty(len(points))
        for start in range(0, len(points), size):
            terms = self.compute_log_terms(points[start : start + size])
            maximum = terms.max(axis=0)
            densities[start : start + size] = maximum + np.log(
                _exponentiate_relative(terms, maximum).sum(axis=0)
            )
        return densities

    def compute_responsibilities(self, points: Array) -> Array:
        terms = self.compute_log_terms(points)
        fractions = _exponentiate_relative(terms, terms.max(axis=0))
        return fractions / fractions.sum(axis=0)

    def draw_points(self, rng: np.random.Generator, count: int) -> Array:
        counts = rng.multinomial(count, self.weights)
        dofs = np.repeat(self.dofs, counts)
        points = rng.standard_normal((count, self.dim))
        points *= np.sqrt(dofs / rng.chisquare(dofs))[:, None]
        start = 0
        for mean, factor, members in zip(self.means, self.factors, counts, strict=True):
            block = points[start : start + members]
            np.add(block.dot(factor.T), mean, out=block)
            start += members
        return points.take(rng.permutation(count), axis=0)

    def propose_pcn(self, rng: np.random.Generator, points: Array, size: Array) -> Array:
        """A local proposal that leaves the mixture unchanged; `size` runs from 0 to 1.

        This is the preconditioned Crank–Nicolson step (Cotter et al. 2013), taken within a
        component and a t scale that are both drawn given the point.
        """
        cumulative = self.compute_responsibilities(points).cumsum(axis=0)[:-1]
        chosen = (cumulative < rng.random(len(points))).sum(axis=0)
        dofs = self.dofs[chosen]
        distances = self.compute_squared_distances(points)[chosen, np.arange(len(points))]
        noise = rng.standard_normal(points.shape)
        noise *= (size * np.sqrt((dofs + distances) / rng.chisquare(dofs + self.dim)))[:, None]
        for component in np.unique(chosen):
            members = chosen == component
            noise[members] = noise[members] @ self.factors[component].T
        means = self.means[chosen]
        return means + np.sqrt(1 - size**2)[:, None] * (points - means) + noise

    def select_components(self, index: Array | slice, weights: Array) -> "Mixture":
        return Mixture(
            weights / weights.sum(), self.means[index], self.factors[index], self.dofs[index]
        )

    def with_heavy_tails(self, widening: float = 1.5) -> "Mixture":
        return replace(self, factors=widening * self.factors, dofs=np.full(len(self), HEAVY_DOF))


def build_mixture(weights: Array, means: Array, covariances: Array) -> Mixture:
    """Nearly normal components. More dimensions need more degrees of freedom to stay so."""
    dim = means.shape[1]
    ridge = 1e-13 * np.einsum("kii->ki", covariances) + 1e-32
    factors = np.linalg.cholesky(covariances + ridge[:, :, None] * np.eye(dim))
    return Mixture(weights / weights.sum(), means, factors, np.full(len(means), 16.0 + 4 * dim))


def build_standard_normal(dim: int) -> Mixture:
    return Mixture(np.ones(1), np.zeros((1, dim)), np.eye(dim)[None], np.array([NORMAL_DOF]))


def combine_mixtures(weighted_parts: Iterable[tuple[float, Mixture]]) -> Mixture:
    fractions, parts = zip(*weighted_parts, strict=True)
    weights = np.concatenate([s * part.weights for s, part in zip(fractions, parts, strict=True)])
    return Mixture(
        weights / weights.sum(),
        np.concatenate([part.means for part in parts]),
        np.concatenate([part.factors for part in parts]),
        np.concatenate([part.dofs for part in parts]),
    )


def _exponentiate_relative(terms: Array, maximum: Array) -> Array:
    terms -= maximum
    # exp is many times slower where it underflows.
    return np.exp(np.maximum(terms, -300, out=terms), out=terms)
