"""A trial of a reference density by importance sampling."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.transformed import Density
from bayesfactor.inference.importance_weights import (
    compute_ess,
    compute_log_mean_exp,
    normalize_log_weights,
)
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.target import Target

# A region is new to a reference if an earlier one was lower there by this factor.
NEW_REGION_RATIO = 10.0


@dataclass(frozen=True)
class Pilot:
    """Independent draws from `reference`, whose log weights are ln L + ln prior − ln q."""

    reference: Density
    particles: Particles
    log_q: Array

    @cached_property
    def log_weights(self) -> Array:
        return self.particles.log_posterior - self.log_q

    @cached_property
    def log_z(self) -> float:
        return compute_log_mean_exp(self.log_weights)

    @cached_property
    def weight_variance(self) -> float:
        """Relative to the mean weight. An error of `tol` takes this / tol² draws."""
        if self.log_z == -np.inf:
            return float(len(self.log_q))
        return len(self.log_q) / compute_ess(normalize_log_weights(self.log_weights)) - 1

    @property
    def log_z_variance(self) -> float:
        return self.weight_variance / len(self.log_q)

    def measure_new_mass(self, previous: Density) -> float:
        """Return the fraction of Z in regions that the reference covers and `previous` did not."""
        log_ratios = self.log_q - previous.compute_log_density(self.particles.points)
        is_new = log_ratios > np.log(NEW_REGION_RATIO)
        return float(normalize_log_weights(self.log_weights)[is_new].sum())


def draw_pilot(target: Target, rng: np.random.Generator, reference: Density, count: int) -> Pilot:
    points = reference.draw_points(rng, count)
    particles = Particles(points, target.compute_log_likelihood(points))
    return Pilot(reference, particles, reference.compute_log_density(points))
