"""The index page of a batch of files, and `summary.csv`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bayesfactor.batch.summary import Estimate, FileSummary
from bayesfactor.formatting import (
    format_numerical_estimate,
    format_unit,
    format_with_uncertainty,
    transliterate_symbols,
)
from bayesfactor.report.document import Report, Section
from bayesfactor.report.fitting.figures import MARKERS
from bayesfactor.report.plot import COLOURS, GREY, Plot
from bayesfactor.report.table import Link, Table, format_csv
from bayesfactor.runs.ranking import INCONCLUSIVE, JEFFREYS_THRESHOLDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY_FILE = "summary.csv"
ESTIMATES_PLOT = "estimates"
VERDICT_COLUMNS = ("file", "best", "log_b", "log_b_err", "strength", "error")
PANELS_PER_ROW = 3
# More names than this are unreadable, so the files are then only numbered.
MAX_LABELLED_FILES = 80
MAX_LABEL_LENGTH = 24
INCHES_PER_FILE = 0.17

# A parameter's name and unit.
ParameterKey = tuple[str, str]


def build_batch_report(
    title: str,
    summaries: Sequence[FileSummary],
    pages: Mapping[str, str],
    opening: str,
    warnings: Sequence[str],
    command: str,
) -> Report:
    """`pages` has the relative address of each file's own report, and `opening` what was read."""
    plots = [_build_estimates_plot(summaries)] if _group_estimates(summaries) else []
    messages = [
        f"{summary.file}: {text}"
        for summary in summaries
        for text in (
            [summary.error.removeprefix(summary.file).lstrip(",: ")] if summary.error else []
        )
    ]
    rows = [[summary.file, text] for summary in summaries for text in summary.warnings]
    tables = [Table("Warnings", ["file", "warning"], rows, in_terminal=False)] if rows else []
    sections = [
        Section("What was read", [opening]),
        Section("Results", [*plots, _build_results_table(summaries, pages)]),
        Section("Warnings", tables),
    ]
    return Report(
        f"{title}: {_count_files(len(summaries))}",
        [" ".join(_format_conclusion(summaries))],
        sections,
        command,
        [*warnings, *messages],
        {SUMMARY_FILE: _format_summary_csv(summaries)},
    )


def build_file_report(file: str, report: Report) -> Report:
    """Return `report` with the fit as its only figure, since each costs as much as a sampler run.

    The tables hold what the other figures show.
    """
    sections = [
        replace(
            section, items=[i for i in section.items if not isinstance(i, Plot) or i.name == "fit"]
        )
        for section in report.sections
    ]
    title = f"{file}. {report.title}"
    return replace(report, title=title, sections=sections, has_figure_files=False)


def _count_files(count: int) -> str:
    return f"{count} file" + "s" * (count != 1)


def _format_conclusion(summaries: Sequence[FileSummary]) -> list[str]:
    verdicts = Counter((s.strength, s.best) for s in summaries)
    clauses = [
        f"{count} with {strength} evidence for {best}"
        for level in reversed(JEFFREYS_THRESHOLDS)
        for (strength, best), count in verdicts.most_common()
        if strength == level
    ]
    other_counts = {
        INCONCLUSIVE: sum(s.strength == INCONCLUSIVE for s in summaries),
        "without a verdict": sum(not (s.strength or s.error) for s in summaries),
        "with an error and no result": sum(bool(s.error) for s in summaries),
    }
    clauses += [f"{count} {outcome}" for outcome, count in other_counts.items() if count]
    sentences = [f"{_count_files(len(summaries))}: {', '.join(clauses)}."]
    if warned_count := sum(bool(summary.warnings) for summary in summaries):
        sentences.append(f"There are warnings for {_count_files(warned_count)}.")
    return sentences


def _build_results_table(summaries: Sequence[FileSummary], pages: Mapping[str, str]) -> Table:
    rows = []
    for summary in summaries:
        file = Link(summary.file, pages[summary.file]) if summary.file in pages else summary.file
        log_b = ""
        if summary.log_b is not None:
            log_b = format_numerical_estimate(summary.log_b, summary.log_b_err or 0)
        first, *others = [
            f"{name} = {format_with_uncertainty(mean, sd)} {format_unit(unit)}".rstrip()
            for name, (mean, sd, unit) in summary.estimates.items()
        ] or [""]
        strength = "error" if summary.error else summary.strength or "no verdict"
        rows.append(
            [file, summary.best or "", log_b, strength, first, str(len(summary.warnings) or "")]
        )
        rows += [["", "", "", "", other, ""] for other in others]
    header = ["file", "best", "ln B", "evidence", "estimates", "warnings"]
    note = "ln B is for the best model over the next. The estimates are those of the best model."
    return Table("Results", header, rows, note)


