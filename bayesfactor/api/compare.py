"""`compare`: which model do these data prefer?"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bayesfactor.api.batch import BatchResult, compare_files, is_path_list, load_manifest
from bayesfactor.api.fit import SingleFitResult, run_fit
from bayesfactor.api.request import DataRequest, encode_results, read_request, write_results
from bayesfactor.api.result import (
    CommandResult,
    format_command,
    format_study_argument,
    require_jobs,
)
from bayesfactor.arguments import DEFAULT_TOL, require_tol, resolve_seed
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.errors import InputError
from bayesfactor.fitting.checks.prior_sensitivity import WIDTHS
from bayesfactor.fitting.comparison import Comparison, compare_models
from bayesfactor.fitting.noise_selection import FitResults
from bayesfactor.option_names import format_option
from bayesfactor.report.document import Report
from bayesfactor.report.fitting.comparison import build_comparison_report
from bayesfactor.report.fitting.sensitivity import describe_sensitivity
from bayesfactor.runs.ranking import Ranking
from bayesfactor.runs.run import Run
from bayesfactor.storage.output_directory import open_output_directory
from bayesfactor.study.formula_options import DEFAULT_STUDY, FormulaOptions
from bayesfactor.study.loader import StudySource, load_study


@dataclass(frozen=True, repr=False, eq=False)
class CompareResult(CommandResult):
    comparison: Comparison

    @property
    def ranking(self) -> Ranking:
        return self.comparison.ranking

    @property
    def runs(self) -> Mapping[str, Run]:
        """By model, best first."""
        return self.ranking.runs

    @property
    def best(self) -> str:
        return self.ranking.best

    @property
    def log_b(self) -> float:
        """Of the best model over the runner-up."""
        return float(self.ranking.log_b)

    @property
    def log_b_err(self) -> float:
        return self.ranking.log_b_err

    @property
    def strength(self) -> str:
        return self.ranking.strength

    @property
    def trusted(self) -> bool:
        return self.ranking.converged

    def to_dict(self) -> dict[str, Any]:
        sensitivity = self.comparison.sensitivity
        return {
            "best": self.best,
            "log_b": self.log_b,
            "log_b_err": self.log_b_err,
            "strength": self.strength,
            "converged": self.trusted,
            **encode_results(self.comparison, self.report),
            "sensitivity": {
                "widths": list(WIDTHS),
                "log_b": sensitivity.log_b.tolist(),
                "summary": describe_sensitivity(sensitivity),
            },
        }


def compare(
    data: Any = None,
    *,
    study: StudySource | None = None,
    observed: str | None = None,
    formulas: Mapping[str, str] | None = None,
    priors: Mapping[str, str] | None = None,
    manifest: str | os.PathLike[str] | None = None,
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
    tol: float = DEFAULT_TOL,
    seed: int = 0,
    jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
) -> CompareResult | SingleFitResult | BatchResult:
    """Compute the evidence of each rival model, and the verdict.

    Args:
        data: A file, a DataFrame or a dict of arrays. Without it, the study's own example.
            A list of files is a batch, in which each file is compared on its own.
        study: A built-in study's name, a TOML file, or a dict laid out like one. By default the
            pendulum, unless `observed` is given.
        observed: The column that `formulas` predict. The headings then define the quantities.
        formulas: Models by name, such as {"line": "a + b*x"}. They are added to the study's.
        priors: By parameter: "MEAN±SD" is normal and "LOW:HIGH" uniform, with an optional unit.
        manifest: A table with a column `file`, whose other columns give each file of a batch its
            own settings. Without `data`, it also lists the files.
        columns: Where quantities are, such as {"angle": "1:deg"}.
        settings: Quantities measured once, such as {"length": "0.95±0.001 m"}.
        periods: The number of periods in one timed reading.
        rows: A row filter, "FIRST:LAST" in lines or "NAME=LOW:HIGH".
        sheet: Which sheet of a workbook.
        encoding: Of a text file that is not UTF-8, UTF-16 or Windows-1252, such as "cp1250".
        noise: "stated", "inferred", "student-t", "lognormal", "poisson" or "negative-binomial".
            By default the data decide.
        models: The study's models to compare, if not its default ones.
        infer: Quantities that become parameters, with their measurement or readings as the prior.
        expect: Replaces the values that the study expects, such as {"g": 1.62} or {"g": None}.
        tol: The target standard error of each ln Z.
        seed: The same seed gives the same numbers.
        jobs: Processes that share the files of a batch, or the models of a large data set; -1 for
            one per core.
        out: A directory for the report, figures and chains. Without it, nothing is written.

    Returns:
        A `CompareResult`. If the data hold the inputs of only one default model, the result of
        `fit` for that model, which has no `best` or `log_b`. For a batch, a `BatchResult`, whose
        `files` hold each file's verdict and estimates, or its error.

    Raises:
        InputError: An argument, the study or the data are invalid or ambiguous, a fitted value is
            far from its expected one, or `out` can't be written.
    """
    require_tol(tol)
    require_jobs(jobs)
    seed = resolve_seed(seed)
    options = ReadOptions(columns, settings, periods, rows, sheet, encoding)
    formula_options = FormulaOptions(observed, formulas, priors)
    read_data = partial(
        read_request,
        "compare",
        study=study,
        formula_options=formula_options,
        models=models,
        infer=infer,
        expect=expect,
        seed=seed,
        jobs=jobs,
        noise=noise,
        tol=tol,
    )
    if manifest is None and not is_path_list(data):
        return _run_comparison(read_data(data, options=options), noise, tol, jobs, out)
    paths: Any = [data] if isinstance(data, str | os.PathLike) else data
    if paths is not None and not is_path_list(paths):
        raise InputError(f"with {format_option('manifest')}, the data must be files")
    study = DEFAULT_STUDY if study is None and not observed else study
    loaded = None if study is None else load_study(study)
    format_batch_command = partial(
        format_command,
        "compare",
        manifest=manifest,
        study=None if study is None else format_study_argument(study),
        observed=observed,
        formula=formulas,
        prior=priors,
        column=columns,
        set=settings,
        periods=periods,
        rows=rows,
        sheet=sheet,
        encoding=encoding,
        models=models,
        infer=infer if isinstance(infer, str) else tuple(infer) or None,
        expect=expect,
        noise=noise,
        tol=tol,
        seed=seed,
    )
    return compare_files(
        None if paths is None else list(map(os.fspath, paths)),
        None
        if manifest is None
        else load_manifest(Path(manifest), loaded, formula_options, encoding),
        options,
        partial(_analyse_file, read_data, noise, tol),
        title=loaded.title if loaded else f"Models of {observed}",
        format_batch_command=format_batch_command,
        jobs=jobs,
        out=out,
    )


def _analyse_file(
    read_data: Callable[..., DataRequest],
    noise: str | None,
    tol: float,
    path: str,
    options: ReadOptions,
) -> tuple[FitResults, Report]:
    result = _run_comparison(read_data(path, options=options), noise, tol, 1, None)
    return result.comparison if isinstance(result, CompareResult) else result.results, result.report


def _run_comparison(
    request: DataRequest,
    noise: str | None,
    tol: float,
    jobs: int,
    out: str | os.PathLike[str] | None,
) -> CompareResult | SingleFitResult:
    if request.has_skipped_models and len(request.models) == 1:
        opening = f"No verdict: these data hold the inputs of {request.models[0]} alone."
        return run_fit(request, noise, out, opening)
    with open_output_directory(out, request.list_files("fit", "sensitivity")) as directory:
        comparison = compare_models(
            request.study,
            request.data,
            request.models,
            noise,
            request.seed,
            tol,
            inferred=request.inferred,
            jobs=jobs,
        )
        report = build_comparison_report(comparison, request.command)
        if directory:
            write_results(directory, comparison, report)
    return CompareResult(report, comparison)
