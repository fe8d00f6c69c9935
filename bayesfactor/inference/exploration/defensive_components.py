"""The components that the reference holds besides its fit, for mass that the fit lacks."""

from dataclasses import dataclass, field, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.mixture_fitting import fit_mixture, fit_single_component
from bayesfactor.inference.densities.selection import FittedDensity
from bayesfactor.inference.densities.student_t_mixture import (
    Mixture,
    build_mixture,
    build_standard_normal,
    combine_mixtures,
)
from bayesfactor.inference.densities.transformed import Density
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.smc import Stage
from bayesfactor.inference.fundamental_domain import FundamentalDomain


@dataclass
class DefensiveComponents:
    config: ExplorationConfig
    # The prior, and single components of some stages on the way from it to the posterior.
    path: Mixture
    # These carry their own weights: Laplace approximations of light modes, and broad components
    # for the light modes that were not found.
    minor_modes: list[tuple[float, Mixture]] = field(default_factory=list)
    background: list[tuple[float, Mixture]] = field(default_factory=list)
    # Fitted to the draws of largest weight.
    tails: list[Mixture] = field(default_factory=list)

    @classmethod
    def from_stages(cls, stages: list[Stage], config: ExplorationConfig) -> "DefensiveComponents":
        stride = len(stages) // config.path_stage_count + 1
        path = [(1.0, stage.single_component_fit) for stage in stages[-2::-stride]]
        prior = build_standard_normal(stages[0].fit.plain.dim)
        return cls(config, combine_mixtures([(1.0 + len(path) / 3, prior), *path]))

    def set_minor_modes(self, modes: Mixture, total_mass: float, is_free: Array) -> None:
        """`modes` have weights in proportion to their masses, which add up to `total_mass` of Z.

        `is_free`, shaped (mode, d), marks the multimodal coordinates in which each is a new peak.
        """
        config = self.config
        flattened = modes.weights**config.mass_exponent
        flattened /= flattened.sum()
        weights = config.minor_mass_factor * total_mass * modes.weights
        weights += config.minor_mode_weight * flattened
        if weights.any():
            components = modes.select_components(slice(None), weights).with_heavy_tails(1)
            self.minor_modes = [(weights.sum(), components)]
        weight = min(config.max_background_weight, config.background_weight * np.sqrt(total_mass))
        self.background = []
        for pattern in np.unique(is_free[is_free.any(axis=1)], axis=0):
            members = (is_free == pattern).all(axis=1)
            group = modes.select_components(members, flattened[members])
            self.background.append(
                (weight * flattened[members].sum(), _fit_background(group, pattern))
            )

    def build_reference(
        self, fit: FittedDensity, defensive_weight: float, domain: FundamentalDomain
    ) -> Density:
        config = self.config
        parts = [(config.path_weight * defensive_weight, self.path)]
        parts += [(config.tail_fit_weight / len(self.tails), tail) for tail in self.tails]
        parts += _fit_crossings(fit.plain, domain, config) if domain.orderings else []
        parts = [part for part in [*parts, *self.minor_modes, *self.background] if part[0]]
        return fit.add_defensive_components(config.heavy_tail_weight * defensive_weight, parts)


def _fit_crossings(
    fit: Mixture, domain: FundamentalDomain, config: ExplorationConfig
) -> list[tuple[float, Mixture]]:
    """Return components for the fit's continuation where two blocks exchange their order.

    A weak peak that passes a strong one leaves the domain, and enters it again far away.
    """
    widened = replace(fit, factors=config.crossing_widening * fit.factors)
    u = domain.map_to_prior(
        widened.draw_points(np.random.default_rng(0), config.crossing_draw_count)
    )
    outside = u[~domain.test_membership(u)]
    if len(outside) < 2 * (fit.dim + 3):
        return []
    points, weights = (
        domain.fold_points(domain.symmetries.map_to_search(outside))[0],
        np.ones(len(outside)),
    )
    crossings = fit_mixture(points, weights, fit_single_component(points, weights, np.eye(fit.dim)))
    return [(config.crossing_weight * np.sqrt(len(outside) / len(u)), crossings)]


def _fit_background(modes: Mixture, is_free: Array) -> Mixture:
    """Return the prior in the coordinates `is_free`, and the spread of `modes` in the others."""
    mean = modes.weights @ modes.means
    offsets = modes.means - mean
    covariance = (offsets.T * modes.weights) @ offsets + np.tensordot(
        modes.weights, modes.covariances, 1
    )
    covariance = covariance * np.outer(~is_free, ~is_free) + np.diag(is_free)
    return build_mixture(np.ones(1), np.where(is_free, 0, mean)[None], covariance[None])
