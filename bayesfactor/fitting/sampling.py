"""Sample each of several models, with its own seed and in parallel where that is faster."""

import zlib
from functools import partial

import numpy as np

from bayesfactor.errors import InputError
from bayesfactor.fitting.input_errors.treatment import sample_models
from bayesfactor.fitting.model_fit import ModelFit
from bayesfactor.fitting.pointwise import attach_pointwise
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.parallel.mapping import map_in_parallel
from bayesfactor.runs.run import Run

# With fewer rows, starting other processes takes longer than the runs.
MIN_PARALLEL_ROW_COUNT = 10_000


def derive_model_seed(seed: int, model: str) -> int:
    """Runs are independent of each other, and of which other models take part."""
    return int(np.random.SeedSequence([seed, zlib.crc32(model.encode())]).generate_state(1)[0])


def sample_all_models(
    model_problems: list[InferenceProblem], seed: int, tol: float | None, jobs: int
) -> dict[str, ModelFit]:
    if tol is None:
        # Imported before the clock starts, since the time gives the ESS per second.
        import bayesfactor.inference.emcee_sampler  # noqa: F401
    is_short = model_problems[0].likelihood.row_count < MIN_PARALLEL_ROW_COUNT
    sample = partial(_sample_model, seed=seed, tol=tol)
    map_models = partial(map_in_parallel, jobs=jobs)
    results = sample_models(model_problems, sample, map if is_short else map_models)
    fits = [
        ModelFit(
            result.problem, attach_pointwise(result.run, result.problem.likelihood), result.seconds
        )
        for result in results
    ]
    if tol is not None:
        fits.sort(key=lambda model_fit: -model_fit.run.log_z)
    return {model_fit.problem.model: model_fit for model_fit in fits}


def _sample_model(problem: InferenceProblem, seed: int, tol: float | None) -> Run:
    seed = derive_model_seed(seed, problem.model)
    try:
        return problem.sample_posterior(seed) if tol is None else problem.sample_evidence(seed, tol)
    except InputError as error:
        raise InputError(f"the {problem.model} model: {error}") from error.__cause__
