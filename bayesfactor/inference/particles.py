"""Points with their log-likelihoods."""

from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.prior_transform import compute_log_prior


@dataclass(frozen=True)
class Particles:
    points: Array
    log_l: Array

    def __len__(self) -> int:
        return len(self.log_l)

    def __getitem__(self, index: Array | slice) -> "Particles":
        return Particles(self.points[index], self.log_l[index])

    @property
    def log_posterior(self) -> Array:
        return self.log_l + compute_log_prior(self.points)


def concatenate_particles(parts: list[Particles]) -> Particles:
    return Particles(
        np.concatenate([part.points for part in parts]),
        np.concatenate([part.log_l for part in parts]),
    )


def merge_duplicates(points: Array, weights: Array) -> tuple[Array, Array]:
    """Return the distinct points and their total weights. Copies would be fitted as a mode."""
    _, first, group = np.unique(points[:, 0], return_index=True, return_inverse=True)
    return points[first], np.bincount(group, weights)
