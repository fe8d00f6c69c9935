"""Sample rival models, treating an input's error exactly wherever first order could move ln B."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from bayesfactor.fitting.input_errors.limits import find_input_limits, find_undefined_rows
from bayesfactor.fitting.input_errors.linearization import (
    LinearizationErrors,
    measure_linearization_errors,
)
from bayesfactor.fitting.input_errors.surrogate import sample_with_surrogate
from bayesfactor.fitting.problem import EXACT_TREATMENTS, InferenceProblem, infer_shared_inputs
from bayesfactor.runs.run import Run

# Limit on the change of ln B that first-order propagation may cause. Each model gets half.
MAX_LOG_B_ERROR = 0.05
# A model can't enter ln B if its ln Z is below the runner-up's by MIN_LOG_Z_DEFICIT plus
# ERROR_SAFETY_FACTOR times what exact inputs were measured to add to its ln L.
MIN_LOG_Z_DEFICIT, ERROR_SAFETY_FACTOR = 30.0, 3.0


@dataclass(frozen=True, eq=False)
class TreatedRun:
    problem: InferenceProblem
    run: Run
    seconds: float
    linearization_errors: LinearizationErrors


def sample_models(
    model_problems: Sequence[InferenceProblem],
    sample: Callable[[InferenceProblem], Run],
    map_models: Callable[..., Iterable[TreatedRun]] = map,
) -> list[TreatedRun]:
    """Return a run of each of `model_problems`, in order, all with the same inputs treated exactly.

    Each round makes the input with the largest error exact, and samples again the models that this
    changes. `map_models` is called like `map`, and may run the models in parallel.
    """
    results: dict[str, TreatedRun] = {}
    exact_inputs = {
        name for problem in model_problems for name in _find_inputs_out_of_domain(problem)
    }
    while True:
        if any(set(a.list_linearized_inputs(shared=False)) & exact_inputs for a in model_problems):
            # Rows are integrated one by one, which a shared error must not couple.
            exact_inputs |= {
                n for a in model_problems for n in a.list_linearized_inputs(shared=True)
            }
        model_problems = [make_inputs_exact(problem, exact_inputs) for problem in model_problems]
        changed = [
            a for a in model_problems if a.model not in results or results[a.model].problem != a
        ]
        for problem, result in zip(
            changed, map_models(partial(_sample_and_measure, sample), changed), strict=True
        ):
            # A worker process returns a copy of the problem.
            results[problem.model] = replace(result, problem=problem)
        errors = max(
            (result.linearization_errors for result in _list_contenders(results.values())),
            key=lambda candidate: candidate.total,
        )
        if errors.total <= MAX_LOG_B_ERROR / 2:
            return list(results.values())
        exact_inputs = {max(errors.rms, key=errors.rms.__getitem__)}


def make_inputs_exact(problem: InferenceProblem, names: Collection[str]) -> InferenceProblem:
    """Make the shared inputs among `names` parameters, and integrate the others in each row.

    Returns `problem` itself if nothing changes.
    """
    shared = problem.list_linearized_inputs(shared=True)
    per_row = [name for name in problem.list_linearized_inputs(shared=False) if name in names]
    problem = infer_shared_inputs(problem, [name for name in shared if per_row or name in names])
    if not per_row:
        return problem
    limits = {name: find_input_limits(problem, name) for name in per_row}
    integrated = {**problem.likelihood.integrated, **limits}
    return replace(problem, likelihood=replace(problem.likelihood, integrated=integrated))


def list_exact_inputs(model_problems: Iterable[InferenceProblem]) -> list[str]:
    """Return the inputs whose errors any of `model_problems` treats exactly."""
    pairs = (
        pair for problem in model_problems for pair in problem.describe_input_treatments().items()
    )
    return sorted({name for name, treatment in pairs if treatment in EXACT_TREATMENTS})


def _list_contenders(results: Collection[TreatedRun]) -> list[TreatedRun]:
    """Return the runs of the models that could be the best or the runner-up."""
    if len(results) <= 2:
        return list(results)
    floor = sorted(result.run.log_z for result in results)[-2] - MIN_LOG_Z_DEFICIT
    return [
        result
        for result in results
        if result.run.log_z + ERROR_SAFETY_FACTOR * result.linearization_errors.max_gain > floor
    ]


def _sample_and_measure(
    sample: Callable[[InferenceProblem], Run], problem: InferenceProblem
) -> TreatedRun:
    start = time.perf_counter()
    run = sample_with_surrogate(problem, sample)
    seconds = time.perf_counter() - start
    if problem.first_order:
        return TreatedRun(problem, run, seconds, LinearizationErrors({}, 0))
    errors = measure_linearization_errors(problem, run.posterior.points)
    return TreatedRun(problem, run, seconds, errors)


def _find_inputs_out_of_domain(problem: InferenceProblem) -> list[str]:
    """Return the inputs that have a recorded value at which the curve or its slope has none.

    First-order propagation then has no posterior at which its error could be measured.
    """
    names = [] if problem.first_order else problem.list_linearized_inputs(shared=False)
    if not names or not (undefined := find_undefined_rows(problem)).any():
        return []
    return [
        name
        for name in names
        if (undefined & ~find_undefined_rows(make_inputs_exact(problem, [name]))).any()
    ]
