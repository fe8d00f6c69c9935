"""A comparison of models in words, tables and figures. The workflow ends with the same pieces."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from bayesfactor.fitting.comparison import Comparison, rank_fits
from bayesfactor.fitting.model_fit import FitSet
from bayesfactor.formatting import format_numerical_estimate, join_names
from bayesfactor.report.document import Report, Section
from bayesfactor.report.fitting.figures import get_abscissa
from bayesfactor.report.fitting.fit import (
    build_data_section,
    build_results_plot,
    describe_estimates,
    describe_noise,
    format_estimates,
)
from bayesfactor.report.fitting.models import build_models_section
from bayesfactor.report.fitting.odds import describe_odds
from bayesfactor.report.fitting.sensitivity import build_sensitivity_section
from bayesfactor.report.fitting.small_angle import describe_small_angle_limit
from bayesfactor.report.fitting.warnings import NOISE_DESCRIPTIONS, describe_misfits, list_warnings
from bayesfactor.report.runs.tables import (
    build_diagnostics_table,
    build_priors_table,
    build_summary_table,
)
from bayesfactor.report.table import Table
from bayesfactor.runs.ranking import INCONCLUSIVE, JEFFREYS_THRESHOLDS

EVIDENCE_NOTE = (
    "Z is the probability of the data under a model, and ln B is the difference of two values of "
    "ln Z. A parameter's ± is one standard deviation."
)


class _LazyTables(Sequence[Table]):
    """Tables that cost a good part of a run, and that only the HTML page shows."""

    def __init__(self, build_tables: Callable[[], list[Table]]) -> None:
        self._make = cache(build_tables)

    def __getitem__(self, index: Any) -> Any:
        return self._make()[index]

    def __len__(self) -> int:
        return len(self._make())


def build_comparison_report(comparison: Comparison, command: str) -> Report:
    runs = comparison.ranking.runs

    def build_detail_tables() -> list[Table]:
        tables = [
            build_summary_table(run, caption=f"The {model} model") for model, run in runs.items()
        ]
        return [*tables, build_diagnostics_table(runs)]

    sections = [
        build_data_section(comparison),
        build_models_section(comparison.fits),
        *build_comparison_sections(comparison),
        Section("Priors", [build_priors_table(runs)]),
        Section("Posteriors and diagnostics", _LazyTables(build_detail_tables), in_terminal=False),
    ]
    return Report(
        f"{comparison.fits.best.problem.study.title}: which model do the data prefer?",
        format_comparison_conclusion(comparison),
        sections,
        command,
        list_warnings(comparison),
        has_misfit=bool(describe_misfits(comparison)),
    )


def build_comparison_sections(comparison: Comparison) -> list[Section]:
    """The evidences, the fits and the sensitivity to the priors."""
    items: list[str | Table] = [
        describe_noise(comparison),
        build_evidence_table(comparison.fits, "Evidence", EVIDENCE_NOTE),
    ]
    if first := comparison.superseded:
        ranking = rank_fits(first)
        caption = f"Second, with {NOISE_DESCRIPTIONS[first.noise]} alone"
        note = (
            f"At face value, ln B = {ranking.log_b:.1f} for {ranking.best} over "
            f"{ranking.runner_up}. The verdict does not rest on this."
        )
        items.append(build_evidence_table(first, caption, note))
    return [
        Section("Model comparison", [*items, build_results_plot(comparison)]),
        build_sensitivity_section(comparison.sensitivity),
    ]


def format_comparison_conclusion(comparison: Comparison) -> list[str]:
    ranking = comparison.ranking
    if not ranking.converged:
        return [ranking.verdict]
    sentences = [
        _format_verdict(comparison),
        *_explain_inconclusive(comparison),
        *_describe_rejected_models(comparison.fits),
        *map(describe_estimates, comparison.fits.tied_fits),
        *comparison.checks.prior_effects,
    ]
    return [
        " ".join(sentences),
        describe_odds(ranking),
        *describe_small_angle_limit(comparison.fits),
    ]


def _format_verdict(comparison: Comparison) -> str:
    ranking, misfits = comparison.ranking, describe_misfits(comparison)
    if not misfits:
        return ranking.verdict
    return (
        f"{ranking.verdict.removesuffix('.')}, but {ranking.best} fails its fit check: it "
        f"{join_names(misfits)}."
    )


def build_evidence_table(fits: FitSet, caption: str, note: str = "") -> Table:
    probabilities, stated = rank_fits(fits).probabilities, fits.noise.is_fixed
    rows = []
    for model, model_fit in fits.models.items():
        probability = probabilities[model]
        row = [model, format_numerical_estimate(model_fit.run.log_z, model_fit.run.log_z_err)]
        row += [
            "> 0.999"
            if probability > 0.999
            else "< 0.001"
            if probability < 0.001
            else f"{probability:.3f}"
        ]
        row += [f"{model_fit.chi_square:.1f} / {model_fit.dof}"] * stated
        first, *others = format_estimates(model_fit, with_noise=True)
        rows += [[*row, first], *([*[""] * len(row), other] for other in others)]
    header = ["model", "ln Z", "probability", *["χ² / dof"] * stated, "parameters"]
    return Table(caption, header, rows, note)


def _describe_rejected_models(fits: FitSet) -> list[str]:
    """The verdict names only the first two models."""
    floor = fits.best.run.log_z - JEFFREYS_THRESHOLDS["strong"]
    rejected = [
        model for model, model_fit in list(fits.models.items())[2:] if model_fit.run.log_z < floor
    ]
    return [f"There is strong evidence against {join_names(rejected)}."] if rejected else []


def _explain_inconclusive(comparison: Comparison) -> list[str]:
    best, runner_up, *_ = comparison.fits.models.values()
    study, columns = best.problem.study, comparison.data.columns
    pair = [model_fit.problem.likelihood.curve for model_fit in (best, runner_up)]
    inputs = list(dict.fromkeys(name for curve in pair for name in curve.inputs))
    constant = not any(columns[name].value.ndim for name in inputs)
    if constant or (comparison.fits.has_equal_curves and pair[0].parameters):
        distinguishing = [
            name for name in inputs if not all(name in curve.inputs for curve in pair)
        ]
        labels = [study.quantities[name].label or name for name in distinguishing or inputs]
        where = f"At one {' and one '.join(labels)}" if constant and labels else "On these rows"
        same = pair[0].parameters == pair[1].parameters and len(pair[0].parameters) == 1
        how = f"a rescaling of {pair[0].parameters[0]}" if same else "their parameters' values"
        if all(curve.parameters for curve in pair):
            return [
                f"{where} the two models differ only by {how}, so the data can't tell them "
                "apart, and ln B reflects only the priors."
            ]
    if comparison.ranking.strength != INCONCLUSIVE:
        return []
    name, _, _ = get_abscissa(study, comparison.data)
    remedy = f"a wider range of {name}, " if name else ""
    gap = comparison.fits.separation
    reason = f": their best fits differ by at most {gap:.2g} of a row's error" * (gap < 1)
    return [f"The data can't tell them apart{reason}. Try {remedy}more rows or finer readings."]
