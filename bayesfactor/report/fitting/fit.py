"""What `compare` and `fit` both say: the data, the noise, the estimates, and causes for doubt."""

from collections.abc import Mapping
from typing import Any

from bayesfactor.fitting.input_errors.treatment import MAX_LOG_B_ERROR
from bayesfactor.fitting.model_fit import FIT_P_THRESHOLD, ModelFit
from bayesfactor.fitting.noise_selection import FitResults, NoiseReason
from bayesfactor.fitting.problem import EXACT_TREATMENTS, PLACEHOLDER
from bayesfactor.formatting import (
    format_to_precision,
    format_unit,
    format_with_uncertainty,
    join_names,
)
from bayesfactor.report.document import Report, Section
from bayesfactor.report.fitting.figures import build_fit_plot
from bayesfactor.report.fitting.models import build_models_section
from bayesfactor.report.fitting.small_angle import describe_small_angle_limit
from bayesfactor.report.fitting.warnings import (
    NOISE_DESCRIPTIONS,
    describe_misfits,
    format_chi_square,
    list_warnings,
)
from bayesfactor.report.plot import Plot
from bayesfactor.report.runs.figures import build_corner_plot, build_trace_plot
from bayesfactor.report.runs.tables import (
    build_diagnostics_table,
    build_priors_table,
    build_summary_table,
)

_PASSED, _FAILED = f"(p ≥ {FIT_P_THRESHOLD})", f"(p < {FIT_P_THRESHOLD})"
_REASONS = {
    NoiseReason.REQUESTED: "as asked",
    NoiseReason.STUDY: "as the study says",
    NoiseReason.ERRORS_PASS: f"since a model fits within them {_PASSED}",
    NoiseReason.ERRORS_FAIL: f"since nothing fitted agrees with the stated errors {_FAILED}",
    NoiseReason.NO_ERRORS: "since there are no error bars",
    NoiseReason.COUNTS: f"since the readings are counts and a model fits within them {_PASSED}",
    NoiseReason.COUNTS_FAIL: f"since nothing fitted agrees with Poisson counting errors {_FAILED}",
    NoiseReason.OUTLIERS: "since outliers would otherwise sway the result",
}
_TREATMENT_DESCRIPTIONS = {
    "parameter": "fitted as a parameter",
    "integrated": "integrated numerically in each row",
    "first-order": "propagated to first order",
    "negligible": "left out as negligible",
}


def build_fit_report(results: FitResults, command: str, opening: str = "") -> Report:
    model_fit = results.fits.best
    model, run = model_fit.problem.model, model_fit.run
    conclusion = " ".join([describe_estimates(model_fit), *results.checks.prior_effects])
    if not run.converged:
        conclusion = "No result: the chains have not converged."
    items: list[Any] = [describe_noise(results)]
    if results.fits.noise.is_fixed:
        items[0] += f" {format_chi_square(model_fit)}."
    items += [build_summary_table(run, model_fit.seconds, f"Posterior of the {model} model")]
    has_parameters = PLACEHOLDER not in model_fit.problem.parameters
    if has_parameters:
        items += [_describe_mode(model_fit)]
    if first := results.superseded:
        values = ", ".join(format_estimates(first.best))
        items += [f"Second, with {NOISE_DESCRIPTIONS[first.noise]} alone: {values}."]
    runs = {model: run}
    sections = [
        build_data_section(results),
        build_models_section(results.fits),
        Section("Fit", [*items, build_results_plot(results)]),
        Section(
            "Priors and diagnostics", [build_priors_table(runs), build_diagnostics_table(runs)]
        ),
    ]
    if has_parameters:
        sections += [
            Section("Chains", [build_corner_plot(run), build_trace_plot(run)], in_terminal=False)
        ]
    title = f"{model_fit.problem.study.title}: the {model} model"
    return Report(
        title,
        [f"{opening} {conclusion}".strip(), *describe_small_angle_limit(results.fits)],
        sections,
        command,
        list_warnings(results),
        has_misfit=bool(describe_misfits(results)),
    )


def _describe_mode(model_fit: ModelFit) -> str:
    values = []
    for name, parameter in model_fit.problem.parameters.items():
        mode, sd = model_fit.mode[name], model_fit.estimates[name][1]
        # A skewed posterior can be far wider than its mode, which keeps three significant digits.
        shown = format_to_precision(mode, min(sd, abs(mode) / 10) or sd)
        text = f"{name} = {shown} {format_unit(parameter.unit)}".rstrip()
        text += " (its prior's limit)" * (mode in parameter.prior.distribution.support())
        values += [] if parameter.switch else [text]
    return f"The posterior is highest at {', '.join(values)}."


def build_data_section(results: FitResults) -> Section:
    return Section("What was read", [" ".join(results.data.notes)])


def build_results_plot(results: FitResults) -> Plot:
    fits = {
        model: (model_fit.problem, model_fit.run)
        for model, model_fit in results.fits.models.items()
    }
    return build_fit_plot(results.data, fits, results.outlier_rows.tolist())


def describe_noise(results: FitResults) -> str:
    likelihood = results.fits.best.problem.likelihood
    added = likelihood.noise.scatter and likelihood.columns[likelihood.observed].error is not None
    description = "the stated errors plus " * bool(added) + NOISE_DESCRIPTIONS[results.fits.noise]
    sentences = [f"Noise: {description}, {_REASONS[results.reason]}."]
    if likelihood.noise.counts and results.data.columns[likelihood.observed].error is not None:
        sentences.append(f"The error bars of {likelihood.observed} are not used.")
    return " ".join([*sentences, *_describe_input_errors(results.fits.input_treatments)])


def _describe_input_errors(treatments: Mapping[str, str]) -> list[str]:
    clauses = [
        f"{join_names(names)} {description}"
        for kind, description in _TREATMENT_DESCRIPTIONS.items()
        if (names := [name for name in treatments if treatments[name] == kind])
    ]
    if not clauses:
        return []
    is_exact = set(treatments.values()) <= set(EXACT_TREATMENTS)
    accuracy = "exact" if is_exact else f"accurate to {MAX_LOG_B_ERROR} in ln B"
    return [f"Input errors ({accuracy}): {'; '.join(clauses)}."]


def list_quoted_parameters(model_fit: ModelFit, *, with_noise: bool = False) -> list[str]:
    problem = model_fit.problem
    names = [name for name in problem.mean_parameters if name not in problem.nuisance_inputs]
    names = [name for name in names if not problem.parameters[name].switch]
    scatter = problem.likelihood.noise.scatter
    return [*names, scatter] if scatter and (with_noise or not names) else names


def format_estimates(model_fit: ModelFit, *, with_noise: bool = False) -> list[str]:
    return [
        f"{name} = {format_with_uncertainty(*model_fit.estimates[name])} "
        f"{format_unit(model_fit.problem.parameters[name].unit)}".rstrip()
        for name in list_quoted_parameters(model_fit, with_noise=with_noise)
    ] or ["no free parameters"]


def describe_estimates(model_fit: ModelFit) -> str:
    verb = "has" if PLACEHOLDER in model_fit.problem.parameters else "gives"
    return f"The {model_fit.problem.model} model {verb} {', '.join(format_estimates(model_fit))}."
