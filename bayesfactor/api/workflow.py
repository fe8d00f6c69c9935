"""`workflow`: five steps from the prior to the predictive check, and then the comparison."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bayesfactor.api.compare import CompareResult
from bayesfactor.api.request import encode_results, read_request, write_results
from bayesfactor.api.result import CommandResult
from bayesfactor.arguments import DEFAULT_TOL, require_tol
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.fitting.comparison import Comparison, compare_models
from bayesfactor.fitting.noise_selection import FitResults, fit_models
from bayesfactor.paper.analysis import (
    ALL_SIX,
    build_paper_designs,
    fit_paper_variants,
    is_paper_study,
)
from bayesfactor.paper.workflow_report import build_paper_supplement
from bayesfactor.report.table import Table
from bayesfactor.report.validation.workflow import FIGURE_NAMES, FILES, build_workflow_report
from bayesfactor.runs.run import Run
from bayesfactor.serialization import (
    POSTERIOR_CHECK_KEYS,
    PRIOR_CHECK_KEYS,
    SUMMARY_KEYS,
    encode_fields,
)
from bayesfactor.storage.output_directory import open_output_directory
from bayesfactor.study.formula_options import DEFAULT_STUDY, FormulaOptions
from bayesfactor.study.loader import StudySource
from bayesfactor.validation.calibration import INTERVALS, require_simulations
from bayesfactor.validation.steps import ProblemRuns, StepResults, choose_designs, run_steps


@dataclass(frozen=True, repr=False, eq=False)
class WorkflowResult(CommandResult):
    # A `Comparison`, unless there is only one model.
    results: FitResults
    steps: Mapping[str, StepResults]
    # For the pendulum paper's own data: the fits to each reading of its table.
    paper: Mapping[str, ProblemRuns]

    @property
    def tables(self) -> dict[str, Table]:
        items = (item for section in self.report.sections for item in section.items)
        return {item.name: item for item in items if isinstance(item, Table) and item.name}

    @property
    def trusted(self) -> bool:
        runs = [model_fit.run for model_fit in self.results.fits.models.values()]
        runs += [run for fits in self.paper.values() for _, run in fits.values()]
        runs += [step.on_pseudodata.run for step in self.steps.values()]
        return all(run.converged for run in runs)

    def to_dict(self) -> dict[str, Any]:
        if isinstance(self.results, Comparison):
            document = CompareResult(self.report, self.results).to_dict()
        else:
            document = encode_results(self.results, self.report)
        document["converged"] = self.trusted
        document["steps"] = {model: _encode_steps(step) for model, step in self.steps.items()}
        for reading, fits in self.paper.items():
            document.setdefault("paper", {})[reading] = {
                model: _encode_run(run) for model, (_, run) in fits.items()
            }
        return document


def workflow(
    data: Any = None,
    *,
    study: StudySource | None = None,
    observed: str | None = None,
    formulas: Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    settings: Mapping[str, str | float] | None = None,
    periods: float | None = None,
    rows: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    noise: str | None = None,
    models: Sequence[str] | str | None = None,
    infer: Collection[str] | str = (),
    expect: Mapping[str, str | float | None] | None = None,
    simulations: int | None = None,
    tol: float = DEFAULT_TOL,
    seed: int = 0,
    jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
) -> WorkflowResult:
    """Run the prior, prior check, validation, inference and posterior check for each model.

    Args:
        data, study, observed, formulas, priors, columns, settings, periods, rows, sheet, encoding,
            noise, infer, expect, seed, out: As in `compare`.
        models: One or more of the study's models, if not its default ones.
        simulations: The number of simulated data sets that validate each model. By default 100,
            or 40 for a costly model.
        tol: The target standard error of each ln Z.
        jobs: Processes that share the simulations; -1 for one per core.

    Returns:
        A `WorkflowResult`, with the `steps` of each model and the comparison.

    Raises:
        InputError: An argument, the study or the data are invalid or ambiguous, a fitted value is
            far from its expected one, or `out` can't be written.
    """
    require_tol(tol)
    require_simulations(simulations)
    request = read_request(
        "workflow",
        data,
        study,
        ReadOptions(columns, settings, periods, rows, sheet, encoding),
        formula_options=FormulaOptions(observed, formulas, priors),
        models=models,
        infer=infer,
        expect=expect,
        seed=seed,
        jobs=jobs,
        noise=noise,
        simulations=simulations,
        tol=tol,
    )
    loaded, table, seed = request.study, request.data, request.seed
    changed = any((columns, settings, periods, rows, noise, infer, formulas, priors))
    uses_paper_data = (
        data is None and not changed and is_paper_study(study or DEFAULT_STUDY, request.models)
    )
    with open_output_directory(out, [*request.list_files(*FIGURE_NAMES), *FILES]) as directory:
        # First, because data that look misread are rejected here.
        results = (compare_models if len(request.models) > 1 else fit_models)(
            loaded, table, request.models, noise, seed, tol, inferred=request.inferred, jobs=jobs
        )
        if uses_paper_data:
            paper = fit_paper_variants(loaded, table, seed)
            designs = build_paper_designs(loaded, table, seed)
            fits = paper[ALL_SIX]
        else:
            paper, designs = {}, choose_designs(loaded, table, seed)
            fits = {model: (f.problem, f.run) for model, f in results.fits.models.items()}
        steps = run_steps(designs, fits, simulations, seed, jobs)
        supplement = build_paper_supplement(results, designs, paper) if paper else None
        report = build_workflow_report(
            results, designs, steps, supplement, data is None, request.command
        )
        if directory:
            write_results(directory, results, report)
    return WorkflowResult(report, results, steps, paper)


def _encode_steps(step: StepResults) -> dict[str, Any]:
    calibration, check = step.calibration, step.on_data.check
    ranks = {
        name: {
            "coverage": {
                f"{i:g}": ranks.count_covered(i) / calibration.simulations for i in INTERVALS
            },
            "coverage_probability": {
                f"{i:g}": ranks.compute_coverage_p_value(i) for i in INTERVALS
            },
            "histogram": ranks.histogram.tolist(),
            "uniformity_probability": ranks.uniformity_p_value,
        }
        for name, ranks in calibration.ranks.items()
    }
    return {
        "prior_check": encode_fields(step.prior_check, PRIOR_CHECK_KEYS),
        "pseudodata": {"truth": dict(step.truth), **_encode_run(step.on_pseudodata.run)},
        "validation": {
            "simulations": calibration.simulations,
            "unconverged": calibration.unconverged,
            "failures": calibration.failures,
            "ranks": ranks,
        },
        "inference": _encode_run(step.on_data.run),
        "posterior_check": encode_fields(check, POSTERIOR_CHECK_KEYS),
    }


def _encode_run(run: Run) -> dict[str, Any]:
    parameters = {
        name: encode_fields(row, SUMMARY_KEYS) for name, row in run.posterior.summary.items()
    }
    return {"parameters": parameters, "log_z": float(run.log_z), "log_z_err": float(run.log_z_err)}
