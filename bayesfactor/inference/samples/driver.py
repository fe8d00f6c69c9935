"""Take given draws for the exploration, temper as usual, and compare the two sets of draws."""

from dataclasses import replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference import convergence, numerical_checks
from bayesfactor.inference.batch_likelihood import BatchLikelihood
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.exploration.domain_selection import select_domain
from bayesfactor.inference.exploration.explore import Exploration
from bayesfactor.inference.exploration.mode_search import ModeSearch
from bayesfactor.inference.exploration.prior_sample import PriorSample
from bayesfactor.inference.exploration.search_space import SearchSpace
from bayesfactor.inference.exploration.smc import SmcResult, Stage
from bayesfactor.inference.particles import Particles
from bayesfactor.inference.posterior import order_by_walker
from bayesfactor.inference.prior_transform import PriorTransform
from bayesfactor.inference.result import SamplerResult
from bayesfactor.inference.samples.agreement import check_agreement
from bayesfactor.inference.samples.coordinates import SampleCoordinates
from bayesfactor.inference.samples.missed_modes import find_uncovered_points
from bayesfactor.inference.samples.parsing import GivenSamples
from bayesfactor.inference.samples.reference_fit import ReferenceFit, fit_reference
from bayesfactor.inference.symmetry import Symmetries
from bayesfactor.inference.target import Target
from bayesfactor.inference.tempering.driver import ProgressCallback, integrate_evidence

# Evenly spaced draws: the most that are fitted, and those at which the density is evaluated.
MAX_FITTED_COUNT = 20_000
EVALUATED_COUNT = 400
# The draws show the shape and the tails already, so the pilots are smaller, and resolve less.
CONFIG = ExplorationConfig(
    min_pilot_size=400,
    pilot_fraction=0.1,
    tail_pilot_factor=0.2,
    negligible_tail=1.0,
    min_run_factor=2,
)


def sample_evidence_from_draws(
    log_density: BatchLikelihood,
    given: GivenSamples,
    rng: np.random.Generator,
    tol: float,
    max_evals: int,
    report_progress: ProgressCallback,
) -> SamplerResult:
    """In the result, `posterior.log_l` holds `log_density`."""
    points = _thin_evenly(given.points, MAX_FITTED_COUNT)
    fit = fit_reference(points, given.bounds)
    coordinates = fit.coordinates

    def compute_log_ratio(parameters: Array) -> Array:
        return log_density(parameters) - coordinates.map_to_coordinates(parameters)[1]

    target = Target(compute_log_ratio, _build_transform(given, coordinates), max_evals)
    evaluated = np.clip(_thin_evenly(points, EVALUATED_COUNT), *coordinates.bounds_map.interior)
    given_log_densities = log_density(evaluated)
    target.budget.n_evals += len(evaluated)
    _require_finite(given.names, evaluated, given_log_densities)
    u, log_auxiliary = coordinates.map_to_coordinates(evaluated)
    particles = Particles(u, given_log_densities - log_auxiliary)
    exploration = _explore_draws(target, rng, fit, particles)
    sampled = integrate_evidence(exploration, rng, tol, "reference", report_progress)

    posterior = sampled.posterior
    log_auxiliary = coordinates.map_to_coordinates(posterior.points)[1]
    log_densities = posterior.log_l + log_auxiliary.reshape(posterior.log_l.shape)
    step = numerical_checks.measure_rounding_step(given_log_densities, log_densities)
    columns = [order_by_walker(chains).ravel() for chains in posterior.chains]
    compared = list(zip(given.names, given.points.T, columns, strict=True))
    # Rounding decides the ranks of a density that is constant.
    if np.ptp(given_log_densities) > convergence.MAX_LOG_L_STEP:
        compared.append(
            ("log_density", given_log_densities, order_by_walker(log_densities).ravel())
        )
    problems = [*check_agreement(compared), *convergence.check_rounding(step), *sampled.problems]
    return SamplerResult(
        replace(posterior, log_l=log_densities),
        sampled.ladder,
        sampled.n_evals,
        tuple(problems),
        np.zeros((0, 2)),
    )


def describe_bounds(given: GivenSamples) -> dict[str, str]:
    ends = zip(given.names, *given.bounds, strict=True)
    return {name: f"part of the density, on ({low:g}, {high:g})" for name, low, high in ends}


def _thin_evenly(points: Array, max_count: int) -> Array:
    """Not by a constant stride, which could select the same few of interleaved walkers."""
    if len(points) <= max_count:
        return points
    fractions = np.arange(max_count) * (np.sqrt(5) - 1) / 2 % 1
    return points[np.unique((fractions * len(points)).astype(int))]


def _build_transform(given: GivenSamples, coordinates: SampleCoordinates) -> PriorTransform:
    return PriorTransform(
        describe_bounds(given),
        coordinates.map_to_parameters,
        coordinates.map_to_coordinates(coordinates.bounds_map.interior)[0],
        np.zeros(len(given.names), dtype=bool),
    )


def _require_finite(names: tuple[str, ...], points: Array, log_densities: Array) -> None:
    for index in np.flatnonzero(~np.isfinite(log_densities)):
        location = ", ".join(f"{n}={v:.8g}" for n, v in zip(names, points[index], strict=True))
        raise InputError(
            f"the draws disagree with log_density, which is {log_densities[index]} at the draw "
            f"{location}. Check that it takes the parameters in that order"
        )


def _explore_draws(
    target: Target, rng: np.random.Generator, fit: ReferenceFit, particles: Particles
) -> Exploration:
    """`particles` are the draws at which the density is known."""
    log_z = np.median(particles.log_posterior - fit.density.compute_log_density(particles.points))
    stage = Stage(1.0, particles, fit.single_component, fit.density)
    noise = numerical_checks.measure_likelihood_noise(target, particles.points[:1])
    search = ModeSearch(SearchSpace(target, Symmetries()), rng, CONFIG)
    search.prior_draw_count = len(particles)
    search.optimize_points(
        find_uncovered_points(target, rng, fit.coordinates, particles, fit.density), False
    )
    return Exploration(
        target,
        select_domain(search.modes, CONFIG),
        PriorSample(particles, len(particles)),
        SmcResult([stage], float(log_z), is_complete=True),
        search,
        CONFIG,
        tuple(convergence.check_noise(noise)),
        ((fit.points, fit.weights),),
    )
