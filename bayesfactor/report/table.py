"""Tables as terminal text, Markdown, LaTeX and CSV. Users' text stays text in each."""

import csv
import io
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bayesfactor.report.latex import format_latex_table

TEXT_WIDTH = 100


class Link(str):
    """A cell that the HTML page links to the relative address `href`. Elsewhere it is text."""

    href: str

    def __new__(cls, text: str, href: str) -> "Link":
        link = super().__new__(cls, text)
        link.href = href
        return link


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    # With a name, the table is also saved as NAME.md and NAME.tex.
    name: str = ""
    in_terminal: bool = True

    def text(self) -> str:
        lines = [[format_one_line(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        padded = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([format_one_line(self.caption), *padded, wrap_text(self.note)]).rstrip()

    def markdown(self) -> str:
        lines = [[_escape_markdown(cell) for cell in row] for row in (self.header, *self.rows)]
        lines.insert(1, ["---"] * len(self.header))
        body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return (
            f"{_escape_markdown(self.caption)}\n\n{body}\n\n{_escape_markdown(self.note)}".rstrip()
            + "\n"
        )

    def latex(self) -> str:
        caption = f"{self.caption.removesuffix('.')}. {self.note}".strip()
        rows = [list(map(format_one_line, row)) for row in (self.header, *self.rows)]
        return format_latex_table(format_one_line(caption), rows)


def format_csv(header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> str:
    """None and NaN become empty cells."""
    buffer = io.StringIO()
    lines = ([_escape_csv_cell(cell) for cell in row] for row in (header, *rows))
    csv.writer(buffer, lineterminator="\n").writerows(lines)
    return buffer.getvalue()


def _escape_csv_cell(cell: str | float | None) -> str:
    if isinstance(cell, str):
        # A spreadsheet would run text that starts like a formula.
        cell = format_one_line(cell)
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return "" if cell is None or math.isnan(cell) else f"{cell:.10g}"


def wrap_text(paragraph: str) -> str:
    return textwrap.fill(format_one_line(paragraph), TEXT_WIDTH, break_on_hyphens=False)


def format_one_line(text: str) -> str:
    """Also without the control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", format_one_line(text))
