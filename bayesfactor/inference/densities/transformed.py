"""A reference density: a mixture, optionally combined with a mixture under a transport map."""

from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.student_t_mixture import Mixture
from bayesfactor.inference.densities.transport_map import TransportMap


@dataclass(frozen=True)
class TransformedMixture:
    transport_map: TransportMap
    mixture: Mixture

    def compute_log_density(self, points: Array) -> Array:
        transformed, log_jacobian = self.transport_map.apply_forward(points)
        return self.mixture.compute_log_density(transformed) + log_jacobian


@dataclass(frozen=True)
class PartlyTransformedMixture:
    plain: Mixture
    transformed: TransformedMixture
    transformed_weight: float

    @property
    def dim(self) -> int:
        return self.plain.dim

    def compute_log_density(self, points: Array) -> Array:
        return np.logaddexp(*self._compute_log_parts(points))

    def draw_points(self, rng: np.random.Generator, count: int) -> Array:
        chosen = rng.random(count) < self.transformed_weight
        points = np.empty((count, self.dim))
        points[chosen] = self.transformed.transport_map.apply_inverse(
            self.transformed.mixture.draw_points(rng, chosen.sum())
        )
        points[~chosen] = self.plain.draw_points(rng, count - chosen.sum())
        return points

    def propose_pcn(self, rng: np.random.Generator, points: Array, size: Array) -> Array:
        """`Mixture.propose_pcn`, within a part that is drawn given the point."""
        plain, transformed = self._compute_log_parts(points)
        chosen = transformed - plain > rng.logistic(size=len(points))
        transport_map, moved = self.transformed.transport_map, np.empty(points.shape)
        proposed = self.transformed.mixture.propose_pcn(
            rng, transport_map.apply_forward(points[chosen])[0], size[chosen]
        )
        moved[chosen] = transport_map.apply_inverse(proposed)
        moved[~chosen] = self.plain.propose_pcn(rng, points[~chosen], size[~chosen])
        return moved

    def _compute_log_parts(self, points: Array) -> tuple[Array, Array]:
        return (
            np.log1p(-self.transformed_weight) + self.plain.compute_log_density(points),
            np.log(self.transformed_weight) + self.transformed.compute_log_density(points),
        )


Density = Mixture | PartlyTransformedMixture
