"""What noisy repeats of a sweep's experiments show: advice, tables and files."""

from collections.abc import Sequence

import numpy as np

from bayesfactor.design.power import (
    CONFIDENCE,
    MAX_UNSTATED_REPLICATES,
    PERCENTILES,
    POWER_TARGETS,
    PowerCurve,
)
from bayesfactor.model.data import ERROR_SUFFIX
from bayesfactor.report.design.power_figures import build_power_plot, build_spread_plot
from bayesfactor.report.design.tables import (
    describe_instrument,
    format_threshold,
    list_design_columns,
    list_threshold_cells,
    list_threshold_columns,
)
from bayesfactor.report.document import Section
from bayesfactor.report.table import Table, format_csv
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

ADVISED_POWERS = (0.8, 0.95)


def build_power_section(curves: Sequence[PowerCurve], count: int) -> Section:
    config = curves[0].config
    instrument, true = config.settings.instrument, config.models[0]
    caption = (
        f"Largest {config.design.axis_label} at which a share of noisy experiments reaches "
        f"each level, if {true} is true"
    )
    tables = [_build_threshold_table(curves, caption, count, "power_thresholds")]
    if unstated := _list_unstated_curves(curves):
        caption = "The same, if the data come without error bars"
        tables += [_build_threshold_table(unstated, caption, min(count, MAX_UNSTATED_REPLICATES))]
    misleading = Table(
        "Misleading evidence: the share of experiments that favour the wrong model",
        [
            instrument,
            "true model",
            *(f"{level_name} or more" for level_name in JEFFREYS_THRESHOLDS),
        ],
        [
            [
                c.instrument,
                truth,
                *(
                    _format_misleading_rate(c, truth, wrong, level_name)
                    for level_name in JEFFREYS_THRESHOLDS
                ),
            ]
            for truth, wrong in (config.models[::-1], config.models)
            for c in curves
        ],
        "The mean over all designs, and in brackets the highest at any one.",
        "misleading",
    )
    plots = [build_power_plot(curves, count), build_spread_plot(curves)]
    return Section("Noisy experiments", [plots[0], *tables, misleading, plots[1]])


def _build_threshold_table(
    curves: Sequence[PowerCurve], caption: str, count: int, name: str = ""
) -> Table:
    config = curves[0].config
    return Table(
        caption,
        [
            config.settings.instrument,
            "evidence",
            *(f"{fraction:.0%}" for fraction in POWER_TARGETS),
        ],
        [
            [
                c.instrument,
                level_name,
                *(format_threshold(c.threshold(level_name, s), config) for s in POWER_TARGETS),
            ]
            for c in curves
            for level_name in JEFFREYS_THRESHOLDS
        ],
        f"From {count:,} experiments at each design, with {CONFIDENCE:.0%} confidence intervals.",
        name,
    )


def _list_unstated_curves(curves: Sequence[PowerCurve]) -> list[PowerCurve]:
    return [unstated for curve in curves if (unstated := curve.without_error_bars)]


def _describe_unstated_power(curve: PowerCurve, evidence_level: str, design_value: float) -> str:
    """Compare the power at `design_value` with and without error bars on the observed values."""
    if (unstated := curve.without_error_bars) is None:
        return ""
    config, index = curve.config, list(curve.designs).index(design_value)
    with_errors, without_errors = (
        c.probability(config.models[0], evidence_level)[index] for c in (curve, unstated)
    )
    needed = unstated.recommend_design(evidence_level, ADVISED_POWERS[0])
    remedy = (
        f"need {config.design.format_value(needed)} for {ADVISED_POWERS[0]:.0%}"
        if needed is not None
        else f"are not shown to reach {ADVISED_POWERS[0]:.0%} by "
        + config.design.format_value(config.settings.last)
    )
    return (
        f" At {config.design.format_value(design_value)}, {with_errors:.0%} see it if they give "
        f"{config.study.observed}{ERROR_SUFFIX}, and {without_errors:.0%} if they state no "
        f"error bars; the latter {remedy}."
    )


def format_power_advice(curve: PowerCurve, count: int) -> str:
    design, last = curve.config.design, curve.config.settings.last
    true, rival = curve.config.models
    opening = describe_instrument(curve)
    if curve.problems:
        return f"{opening} there is no recommendation for noisy data; see the warnings."
    fractions = [
        f"{curve.probability(true, level_name)[-1]:.0%}" for level_name in JEFFREYS_THRESHOLDS
    ]
    at_most = (
        f"at {design.format_value(last)}, {fractions[0]} of {count:,} noisy experiments saw at "
        f"least weak evidence for {true}, {fractions[1]} moderate and {fractions[2]} strong"
    )
    for level_name in reversed(JEFFREYS_THRESHOLDS):
        most, nearly_all = (
            curve.recommend_design(level_name, fraction) for fraction in ADVISED_POWERS
        )
        if most is None:
            continue
        advice = (
            f"take the {design.name} up to at least {design.format_value(most)}, and "
            f"{ADVISED_POWERS[0]:.0%} or more of noisy experiments will see {level_name} evidence "
            f"for the {true} model"
        )
        if nearly_all is not None:
            where = "do, in fact" if nearly_all == most else f"at {design.format_value(nearly_all)}"
            advice += f" ({ADVISED_POWERS[1]:.0%} or more {where})"
        wrong = round(count * curve.probability(rival, level_name)[curve.designs == most][0])
        advice += (
            f". With {rival} true, {wrong:,} of {count:,} saw it at {design.format_value(most)}."
        )
        advice += _describe_unstated_power(curve, level_name, most)
        return f"{opening}, {advice}" + ("" if level_name == "strong" else f" Even {at_most}.")
    if unstated := curve.without_error_bars:
        at_most += f"; without error bars, {unstated.probability(true, 'weak')[-1]:.0%} saw weak"
    return (
        f"{opening}, no {design.name} up to {design.format_value(last)} is shown to give "
        f"{ADVISED_POWERS[0]:.0%} of experiments even weak evidence: {at_most}."
    )


def build_power_files(curves: Sequence[PowerCurve]) -> dict[str, str | bytes]:
    config = curves[0].config
    power, spread, designs = [], [], []
    for curve in curves:
        label = (curve.convention, curve.instrument)
        for truth in config.models:
            bands = np.round(list(curve.get_percentiles(truth).values()), 4).T
            spread += [(*label, x, truth, *b) for x, b in zip(curve.designs, bands, strict=True)]
            for level_name in JEFFREYS_THRESHOLDS:
                points = zip(curve.designs, curve.probability(truth, level_name), strict=True)
                power += [(*label, x, truth, level_name, probability) for x, probability in points]
        designs += [
            (
                *label,
                level_name,
                fraction,
                *list_threshold_cells(curve.threshold(level_name, fraction)),
            )
            for level_name in JEFFREYS_THRESHOLDS
            for fraction in POWER_TARGETS
        ]
    where = [*list_design_columns(config), "truth"]
    measures = ["evidence", "share", *list_threshold_columns(config)]
    return {
        "power.csv": format_csv([*where, "evidence", "probability"], power),
        "spread.csv": format_csv([*where, *(f"log_b_p{p}" for p in PERCENTILES)], spread),
        "power_thresholds.csv": format_csv([*where[:2], *measures], designs),
    }


def _format_misleading_rate(curve: PowerCurve, truth: str, wrong: str, level_name: str) -> str:
    rates = curve.probability(truth, level_name, favoured=wrong)
    rates = rates[~np.isnan(rates)]
    return f"{rates.mean():.2%} ({rates.max():.1%})" if len(rates) else "?"
