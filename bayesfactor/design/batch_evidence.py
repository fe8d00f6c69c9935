"""One model's evidence for many data sets: by quadrature where that checks out, else sampled."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.design.job import JobResult
from bayesfactor.fitting.input_errors.surrogate import sample_with_surrogate
from bayesfactor.fitting.input_errors.treatment import list_exact_inputs, sample_models
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.inference.prior_transform import compute_log_prior
from bayesfactor.inference.quadrature.gauss_hermite import (
    MAX_DIM,
    compute_log_evidence_from_draws,
    compute_log_evidences,
)
from bayesfactor.inference.quadrature.laplace import LogDensity
from bayesfactor.model.data import Measurement
from bayesfactor.runs.run import Run

# Far below the spread of ln B from one noisy experiment to the next.
SAMPLED_TOL = 0.02
# The two methods disagree when they differ by this many standard errors, plus the allowance.
MAX_Z_SCORE = 5.0
ABSOLUTE_TOLERANCE = 0.005
INITIAL_POINT_COUNT = 32
CHECK_DRAW_COUNT = 256
BATCH_POINT_COUNT = 2000


@dataclass(frozen=True)
class EvidenceBatch:
    # With the inputs that are treated exactly, and a run on data set 0.
    problem: InferenceProblem
    first_run: Run
    log_z: Array
    # How many of them the sampler computed.
    sampled_count: int
    # ln Z by ptemcee minus ln Z by quadrature, and the error of that, where both were found.
    checks: list[tuple[float, float]]
    problems: list[str]


@dataclass(frozen=True)
class Agreement:
    """Between ptemcee and quadrature, on the evidences that both computed."""

    count: int
    rms: float
    # What the sampler's error bars predict for `rms`.
    expected_rms: float
    largest: float

    @classmethod
    def from_checks(cls, checks: Iterable[tuple[float, float]]) -> "Agreement | None":
        table = np.array(list(checks))
        if not len(table):
            return None
        rms, expected = np.sqrt(np.mean(table**2, axis=0)).tolist()
        return cls(len(table), rms, expected, float(np.abs(table[:, 0]).max()))


def is_disagreement(difference: float, error: float) -> bool:
    return abs(difference) > MAX_Z_SCORE * error + ABSOLUTE_TOLERANCE


def check_with_quadrature(problem: InferenceProblem, run: Run) -> list[tuple[float, float]]:
    """One entry as in `EvidenceBatch.checks`, or none if quadrature can't do this integral."""
    if len(problem.parameters) > MAX_DIM:
        return []
    observed = problem.likelihood.columns[problem.likelihood.observed]
    errors = None if observed.error is None else observed.error[:, None]
    density = build_log_density(problem, observed.value[:, None], errors)
    log_z = compute_log_evidence_from_draws(
        density, select_unit_draws(problem, run, CHECK_DRAW_COUNT)
    )
    return [] if math.isnan(log_z) else [(run.log_z - log_z, run.log_z_err)]


def compute_rival_evidences(
    model_problems: Sequence[InferenceProblem],
    values: Array,
    errors: Array | None,
    seeds: Sequence[int],
) -> list[EvidenceBatch]:
    """Observed `values` are shaped (row, data set), and `errors` likewise or (row, 1).

    Each model is sampled on data set 0, which decides the inputs that are treated exactly.
    """
    by_model = {problem.model: seed for problem, seed in zip(model_problems, seeds, strict=True)}
    controls = sample_models(
        [_select_data_set(problem, values, errors, 0) for problem in model_problems],
        lambda problem: problem.sample_evidence(by_model[problem.model], SAMPLED_TOL),
    )
    return [_compute_evidences(c.problem, c.run, values, errors) for c in controls]


def sample_data_set(
    problem: InferenceProblem, values: Array, errors: Array | None, seed: int, index: int
) -> Run:
    sample_index = methodcaller("sample_evidence", seed + index, SAMPLED_TOL)
    return sample_with_surrogate(_select_data_set(problem, values, errors, index), sample_index)


