"""Select the density that best fits weighted points: a mixture, under a transport map or not."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.mixture_fitting import fit_mixture, fit_single_component
from bayesfactor.inference.densities.student_t_mixture import Mixture, combine_mixtures
from bayesfactor.inference.densities.transformed import (
    Density,
    PartlyTransformedMixture,
    TransformedMixture,
)
from bayesfactor.inference.densities.transport_map import fit_transport_map
from bayesfactor.inference.importance_weights import compute_ess, normalize_log_weights

# With fewer effective points, the map's polynomials overfit.
MIN_TRANSPORT_POINTS_PER_DIM = 20
# Mean log densities that differ by less than this are within their sampling noise.
SCORE_TIE = 0.02


@dataclass(frozen=True)
class FittedDensity:
    plain: Mixture
    # Present only if it is the better of the two.
    transformed: TransformedMixture | None = None

    @property
    def is_simple(self) -> bool:
        return len(self.plain) == 1 and self.transformed is None

    def compute_log_density(self, points: Array) -> Array:
        return (self.transformed or self.plain).compute_log_density(points)

    def add_defensive_components(
        self, tails: float, others: list[tuple[float, Mixture]] | None = None
    ) -> Density:
        """Add heavy-tailed copies of the components with weight `tails`, and weighted `others`."""
        defensive = [(tails, self.plain.with_heavy_tails()), *(others or [])]
        if self.transformed is None:
            return combine_mixtures([(1 - tails, self.plain), *defensive])
        core = self.transformed.mixture
        mixture = combine_mixtures([(1 - tails, core), (tails, core.with_heavy_tails(1.3))])
        fraction = 1 / (1 + sum(fraction for fraction, _ in defensive))
        return PartlyTransformedMixture(
            combine_mixtures(defensive), replace(self.transformed, mixture=mixture), fraction
        )


def fit_density(
    points: Array, weights: Array, starts: list[Mixture], try_transport_map: bool
) -> FittedDensity:
    """A fresh start can merge components, and an earlier fit keeps modes that have few points."""
    dim, size = points.shape[1], compute_ess(weights)

    def compute_score(density: Mixture | TransformedMixture, components: int) -> float:
        """Akaike's estimate of the mean log density at fresh points."""
        overfit = components * (dim * (dim + 3) / 2 + 1) / size
        return float(np.average(density.compute_log_density(points), weights=weights)) - overfit

    mixtures = [fit_mixture(points, weights, start) for start in starts]
    plain = max(mixtures, key=lambda mixture: compute_score(mixture, len(mixture)))
    if not try_transport_map or size < MIN_TRANSPORT_POINTS_PER_DIM * dim:
        return FittedDensity(plain)
    transport_map = fit_transport_map(points, weights)
    if not transport_map.layers:
        return FittedDensity(plain)
    straight = transport_map.apply_forward(points)[0]
    single_component_fit = fit_single_component(straight, weights, np.diag(straight.var(axis=0)))
    transformed = TransformedMixture(
        transport_map, fit_mixture(straight, weights, single_component_fit)
    )
    # A tie goes to the transport map, which extrapolates better.
    margin = compute_score(transformed, len(transformed.mixture)) - compute_score(plain, len(plain))
    better = margin > -SCORE_TIE
    return FittedDensity(plain, transformed if better else None)


def fit_tail_components(points: Array, log_weights: Array, start: Mixture) -> Mixture:
    """Components for the draws that their density made too rare (Raftery and Bao 2010)."""
    dim = points.shape[1]
    heaviest = np.argsort(-log_weights)[: max(40 * dim, len(points) // 100)]
    weights = normalize_log_weights(log_weights[heaviest])
    # Capped, so that enough of them count to give a component its shape.
    capped = np.minimum(weights, 2 / np.sqrt(dim * len(weights)))
    return fit_mixture(points[heaviest], capped, start)