def _format_summary_csv(summaries: Sequence[FileSummary]) -> str:
    names = list(dict.fromkeys(name for name, _ in _group_estimates(summaries)))
    header = [*VERDICT_COLUMNS, *(n + end for n in names for end in ("", "_err", "_unit"))]
    rows = []
    for s in summaries:
        # Excel reads a CSV file in the system's code page, which would garble χ² and ±.
        error, warnings = (
            transliterate_symbols(text, "ascii") for text in (s.error or "", " ".join(s.warnings))
        )
        cells = [cell for name in names for cell in s.estimates.get(name, (None,) * 3)]
        rows.append([s.file, s.best, s.log_b, s.log_b_err, s.strength, error, *cells, warnings])
    return format_csv([*header, "warnings"], rows)


def _group_estimates(summaries: Sequence[FileSummary]) -> dict[ParameterKey, dict[int, Estimate]]:
    """Return each parameter's estimates, by the index of their file."""
    groups: dict[ParameterKey, dict[int, Estimate]] = {}
    for index, summary in enumerate(summaries):
        for name, estimate in summary.estimates.items():
            groups.setdefault((name, estimate.unit), {})[index] = estimate
    return groups


def _list_file_labels(summaries: Sequence[FileSummary]) -> list[str]:
    names = [Path(summary.file).name for summary in summaries]
    if len(set(names)) < len(names):
        names = ["/".join(Path(summary.file).parts[-2:]) for summary in summaries]
    return [
        n if len(n) <= MAX_LABEL_LENGTH else f"{n[:12]}…{n[13 - MAX_LABEL_LENGTH :]}" for n in names
    ]


def _build_estimates_plot(summaries: Sequence[FileSummary]) -> Plot:
    groups, file_count = _group_estimates(summaries), len(summaries)
    row_count = -(-len(groups) // PANELS_PER_ROW)
    column_count = -(-len(groups) // row_count)
    models = list(dict.fromkeys(summary.best for summary in summaries if summary.estimates))

    def draw(figure: "Figure") -> None:
        grid = figure.subplots(row_count, column_count, sharey=True, squeeze=False)
        handles = {}
        for axes, ((name, unit), estimates) in zip(grid.flat, groups.items(), strict=False):
            for style_index, model in enumerate(models):
                indices = [index for index in estimates if summaries[index].best == model]
                handles[model or "no verdict"] = axes.errorbar(
                    [estimates[index].mean for index in indices],
                    np.add(indices, 1),
                    xerr=[estimates[index].sd for index in indices],
                    fmt=MARKERS[style_index % len(MARKERS)],
                    color=COLOURS[style_index % len(COLOURS)],
                    markersize=4,
                    elinewidth=1,
                )
            median = np.median([estimate.mean for estimate in estimates.values()])
            axes.axvline(median, color=GREY, linewidth=0.8, linestyle=":")
            axes.set_xlabel(f"{name} ({unit})" if unit else name)
            axes.locator_params(axis="x", nbins=8 // column_count + 1)
        for axes in grid.flat[len(groups) :]:
            axes.set_visible(False)
        if file_count <= MAX_LABELLED_FILES:
            grid[0, 0].set_yticks(range(1, file_count + 1), _list_file_labels(summaries))
        for axes in grid[:, 0]:
            axes.tick_params(axis="y", labelsize=8)
            axes.set_ylabel("file number" if file_count > MAX_LABELLED_FILES else "")
        grid[0, 0].set_ylim(file_count + 0.7, 0.3)
        figure.legend(handles.values(), handles, loc="outside upper center", ncols=4)

    caption = (
        "Each file's estimates under its best model, with one standard deviation each way. The "
        "dotted line is the median."
    )
    height = 0.5 + row_count * (0.8 + INCHES_PER_FILE * min(file_count, MAX_LABELLED_FILES))
    return Plot(ESTIMATES_PLOT, caption, draw, (7.0, height))
