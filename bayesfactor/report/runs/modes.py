"""The modes of a run, its symmetries, and how small a basin its search would have found."""

from bayesfactor.report.document import Section
from bayesfactor.report.runs.tables import format_label, format_to_spread
from bayesfactor.report.table import Table
from bayesfactor.runs.run import Run

MAX_ROW_COUNT = 10
MAX_COLUMN_COUNT = 8


def build_mode_sections(run: Run) -> list[Section]:
    """Return one section, or none for a file that stores no search."""
    if not (search := run.search):
        return []
    sentence = (
        "With 95% probability, the search had a draw in any basin larger than "
        f"{search.min_basin:.1g} of the prior"
    )
    basins = [f"{size:.1g} of {name}" for name, size in search.min_basin_by_parameter.items()]
    if basins:
        sentence += f" or, with the other parameters at a known mode, {', '.join(basins)}"
    tables = [_build_mode_table(run)] if run.modes else []
    return [Section("Modes", [*tables, f"{sentence}.", *describe_symmetries(run)])]


def describe_symmetries(run: Run) -> list[str]:
    sentences = []
    if periodic := ", ".join(run.posterior.periods):
        sentences.append(f"Periodic, with circular summaries: {periodic}.")
    for blocks in run.posterior.exchangeable:
        names = ", ".join(f"({', '.join(block)})" for block in blocks)
        sentences.append(
            f"Exchangeable: {names}. The evidence and the draws include every labelling; summaries "
            f"and modes have {' < '.join(block[0] for block in blocks)}."
        )
    return sentences


def _build_mode_table(run: Run) -> Table:
    names, summary = list(run.modes[0].location)[:MAX_COLUMN_COUNT], run.posterior.summary
    rows = [
        [
            f"{mode.mass:.1%}",
            f"{mode.log_l:.2f}",
            *(format_to_spread(mode.location[name], summary[name].sd) for name in names),
        ]
        for mode in run.modes[:MAX_ROW_COUNT]
    ]
    caption = "Modes" if len(rows) == len(run.modes) else f"The {len(rows)} modes of most mass"
    return Table(caption, ["mass", "ln L", *(format_label(run, name) for name in names)], rows)
