"""The five steps for each model: prior, prior check, validation, inference, posterior check."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.input_errors.surrogate import sample_with_surrogate
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.fitting.sampling import derive_model_seed
from bayesfactor.fitting.trend import list_axes
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.model.simulation import (
    predict_observations,
    replace_observed,
    simulate_within_domain,
)
from bayesfactor.runs.run import Run
from bayesfactor.study.definition import Study
from bayesfactor.validation.calibration import Calibration, calibrate_models
from bayesfactor.validation.predictive_checks import (
    PosteriorCheck,
    PriorCheck,
    check_posterior,
    check_prior,
    draw_from_prior,
)

PRIOR_PREDICTIONS = 100
# Of a longer file, this many rows are simulated and drawn. Inference and its check use them all.
MAX_SIMULATED_ROWS = 200
# Enough draws for a smooth histogram.
TOL = 0.004

ProblemRuns = Mapping[str, tuple[InferenceProblem, Run]]


@dataclass(frozen=True, eq=False)
class Designs:
    """The rows that each step works on."""

    data: Dataset
    # Indexes the rows of `data` that are replicated.
    kept: Array
    prior_check: Dataset
    validation: Dataset

    @property
    def replicated(self) -> Dataset:
        return self.data.select_rows(self.kept)


@dataclass(frozen=True, eq=False)
class CheckedRun:
    problem: InferenceProblem
    run: Run
    check: PosteriorCheck

    @property
    def is_untested(self) -> bool:
        """A model that can pass through every row has passed no test by doing so."""
        row_count = self.problem.likelihood.row_count
        return self.check.fits and row_count <= self.problem.fitted_parameter_count


@dataclass(frozen=True, eq=False)
class StepResults:
    """One model's results in each step of the workflow."""

    prior_check: PriorCheck
    # One for each row of `Designs.prior_check`, each from its own prior draw.
    prior_predictions: Array
    # What the pseudodata were made with.
    truth: Mapping[str, float]
    on_pseudodata: CheckedRun
    calibration: Calibration
    on_data: CheckedRun


def choose_designs(
    study: Study, data: Dataset, seed: int, span: tuple[float, float] | None = None
) -> Designs:
    """If one input varies, the prior check draws it evenly from `span`, or else from its range."""
    rng = np.random.default_rng(seed)
    kept = np.sort(
        rng.choice(data.row_count, min(data.row_count, MAX_SIMULATED_ROWS), replace=False)
    )
    scattered = data.select_rows(rng.integers(data.row_count, size=PRIOR_PREDICTIONS))
    (name, values), *other_axes = list_axes(study, data).items()
    if name and not other_axes:
        low, high = span or (values.min(), values.max())
        drawn = rng.uniform(low, high, PRIOR_PREDICTIONS)
        column = replace(scattered.columns[name], value=drawn)
        scattered = scattered.replace_columns({name: column})
    return Designs(data, kept, scattered, data.select_rows(kept))


def run_steps(
    designs: Designs, fits: ProblemRuns, simulations: int | None, seed: int, jobs: int
) -> dict[str, StepResults]:
    """`fits` are step 4: each model's inference problem, and its run."""
    # A stream apart from that of the model's run on the data.
    rngs = {model: np.random.default_rng([derive_model_seed(seed, model), 1]) for model in fits}
    trials = {
        model: _replace_rows(designs.validation, problem) for model, (problem, _) in fits.items()
    }
    calibrations = calibrate_models(trials, simulations, rngs, jobs)
    steps = {}
    for model, (problem, run) in fits.items():
        rng, trial = rngs[model], trials[model]
        prior_check = check_prior(_replace_rows(designs.replicated, problem), rng)
        points = draw_from_prior(problem, PRIOR_PREDICTIONS, rng)
        predictions = predict_observations(
            _replace_rows(designs.prior_check, problem).likelihood, points
        ).diagonal()
        truth = _choose_truth(trial, run)
        trial = _replace_with_pseudodata(trial, truth, rng)
        sample = partial(InferenceProblem.sample_evidence, seed=int(rng.integers(2**48)), tol=TOL)
        trial_run = sample_with_surrogate(trial, sample)
        steps[model] = StepResults(
            prior_check,
            predictions,
            dict(zip(problem.parameters, truth.tolist(), strict=True)),
            _check_run(trial, trial_run, designs.validation, slice(None), rng),
            calibrations[model],
            _check_run(problem, run, designs.data, designs.kept, rng),
        )
    return steps


def _replace_rows(design: Dataset, problem: InferenceProblem) -> InferenceProblem:
    """The same model, noise and priors on other rows. An error that it left out stays out."""
    columns: dict[str, Measurement] = {}
    for name, used in problem.likelihood.columns.items():
        column = design.columns[name]
        columns[name] = replace(column, error=None) if used.error is None else column
    return replace(problem, likelihood=problem.likelihood.replace_columns(columns))


def _choose_truth(problem: InferenceProblem, run: Run) -> Array:
    """The study's true values. Where it has none, or they predict nothing, the fitted ones."""
    best = run.posterior.best_point
    stated = np.array([parameter.truth for parameter in problem.parameters.values()], float)
    # The most likely noise can be almost none, so it takes its median.
    shaping = [name in problem.mean_parameters for name in problem.parameters]
    estimated = np.where(shaping, best, np.median(run.posterior.points, axis=0))
    truth = np.where(np.isnan(stated), estimated, stated)
    return truth if np.isfinite(problem.likelihood(truth[None])).all() else best


def needs_noisy_pseudodata(likelihood: Likelihood) -> bool:
    """Whether noise-free data would mislead: about an inferred noise, or about a skewed one."""
    return bool(likelihood.noise.scatter or likelihood.integrated)


def _replace_with_pseudodata(
    problem: InferenceProblem, truth: Array, rng: np.random.Generator
) -> InferenceProblem:
    """Free of noise where possible, so that the posterior must centre on the truth."""
    likelihood, point = problem.likelihood, truth[None]
    if needs_noisy_pseudodata(likelihood):
        values = simulate_within_domain(likelihood, point, rng)
    else:
        values = predict_observations(likelihood, point)
    return replace(problem, likelihood=replace_observed(likelihood, values[:, 0].copy()))


def _check_run(
    problem: InferenceProblem,
    run: Run,
    data: Dataset,
    kept: Array | slice,
    rng: np.random.Generator,
) -> CheckedRun:
    inputs = list(list_axes(problem.study, data).values())
    check = check_posterior(problem.likelihood, run.posterior.points, inputs, rng, kept)
    return CheckedRun(problem, run, check)
