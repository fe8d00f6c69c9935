"""The workflow's report: the five steps, then the comparison of the models."""

from dataclasses import dataclass, replace

from bayesfactor.fitting.comparison import Comparison
from bayesfactor.fitting.noise_selection import FitResults
from bayesfactor.report.document import Report, Section
from bayesfactor.report.fitting.comparison import (
    build_comparison_sections,
    format_comparison_conclusion,
)
from bayesfactor.report.fitting.fit import (
    build_data_section,
    build_fit_report,
    build_results_plot,
    describe_noise,
)
from bayesfactor.report.fitting.models import build_models_section
from bayesfactor.report.fitting.warnings import describe_misfits, list_warnings
from bayesfactor.report.plot import Plot
from bayesfactor.report.runs.tables import build_diagnostics_table, build_priors_table
from bayesfactor.report.validation import sections as parts
from bayesfactor.validation.steps import Designs

FIGURE_NAMES = (*parts.FIGURES, "ranks", "residuals")
FILES = ("replicates.csv",)


@dataclass(frozen=True)
class Supplement:
    """Report content for steps that ran under other assumptions than the comparison did."""

    introduction: str
    assumptions: str
    residual_plot: Plot
    section: Section
    warnings: list[str]


def build_workflow_report(
    results: FitResults,
    designs: Designs,
    steps: parts.AllSteps,
    supplement: Supplement | None,
    own_data: bool,
    command: str,
) -> Report:
    """Build the report of `workflow`."""
    study = results.fits.best.problem.study
    runs = {model: model_fit.run for model, model_fit in results.fits.models.items()}
    if isinstance(results, Comparison):
        conclusion, ending = (
            format_comparison_conclusion(results),
            build_comparison_sections(results),
        )
    else:
        conclusion, ending = list(build_fit_report(results, command).conclusion), []
    checks, warnings = parts.describe_checks(steps), list_warnings(results)
    if supplement:
        opening, residuals = supplement.introduction, supplement.residual_plot
        checks = f"{supplement.assumptions} {checks}"
        priors = Section("The comparison's priors", [build_priors_table(runs)])
        ending = [supplement.section, *ending, priors]
        warnings += supplement.warnings
    else:
        opening, residuals = describe_noise(results), build_results_plot(results)
        ending = [_remove_shown_items(section, opening, residuals) for section in ending]
    read = build_data_section(results)
    sections = [
        replace(read, items=[*read.items, opening]),
        build_models_section(results.fits),
        parts.build_prior_section(steps),
        parts.build_prior_check_section(study, designs, steps),
        parts.build_validation_section(study, designs, steps),
        parts.build_inference_section(steps, own_data),
        parts.build_posterior_check_section(study, designs, steps, residuals),
        *ending,
        Section("Diagnostics", [build_diagnostics_table(runs)]),
    ]
    return Report(
        f"{study.title}: from the prior to the predictive check",
        [*conclusion, checks],
        sections,
        command,
        [*warnings, *parts.list_step_warnings(steps)],
        {FILES[0]: parts.format_replicates_csv(study, designs.replicated, steps)},
        has_misfit=bool(describe_misfits(results)),
    )


def _remove_shown_items(section: Section, sentence: str, plot: Plot) -> Section:
    """Leaves out what the steps have shown already."""
    items = [i for i in section.items if i != sentence and getattr(i, "name", "") != plot.name]
    return replace(section, items=items)
