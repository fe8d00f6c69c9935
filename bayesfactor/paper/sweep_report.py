"""Tables 2, 3 and 4 of Heffernan's paper (arXiv:2104.08621), with its values beside ours."""

import csv
from dataclasses import replace

from bayesfactor.design.noise_free import EvidenceCurve
from bayesfactor.design.plan import SweepOutput
from bayesfactor.paper.analysis import CONVENTIONS
from bayesfactor.report.design.figures import build_log_b_plot
from bayesfactor.report.design.sweep import build_checks_section, list_sweep_warnings
from bayesfactor.report.design.tables import (
    build_curve_files,
    build_jeffreys_table,
    build_settings_table,
    format_threshold,
)
from bayesfactor.report.document import Report, Section
from bayesfactor.report.table import Table
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS
from bayesfactor.study.loader import EXPERIMENTS

PAPER_ODDS = (
    ("≤ 3 : 1", "< 0.750"),
    ("≈ 3 : 1", "0.750"),
    ("≈ 12 : 1", "0.923"),
    ("≈ 150 : 1", "0.993"),
)


def build_paper_report(results: SweepOutput, command: str) -> Report:
    curves = results.curves
    with (EXPERIMENTS / "pendulum-paper.csv").open(encoding="utf-8") as file:
        paper = {row["timer"]: row for row in csv.DictReader(file)}
    ours = {timer: [curve for curve in curves if curve.instrument == timer] for timer in paper}
    configs = [curve.config for curve in ours["photodiode"]]
    caveat = f"published: {configs[0].settings.note}"
    table_3 = Table(
        "Table 3. Largest angle (deg) that gives each level of evidence for the exact model",
        ["timer", "evidence", "paper", *CONVENTIONS],
        [
            [timer, level_name, paper[timer][level_name]]
            + [
                format_threshold(curve.thresholds[level_name], curve.config)
                for curve in ours[timer]
            ]
            for timer in paper
            for level_name in JEFFREYS_THRESHOLDS
        ],
        caveat,
        "table3",
    )
    table_4 = Table(
        "Table 4. The strong threshold to the nearest 5°, or 45° if it is never reached",
        ["timer", "paper", *CONVENTIONS],
        [
            [timer, paper[timer]["recommended"], *map(_format_rounded, ours[timer])]
            for timer in paper
        ],
        caveat,
        "table4",
    )
    plot = build_log_b_plot(curves)
    tables = [_build_table_2(), table_3, table_4]
    return Report(
        title="The pendulum paper's thresholds, recomputed",
        conclusion=_format_conclusion(table_4),
        sections=[
            Section("Results", [replace(plot, caption=f"{plot.caption} {caveat}"), *tables]),
            Section("Settings", [build_settings_table(configs, in_terminal=False)]),
            build_checks_section(results),
        ],
        command=command,
        warnings=list_sweep_warnings(results),
        files=build_curve_files(curves),
    )


def _build_table_2() -> Table:
    ours = build_jeffreys_table("Table 2. The Jeffreys scale", in_terminal=True)
    return replace(
        ours,
        header=[*ours.header, "paper's odds", "paper's probability"],
        rows=[[*row, *paper] for row, paper in zip(ours.rows, PAPER_ODDS, strict=True)],
        note="The paper's probabilities follow from its rounded odds.",
        name="table2",
    )


def _format_rounded(curve: EvidenceCurve) -> str:
    strong = curve.thresholds["strong"]
    return f"{5 * round(strong.value / 5) if strong else curve.config.settings.last:g}°"


def _format_conclusion(table_4: Table) -> list[str]:
    timers, paper, *columns = zip(*table_4.rows, strict=True)
    readings = [
        f"{', '.join(column)} under {convention}"
        for convention, column in zip(CONVENTIONS, columns, strict=True)
    ]
    return [
        f"For the {', '.join(timers[:-1])} and {timers[-1]}, the paper recommends largest angles "
        f"of {', '.join(paper)}. Recomputed, they are {'; '.join(readings)}.",
        "The paper's rounding can fall short of a threshold. For a lab manual, run "
        "`bayesfactor sweep` with your own apparatus.",
    ]
