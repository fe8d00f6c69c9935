"""The report of a sweep: the recommendation, the thresholds, and the settings behind them."""

from collections.abc import Mapping, Sequence

from bayesfactor.design.batch_evidence import Agreement
from bayesfactor.design.noise_free import EvidenceCurve
from bayesfactor.design.plan import SweepOutput
from bayesfactor.design.series import DesignSeries
from bayesfactor.fitting.input_errors.treatment import MAX_LOG_B_ERROR
from bayesfactor.formatting import format_unit, join_names
from bayesfactor.option_names import format_option
from bayesfactor.report.design.figures import build_log_b_plot
from bayesfactor.report.design.power import (
    build_power_files,
    build_power_section,
    format_power_advice,
)
from bayesfactor.report.design.precision_map import build_precision_file, build_precision_plot
from bayesfactor.report.design.repeats import describe_point_cap, describe_required_repeats
from bayesfactor.report.design.tables import (
    build_curve_files,
    build_jeffreys_table,
    build_settings_table,
    describe_instrument,
    format_threshold,
)
from bayesfactor.report.document import Report, Section
from bayesfactor.report.table import Table
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

MAX_WARNINGS = 10


def build_sweep_report(
    results: SweepOutput, command: str, compare_commands: Mapping[str, str]
) -> Report:
    """`compare_commands` has, for each instrument, the analysis that the sweep assumes."""
    curves, config = results.curves, results.plan.configs[0]
    thresholds = Table(
        f"Largest {format_unit(config.design.axis_label)} that gives each level of evidence, "
        "without noise",
        [config.settings.instrument, *JEFFREYS_THRESHOLDS],
        [
            [c.instrument, *(format_threshold(t, config) for t in c.thresholds.values())]
            for c in curves
        ],
        note="Interpolated between designs "
        f"{config.design.format_value(config.settings.step)} apart. The errors cover "
        f"the Monte Carlo integration and the interpolation; a smaller {format_option('step')} "
        "narrows them.",
        name="thresholds",
    )
    sections, files = (
        [
            Section(
                "Thresholds", [build_log_b_plot(curves), thresholds, *describe_point_cap(config)]
            )
        ],
        build_curve_files(curves),
    )
    if count := results.plan.replicates:
        sections.append(build_power_section(results.power, count))
        files |= build_power_files(results.power)
        conclusion = [format_power_advice(curve, count) for curve in results.power]
    else:
        conclusion = [
            *map(_format_recommendation, curves),
            "These figures are for noise-free data, and about half of real experiments fall short "
            f"at a threshold. Add {format_option('replicates', '1000')} to find what most of them "
            "need.",
        ]
    conclusion.append(describe_required_repeats(results.required_repeats))
    conclusion += _describe_assumed_analysis(curves, compare_commands)
    if precision_map := results.precision_map:
        sections.append(Section("Any precision", [build_precision_plot(precision_map, curves)]))
        files |= build_precision_file(precision_map)
    sections += [
        Section("Settings", [build_settings_table([config]), build_jeffreys_table()]),
        build_checks_section(results),
    ]
    true, rival = config.models
    title = f"{config.study.title}: telling {true} from {rival}"
    return Report(title, conclusion, sections, command, list_sweep_warnings(results), files)


def build_checks_section(results: SweepOutput) -> Section:
    precision_map = results.precision_map
    groups: dict[str, Sequence[DesignSeries]] = {
        "noise-free curves": results.curves,
        "noisy experiments": results.power,
        "search for repeats": results.required_repeats,
        "precision map": [precision_map] if precision_map else [],
    }
    table = Table(
        "ln Z by two methods: ptemcee, and quadrature",
        ["part", "evidences", "by ptemcee", "by both", "RMS difference", "expected", "largest"],
        [
            [name, *_format_counts(parts), *_format_agreement(parts)]
            for name, parts in groups.items()
            if parts
        ],
    )
    total = len(results.cells)
    reused = f"{results.reused:,} of {total:,} cells were reused from an earlier run."
    notes = [*_describe_input_treatment(results), *[reused] * bool(results.reused)]
    return Section("Checks", [table, *notes])


def _describe_input_treatment(results: SweepOutput) -> list[str]:
    cells = results.cells
    if exact := [cell.exact_inputs for cell in cells if cell.exact_inputs]:
        names = sorted({name for cell_names in exact for name in cell_names})
        return [
            f"The errors of {join_names(names)} were treated exactly in {len(exact):,} of "
            f"{len(cells):,} cells, where first-order propagation could move ln B by more than "
            f"{MAX_LOG_B_ERROR}."
        ]
    config = results.plan.configs[0]
    has_input_errors = any(given.error for given in config.input_settings.values())
    if config.first_order or config.has_count_noise or not has_input_errors:
        return []
    return [
        f"Input errors were propagated to first order, which moves ln B by under {MAX_LOG_B_ERROR}."
    ]


def list_sweep_warnings(results: SweepOutput) -> list[str]:
    problems = [f"{part.convention}, {text}" for part in results.series for text in part.problems]
    if len(problems) > MAX_WARNINGS:
        problems[MAX_WARNINGS:] = [f"There are {len(problems) - MAX_WARNINGS} more like these."]
    return problems


def _format_counts(parts: Sequence[DesignSeries]) -> list[str]:
    cells = [cell for part in parts for cell in part.cells]
    return [f"{sum(c.evidence_count for c in cells):,}", f"{sum(c.sampled_count for c in cells):,}"]


def _format_agreement(parts: Sequence[DesignSeries]) -> list[str]:
    agreement = Agreement.from_checks(check for part in parts for check in part.checks)
    if agreement is None:
        return ["0", "", "", ""]
    return [
        f"{agreement.count:,}",
        *(f"{x:.4f}" for x in (agreement.rms, agreement.expected_rms, agreement.largest)),
    ]


def _describe_assumed_analysis(
    curves: Sequence[EvidenceCurve], compare_commands: Mapping[str, str]
) -> list[str]:
    config, paragraphs = curves[0].config, []
    subject = "the data"
    if config.repeats > 1 and not config.has_count_noise:
        subject = f"the means of each value's {config.repeats} readings"
    for curve in curves:
        opening = f"{describe_instrument(curve)}, this assumes that {subject} are analysed with:"
        paragraphs += [opening, compare_commands[curve.instrument]]
    settings = config.settings
    if settings.per_row or settings.ignored_errors or settings.inflate_errors:
        paragraphs.append(
            f"The {config.convention} convention treats the inputs' errors differently from "
            "compare, which counts each once, so the two can give different values of ln B."
        )
    return paragraphs


def _format_recommendation(curve: EvidenceCurve) -> str:
    design, settings = curve.config.design, curve.config.settings
    true, rival = curve.config.models
    opening = describe_instrument(curve)
    if curve.problems:
        return f"{opening} there is no recommendation; see the warnings."
    reached = {
        level_name: x
        for level_name in JEFFREYS_THRESHOLDS
        if (x := curve.recommend_design(level_name)) is not None
    }
    limit = f"no {design.name} up to {design.format_value(settings.last)}"
    if not reached:
        return f"{opening}, {limit} can be relied on for even weak evidence for the {true} model."
    level_name, needed = list(reached.items())[-1]
    advice = (
        f"take the {design.name} up to at least {design.format_value(needed)} for {level_name} "
        f"evidence for the {true} model over the {rival} model"
    )
    if level_name == "strong":
        return f"{opening}, {advice}."
    return f"{opening}, {limit} can be relied on for strong evidence; {advice}."