def complete_evidences(
    problem: InferenceProblem,
    first_run: Run,
    log_z: Array,
    sample_index: Callable[[int], Run],
    check: tuple[float, float],
    sampled_indices: Collection[int],
) -> EvidenceBatch:
    """Sample each data set whose `log_z` is NaN, or all of them if the `check` failed.

    `sampled_indices` are the data sets that were sampled already.
    """
    checks = [check] if passes_check(check) else []
    indices = np.flatnonzero(np.isnan(log_z) | (not checks)).tolist()
    failure_count, reason = 0, ""
    for index in indices:
        run = sample_index(index)
        log_z[index] = run.log_z
        if run.problems:
            failure_count, reason = failure_count + 1, run.problems[0]
    message = f"{problem.model}: {failure_count} of {len(log_z)} evidences did not converge."
    messages = [f"{message} {reason}"] if failure_count else []
    return EvidenceBatch(
        problem, first_run, log_z, len({*sampled_indices, *indices}), checks, messages
    )


def passes_check(check: tuple[float, float]) -> bool:
    """`check` is an entry as in `EvidenceBatch.checks`, which is NaN if quadrature failed."""
    return not math.isnan(check[0]) and not is_disagreement(*check)


def _compute_evidences(
    problem: InferenceProblem, first_run: Run, values: Array, errors: Array | None
) -> EvidenceBatch:
    """The first data set that quadrature accepts is also sampled, as a check."""
    seed, density = first_run.origin.seed, build_log_density(problem, values, errors)

    def sample_index(index: int) -> Run:
        return sample_data_set(problem, values, errors, seed, index) if index else first_run

    initial_points, rng = (
        select_unit_draws(problem, first_run, INITIAL_POINT_COUNT),
        np.random.default_rng(seed),
    )
    log_z = compute_log_evidences(density, values.shape[1], initial_points, rng)
    example = int(np.isfinite(log_z).argmax())
    control = sample_index(example)
    check = (control.log_z - float(log_z[example]), control.log_z_err)
    return complete_evidences(problem, first_run, log_z, sample_index, check, (0, example))


def summarize_batches(batches: list[EvidenceBatch]) -> JobResult:
    """Return how a cell's evidences were computed."""
    return JobResult(
        [message for batch in batches for message in batch.problems],
        sum(len(batch.log_z) for batch in batches),
        sum(batch.sampled_count for batch in batches),
        [check for batch in batches for check in batch.checks],
        list_exact_inputs(batch.problem for batch in batches),
    )


def _select_data_set(
    problem: InferenceProblem, values: Array, errors: Array | None, index: int
) -> InferenceProblem:
    error = None if errors is None else np.broadcast_to(errors, values.shape)[:, index]
    observed = {problem.study.observed: Measurement(values[:, index], error)}
    return replace(problem, likelihood=problem.likelihood.replace_columns(observed))


def build_log_density(problem: InferenceProblem, values: Array, errors: Array | None) -> LogDensity:
    transform = problem.prior_transform

    def compute_log_density(u: Array, set_indices: Array) -> Array:
        size = max(1, BATCH_POINT_COUNT // len(u))
        if len(set_indices) > size:
            parts = (slice(start, start + size) for start in range(0, len(set_indices), size))
            return np.hstack([compute_log_density(u[:, part], set_indices[part]) for part in parts])
        own_errors = (
            errors if errors is None or errors.shape[1] == 1 else errors.take(set_indices, axis=1)
        )
        observed = Measurement(values.take(set_indices, axis=1), own_errors)
        is_representable = (u > transform.representable_bounds[0]) & (
            u < transform.representable_bounds[1]
        )
        points = transform.to_parameters(np.where(is_representable, u, 0).reshape(-1, u.shape[-1]))
        likelihood = problem.likelihood.replace_columns({problem.study.observed: observed})
        log_l = likelihood(points.reshape(u.shape))
        return np.where(is_representable.all(axis=-1), log_l + compute_log_prior(u), -np.inf)

    return compute_log_density


def select_unit_draws(problem: InferenceProblem, run: Run, count: int) -> Array:
    """Some of the run's posterior draws, in the coordinates u."""
    points = run.posterior.points
    chosen = points[np.linspace(0, len(points) - 1, count).astype(int)]
    quantiles = [prior.cdf(x) for prior, x in zip(problem.priors.values(), chosen.T, strict=True)]
    u = special.ndtri(np.transpose(quantiles))
    return u[np.isfinite(u).all(axis=1)]
