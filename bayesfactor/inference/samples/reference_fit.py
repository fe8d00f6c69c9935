"""Choose the coordinates and the density that fit the given draws best."""

from dataclasses import dataclass, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.densities.mixture_fitting import fit_single_component
from bayesfactor.inference.densities.radial_layer import build_radial_layer, find_tail_groups
from bayesfactor.inference.densities.selection import FittedDensity, fit_density
from bayesfactor.inference.densities.student_t_mixture import Mixture, build_mixture
from bayesfactor.inference.densities.transformed import TransformedMixture
from bayesfactor.inference.densities.transport_map import TransportMap
from bayesfactor.inference.importance_weights import compute_ess
from bayesfactor.inference.particles import merge_duplicates
from bayesfactor.inference.prior_transform import compute_log_prior
from bayesfactor.inference.samples.coordinates import SampleCoordinates, list_candidate_coordinates

DOF_CHOICES = (3.0, 4.0, 6.0, 9.0, 14.0, 24.0, 64.0)
EM_STEP_COUNT = 6
# Twice Akaike's, because draws are autocorrelated and each component lengthens the shortest run.
PENALTY = 2.0


@dataclass(frozen=True)
class ReferenceFit:
    coordinates: SampleCoordinates
    # The distinct draws in u, with weights that add up to their ESS.
    points: Array
    weights: Array
    single_component: Mixture
    density: FittedDensity


def fit_reference(draws: Array, bounds: Array) -> ReferenceFit:
    draws, counts = merge_duplicates(draws, np.ones(len(draws)))
    weights, dim = counts * compute_ess(counts) / counts.sum(), draws.shape[1]
    scored = []
    compressed, linear = list_candidate_coordinates(draws, bounds)
    candidates: list[tuple[SampleCoordinates, list[Array]]] = [(compressed, []), (linear, [])]
    if groups := find_tail_groups(linear.map_to_coordinates(draws)[0], weights.sum()):
        candidates.append((compressed.replace_columns(np.concatenate(groups), linear), groups))
    for coordinates, groups in candidates:
        u, log_auxiliary = coordinates.map_to_coordinates(draws)
        single = _fit_normal(u, weights)
        densities = [_fit_groups(u, weights, single, groups)] if groups else []
        for density in densities or _list_densities(u, weights, single):
            log_densities = density.compute_log_density(u) + log_auxiliary - compute_log_prior(u)
            mixture = density.transformed.mixture if density.transformed else density.plain
            penalty = PENALTY * len(mixture) * (dim * (dim + 3) / 2 + 1)
            fit = ReferenceFit(coordinates, u, weights, single, density)
            scored.append((weights @ log_densities - penalty, fit))
    return max(scored, key=lambda pair: pair[0])[1]


def _list_densities(u: Array, weights: Array, single: Mixture) -> list[FittedDensity]:
    fitted = fit_density(u, weights, [single], try_transport_map=True)
    plain = _fit_tails(fitted.plain, u, weights)
    densities = [FittedDensity(_fit_tails(single, u, weights)), FittedDensity(plain)]
    if transformed := fitted.transformed:
        straight = transformed.transport_map.apply_forward(u)[0]
        for start in (_fit_normal(straight, weights), transformed.mixture):
            mixture = _fit_tails(start, straight, weights)
            densities.append(FittedDensity(plain, replace(transformed, mixture=mixture)))
    return densities


def _fit_groups(u: Array, weights: Array, single: Mixture, groups: list[Array]) -> FittedDensity:
    """Give each group of coordinates its own degrees of freedom."""
    layers = []
    for columns in groups:
        points = u[:, columns]
        component = _fit_tails(_fit_normal(points, weights), points, weights)
        layers.append(build_radial_layer(columns, component))
    transport_map = TransportMap(tuple(layers))
    straight = transport_map.apply_forward(u)[0]
    mixture = _fit_tails(_fit_normal(straight, weights), straight, weights)
    return FittedDensity(_fit_tails(single, u, weights), TransformedMixture(transport_map, mixture))


def _fit_normal(points: Array, weights: Array) -> Mixture:
    return fit_single_component(points, weights, np.diag(points.var(axis=0)))


def _fit_tails(mixture: Mixture, points: Array, weights: Array) -> Mixture:
    """Refit by EM as Student-t components, with the degrees of freedom that fit best."""
    start, dim = mixture, mixture.dim
    for _ in range(EM_STEP_COUNT):
        trials = [replace(mixture, dofs=np.full(len(mixture), dof)) for dof in DOF_CHOICES]
        mixture = max(trials, key=lambda trial: weights @ trial.compute_log_density(points))
        fractions = mixture.compute_responsibilities(points) * weights
        dof = mixture.dofs[0]
        precisions = fractions * (dof + dim) / (dof + mixture.compute_squared_distances(points))
        totals = precisions.sum(axis=1)
        means = precisions @ points / totals[:, None]
        scatters = np.array(
            [((points - m).T * p) @ (points - m) for m, p in zip(means, precisions, strict=True)]
        )
        # The starting shape counts as d + 2 draws, so that a light component can't collapse.
        scales = (scatters + (dim + 2) * start.covariances) / (totals + dim + 2)[:, None, None]
        mixture = replace(build_mixture(fractions.sum(axis=1), means, scales), dofs=mixture.dofs)
    return mixture
