"""Rows of cells, and how text is split into them."""

import csv
import datetime
import re
from dataclasses import dataclass
from typing import Any

from bayesfactor.errors import InputError
from bayesfactor.model.notation import NUMBER, PLUS_MINUS
from bayesfactor.tables.cells import is_plain_number, is_reading

MAX_ROWS = 1_000_000
MAX_COLUMNS = 1_000
SPACES = " "

MAX_PREAMBLE_LINES = 1_000
# A delimiter that is earlier in the order of preference wins with this fraction of the most votes.
_MIN_VOTE_FRACTION = 0.8
# Spaces also occur in notes, so they need this many times the votes of the best delimiter.
_SPACES_VOTE_RATIO = 2
_SAMPLE_LINES = 200
_SAMPLE_LINE_LENGTH = 2_000
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_SPACED_PLUS_MINUS = re.compile(rf"(?<=\S)\s+({PLUS_MINUS})\s+(?=[\d.])")
_NUMBER_START = re.compile(NUMBER)
_SECOND_NAME = re.compile(r"\s[^\s(\[]")
_FUSED_NUMBERS = re.compile(rf"{NUMBER}(?:[ \t;|]+{NUMBER})+")


@dataclass(frozen=True)
class Grid:
    """The rows that aren't blank, each with its line in the file."""

    rows: list[list[str]]
    lines: list[int]
    separator: str = ""
    # The file's own lines where spaces separate the cells, since a header may contain spaces.
    text: list[str] | None = None
    hidden_lines: frozenset[int] = frozenset()
    # False for XLS and XLSB, where a cell that displays 1% is indistinguishable from 0.01.
    has_cell_formats: bool = True
    # Decoded as Windows-1252 only because the file is not Unicode.
    encoding_assumed: bool = False


def require_within_limits(rows: int, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"has more than the limit of {MAX_ROWS:,} rows")
    if columns > MAX_COLUMNS:
        raise InputError(f"has more than the limit of {MAX_COLUMNS:,} columns")


def format_cell(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()} s"
    return "" if value is None else str(value).strip()


def parse_text_grid(text: str) -> Grid:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    require_within_limits(text.count("\n") - MAX_PREAMBLE_LINES)
    lines = text.split("\n")
    if declared := _DECLARED_SEPARATOR.fullmatch(lines[0]):
        lines[0] = ""
    separator = declared[1] if declared else _find_separator(lines)
    if separator != SPACES:
        return _parse_delimited_grid(lines, separator)
    filled = [number for number, line in enumerate(lines, 1) if line.strip()]
    return Grid(
        [_split_line(lines[number - 1], SPACES) for number in filled], filled, SPACES, lines
    )


def _parse_delimited_grid(lines: list[str], separator: str) -> Grid:
    grid = Grid([], [], separator)
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for record in reader:
            continuation_lines = lines[start : reader.line_num]
            quoted = (line.partition('"')[0] for line in continuation_lines)
            if continuation_lines and any(_holds_numbers(line, separator, 2) for line in quoted):
                raise csv.Error("a quotation mark is never closed")
            cells = [cell.strip() for cell in record]
            if any(cells):
                grid.rows.append(cells)
                grid.lines.append(start)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"can't be read from line {start} on: {error}") from None
    return grid


def _split_line(line: str, separator: str) -> list[str]:
    if separator != SPACES:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    if "±" in line or "+" in line:
        line = _SPACED_PLUS_MINUS.sub(r"\1", line)
    return [cell.strip('"') for cell in line.split()]


def _holds_numbers(line: str, separator: str, min_count: int, *, grouping: bool = True) -> bool:
    cells = _split_line(line, separator)
    enough = len(cells) > 1 and sum(map(is_reading, cells)) >= min_count
    return enough and not _has_fused_numbers(cells, grouping=grouping)


def _has_fused_numbers(cells: list[str], *, grouping: bool) -> bool:
    """Whether a cell holds several numbers. With `grouping`, 1 958 is a single one."""
    return any(
        _FUSED_NUMBERS.fullmatch(cell) and not (grouping and is_plain_number(cell))
        for cell in cells
    )


def _allows_grouping(sample: list[str], separator: str) -> bool:
    """Whether a space in a cell may group thousands.

    Tabs and decimal commas also occur where spaces separate the cells, so they need a header with
    as many cells as the rows.
    """
    if separator not in "\t,":
        return True
    rows = [cells for line in sample if len(cells := _split_line(line, separator)) > 1]
    header_widths = {len(cells) for cells in rows if not any(map(_NUMBER_START.match, cells))}
    return all(
        len(cells) in header_widths for cells in rows if _has_fused_numbers(cells, grouping=False)
    )


def _find_separator(lines: list[str]) -> str:
    """The separator that frees numbers on most lines. Spaces come last: notes contain them."""
    spread = lines[:_SAMPLE_LINES] + lines[_SAMPLE_LINES :: 1 + len(lines) // _SAMPLE_LINES]
    sample = [line[:_SAMPLE_LINE_LENGTH] for line in spread if line.strip()]
    if _is_one_column(sample):
        return "\t"
    grouping = {delimiter: _allows_grouping(sample, delimiter) for delimiter in "\t;|,"}
    votes = {
        delimiter: sum(
            _holds_numbers(line, delimiter, 1, grouping=grouping[delimiter]) for line in sample
        )
        for delimiter in grouping
    }
    best = max(votes, key=votes.__getitem__)
    # Decimal commas give the comma a vote on every line of a file that it doesn't separate.
    best = next(
        delimiter for delimiter in votes if votes[delimiter] >= _MIN_VOTE_FRACTION * votes[best]
    )
    spaced = sum(_holds_numbers(line, SPACES, 2) for line in sample)
    if _SPACES_VOTE_RATIO * votes[best] < spaced or (
        best == "\t"
        and any(
            _has_fused_numbers(_split_line(line, best), grouping=grouping[best]) for line in sample
        )
    ):
        return SPACES
    return best


def _is_one_column(sample: list[str]) -> bool:
    """Lone numbers under a header without a comma, so that any comma in them is decimal."""
    header, *below = [line.strip() for line in sample] or [""]
    if _SECOND_NAME.search(header) and any(" " in line for line in below):
        return False
    return "," not in header and not is_reading(header) and all(map(is_plain_number, below))
