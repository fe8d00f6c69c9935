"""What `compare` and `fit` share: their arguments, their files and their JSON."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesfactor.api.result import (
    format_command,
    format_source,
    format_study_argument,
    require_jobs,
)
from bayesfactor.arguments import resolve_seed
from bayesfactor.datasets.loader import load_study_and_dataset, suggest_alternative_study
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.fitting.checks.plausibility import override_expected_values
from bayesfactor.fitting.comparison import select_usable_models
from bayesfactor.fitting.model_fit import FitSet
from bayesfactor.fitting.noise_selection import FitResults
from bayesfactor.model.data import Dataset
from bayesfactor.option_names import format_option
from bayesfactor.progress import report_input
from bayesfactor.report.document import PAGE, Report
from bayesfactor.serialization import (
    SUMMARY_KEYS,
    encode_fields,
)
from bayesfactor.storage.output_directory import OutputDirectory, sanitize_filename
from bayesfactor.study.definition import Study
from bayesfactor.study.digest import describe_study, hash_json, list_code_digests
from bayesfactor.study.formula_options import DEFAULT_STUDY, FormulaOptions
from bayesfactor.study.loader import StudySource

SAVED_STUDY_FILE = "study.toml"


@dataclass(frozen=True)
class DataRequest:
    study: Study
    data: Dataset
    models: tuple[str, ...]
    inferred: tuple[str, ...]
    seed: int
    command: str
    # Whether the data lack an input of one of the study's default models.
    has_skipped_models: bool

    def list_files(self, *figures: str) -> list[str]:
        drawn = [f"{name}.{kind}" for name in figures for kind in ("png", "pdf")]
        saved = [SAVED_STUDY_FILE] if self.study.saved_text else []
        return [PAGE, *saved, *drawn, *map(_get_chain_file_name, self.models)]


def read_request(
    command: str,
    data: Any,
    study: StudySource | None,
    options: ReadOptions,
    *,
    models: Sequence[str] | str | None,
    infer: Collection[str] | str,
    expect: Mapping[str, str | float | None] | None,
    seed: int | None,
    jobs: int,
    formula_options: FormulaOptions | None = None,
    noise: str | None = None,
    **others: object,
) -> DataRequest:
    """Check the arguments and read the data. `others` are only repeated in the command line."""
    require_jobs(jobs)
    seed = resolve_seed(seed)
    formula_options = formula_options or FormulaOptions()
    given = [infer] if isinstance(infer, str) else infer
    inferred = tuple(name.strip() for names in given for name in names.split(","))
    loaded, dataset = load_study_and_dataset(study, data, options, formula_options, inferred, noise)
    loaded = override_expected_values(loaded, expect or {})
    chosen = loaded.choose_models(models)
    chosen, notes = (chosen, []) if models else select_usable_models(loaded, dataset, chosen)
    has_skipped_models = bool(notes)
    if command == "fit" and not models:
        notes = [f"The model is {chosen[0]}; choose another with {format_option('models')}."]
        chosen, notes = chosen[:1], notes if len(loaded.models) > 1 else []
    notes += filter(None, [suggest_alternative_study(loaded, dataset)])
    study_argument = format_study_argument(DEFAULT_STUDY if study is None else study)
    line = format_command(
        command,
        None if data is None else format_source(data, "DATA.csv"),
        study=None if formula_options.observed else study_argument,
        observed=formula_options.observed,
        formula=formula_options.formulas,
        prior=formula_options.priors,
        column=options.columns,
        set=options.settings,
        periods=options.periods,
        rows=options.rows,
        sheet=options.sheet,
        encoding=options.encoding,
        models=models,
        infer=inferred or None,
        expect=expect,
        noise=noise,
        **others,
        seed=seed,
    )
    dataset = replace(dataset, notes=(*dataset.notes, *loaded.notes, *notes))
    report_input(" ".join(dataset.notes))
    return DataRequest(loaded, dataset, chosen, inferred, seed, line, has_skipped_models)


def write_results(directory: OutputDirectory, results: FitResults, report: Report) -> None:
    for model, model_fit in results.fits.models.items():
        directory.write(_get_chain_file_name(model), model_fit.run.to_bytes())
    if saved_text := results.fits.best.problem.study.saved_text:
        directory.write(SAVED_STUDY_FILE, saved_text)
    report.write(directory, compute_results_digest(results, report.command))


def encode_results(results: FitResults, report: Report) -> dict[str, Any]:
    first = results.superseded
    return {
        "conclusion": " ".join(report.conclusion),
        "rows": results.data.row_count,
        "notes": list(results.data.notes),
        "warnings": list(report.warnings),
        "outlier_lines": results.outlier_lines,
        **_encode_fits(results.fits),
        "superseded": first and _encode_fits(first),
        "command": report.command,
    }


def _encode_fits(fits: FitSet) -> dict[str, Any]:
    models = {}
    for model, model_fit in fits.models.items():
        run, parameters = model_fit.run, {}
        for name, row in run.posterior.summary.items():
            described = {"unit": run.origin.units[name], "prior": run.origin.priors[name]}
            parameters[name] = encode_fields(row, SUMMARY_KEYS) | described
        entry: dict[str, Any] = {"parameters": parameters, "converged": run.converged}
        if run.ladder:
            entry |= {"log_z": float(run.log_z), "log_z_err": float(run.log_z_err)}
        if fits.noise.is_fixed:
            entry |= {"chi_square": model_fit.chi_square, "dof": model_fit.dof}
            entry |= {"fit_probability": model_fit.chi_square_p_value}
        models[model] = entry
    return {"noise": str(fits.noise), "input_errors": fits.input_treatments, "models": models}


def _get_chain_file_name(model: str) -> str:
    return f"chains/{sanitize_filename(model)}.h5"


def compute_results_digest(results: FitResults, command: str) -> str:
    fits = dict(sorted(results.fits.models.items()))
    study = results.fits.best.problem.study
    columns = {
        name: [np.asarray(column.value).tolist(), np.asarray(column.error).tolist(), column.shared]
        for name, column in results.data.columns.items()
    }
    # A Python model can also depend on state outside its code, which only its values reveal.
    log_likelihoods = [
        f"{fit.run.posterior.log_l.mean():.9g}"
        for model, fit in fits.items()
        if list_code_digests(study, [model])
    ]
    return hash_json([command, describe_study(study, list(fits)), columns, log_likelihoods])
