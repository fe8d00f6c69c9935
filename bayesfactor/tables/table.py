"""Tables of measurements, as spreadsheets, loggers and Python hold them."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.option_names import format_option
from bayesfactor.tables.cells import (
    BadCellError,
    ParsedColumn,
    has_decimal_comma,
    is_reading,
    parse_cells,
)
from bayesfactor.tables.files import read_grids
from bayesfactor.tables.grids import Grid, format_cell, require_within_limits
from bayesfactor.tables.layout import Layout, NoTableError, find_layout, transpose_if_row_major

MAX_HEADER_LENGTH = 200
_LINES_LISTED = 10
_SAMPLE_CELLS = 20

LineSpan = tuple[float, float]


@dataclass(frozen=True, eq=False)
class NumberCells(Sequence[str]):
    """Numbers from memory. They are formatted on access, and never parsed."""

    numbers: list[float]

    def __getitem__(self, index: Any) -> Any:
        selected = self.numbers[index]
        return list(map(str, selected)) if isinstance(index, slice) else str(selected)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.numbers)

    def __len__(self) -> int:
        return len(self.numbers)


@dataclass(frozen=True, eq=False)
class Column:
    """`number` counts from 1. `headers` are the cells stacked above it, top first."""

    number: int
    headers: tuple[str, ...]
    cells: Sequence[str]

    @property
    def title(self) -> str:
        return " ".join(self.headers)

    @property
    def has_numbers(self) -> bool:
        return any(map(is_reading, self.cells))

    def __str__(self) -> str:
        return f"column {self.number}" + (f" {self.title!r}" if self.title else "")


@dataclass(frozen=True)
class DataTable:
    source: str
    columns: tuple[Column, ...]
    lines: Array
    notes: tuple[str, ...] = ()
    # As in `Grid`.
    has_cell_formats: bool = True
    encoding_assumed: bool = False

    def parse_column(self, column: Column) -> ParsedColumn:
        if isinstance(column.cells, NumberCells):
            return ParsedColumn(np.array(column.cells.numbers, dtype=float))
        sample = (cell for other in self.columns for cell in other.cells[:_SAMPLE_CELLS])
        try:
            return parse_cells(column.cells, beside_commas=any(map(has_decimal_comma, sample)))
        except BadCellError as error:
            raise self.build_cell_error(column, error.row, str(error)) from None

    def build_cell_error(self, column: Column, row: int, problem: str) -> InputError:
        text = column.cells[row]
        shown = repr(text[:40]) if text else "the cell"
        return InputError(f"{self.source}, line {self.lines[row]}, {column}: {shown} {problem}")


def read_table(
    source: Any,
    *,
    sheet: str | None = None,
    span: LineSpan | None = None,
    encoding: str | None = None,
) -> DataTable:
    """Read a path, a DataFrame or a dict of arrays. `span` keeps the lines from one to another."""
    is_path = isinstance(source, str | os.PathLike)
    name = os.fspath(source) if is_path else "the table"
    try:
        if is_path:
            return _read_file_table(name, sheet, span, encoding)
        return _read_memory_table(name, source, span)
    except InputError as error:
        raise InputError(f"{name} {error}") from None


def format_lines(lines: Sequence[int] | Array) -> str:
    text = ", ".join(str(line) for line in lines[:_LINES_LISTED])
    more = f" and {len(lines) - _LINES_LISTED} more" if len(lines) > _LINES_LISTED else ""
    return f"line{'s' * (len(lines) > 1)} {text}{more}"


def _read_file_table(
    name: str, sheet: str | None, span: LineSpan | None, encoding: str | None
) -> DataTable:
    grids = read_grids(Path(name).expanduser(), encoding)
    sheet = _find_only_table_sheet(grids) if sheet is None else _find_named_sheet(grids, sheet)
    grid = grids[sheet]
    layout = find_layout(grid, span)
    notes = []
    if hidden := [grid.lines[i] for i in layout.body if grid.lines[i] in grid.hidden_lines]:
        notes.append(
            f"Hidden in the sheet, and read like the other rows: {format_lines(hidden)}. To "
            "exclude a row, delete it or start it with #."
        )
    if transposed := transpose_if_row_major(grid, layout):
        grid, layout = transposed, find_layout(transposed)
        notes.append("The table has a row for each quantity, so 'line' counts its columns.")
    require_within_limits(len(layout.body), layout.width)
    lines = np.array(grid.lines)
    if layout.skipped_rows:
        notes.append(f"Not read as measurements: {format_lines(lines[layout.skipped_rows])}.")
    source = f"{name}, sheet {sheet!r}" if len(grids) > 1 else name
    return DataTable(
        source,
        _build_columns(grid, layout),
        lines[layout.body],
        tuple(notes),
        grids[sheet].has_cell_formats,
        grids[sheet].encoding_assumed,
    )


def _find_named_sheet(grids: dict[str, Grid], requested: str) -> str:
    if "" in grids:
        raise InputError(f"is a text file and has no sheets; leave out {format_option('sheet')}")
    numbered = {str(number): name for number, name in enumerate(grids, 1)}
    known = numbered | {name.lower(): name for name in grids}
    if str(requested).lower() not in known:
        raise InputError(f"has no sheet {requested!r}, only {', '.join(map(repr, grids))}")
    return known[str(requested).lower()]


def _find_only_table_sheet(grids: dict[str, Grid]) -> str:
    if not grids:
        raise InputError("has no visible sheet")
    if len(grids) == 1:
        return next(iter(grids))
    names = [name for name, grid in grids.items() if _holds_table(grid)] or list(grids)[:1]
    if len(names) > 1:
        options = " or ".join(format_option("sheet", name) for name in names)
        raise InputError(f"has numbers on {len(names)} sheets. Choose one with {options}")
    return names[0]


def _holds_table(grid: Grid) -> bool:
    try:
        return len(find_layout(grid).body) > 1
    except InputError as error:
        return not isinstance(error, NoTableError)


def _build_columns(grid: Grid, layout: Layout) -> tuple[Column, ...]:
    rows = [grid.rows[index] for index in layout.body]
    return tuple(
        Column(
            position + 1,
            headers,
            [row[position] if position < len(row) else "" for row in rows],
        )
        for position, headers in enumerate(_stack_headers(layout))
    )


def _stack_headers(layout: Layout) -> list[tuple[str, ...]]:
    """Each column's headers. One that spans several columns is stored in the first of them."""
    rows = [row + [""] * (layout.width - len(row)) for row in layout.headers]
    for level, row in enumerate(rows[:-1]):
        below = rows[level + 1]
        for position in range(1, layout.width):
            # "Period (s)" is no further trial under "Time (s)", if the trials had no unit.
            has_own_unit = _has_unit(below[position]) and not _has_unit(below[position - 1])
            if not row[position] and below[position] and not has_own_unit:
                row[position] = row[position - 1]
    return [_normalize_headers([row[position] for row in rows]) for position in range(layout.width)]


def _has_unit(header: str) -> bool:
    return header.endswith((")", "]"))


def _normalize_headers(headers: Sequence[Any]) -> tuple[str, ...]:
    texts = (" ".join(format_cell(header).split())[:MAX_HEADER_LENGTH] for header in headers)
    return tuple(filter(None, texts))


def _read_memory_table(name: str, source: Any, span: LineSpan | None) -> DataTable:
    if hasattr(source, "to_frame"):
        source = source.to_frame()
    if not hasattr(source, "items") and not hasattr(source, "columns"):
        raise InputError(
            f"must be a path, a DataFrame or a dict of arrays, not {type(source).__name__}"
        )
    items = source.items() if hasattr(source, "items") else ((c, source[c]) for c in source.columns)
    arrays = [
        (key, _convert_to_vector(key, values))
        for key, values in (*items, *_list_index_levels(source))
    ]
    lengths = {len(array) for _, array in arrays if array.ndim}
    if len(lengths) > 1:
        sizes = ", ".join(f"{key} has {array.size}" for key, array in arrays)
        raise InputError(f"has columns of different lengths: {sizes}")
    rows = max(lengths, default=0)
    require_within_limits(rows, len(arrays))
    first, last = span or (1, rows)
    lines = np.arange(1, rows + 1)
    lines = lines[(lines >= first) & (lines <= last)]
    if not lines.size:
        raise InputError("has no rows" + (" on the lines chosen" if span else ""))
    columns = tuple(
        Column(
            number,
            _normalize_headers(key if isinstance(key, tuple) else [key]),
            _build_cells(np.broadcast_to(array, rows)[lines - 1].tolist()),
        )
        for number, (key, array) in enumerate(arrays, 1)
    )
    return DataTable(name, columns, lines)


def _list_index_levels(frame: Any) -> list[tuple[Any, Any]]:
    """Return a DataFrame's index as further columns, unless it only numbers the rows."""
    index = getattr(frame, "index", None)
    if index is None or not hasattr(index, "get_level_values"):
        return []
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return [
        ("unnamed" if level.name is None else level.name, level)
        for level in levels
        if level.name not in list(frame.columns)
        and (level.name is not None or level.tolist() != list(range(len(level))))
    ]


def _convert_to_vector(key: Any, values: Any) -> Array:
    array = np.asarray(values, dtype=object)
    if np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.array(None), array)
    if array.ndim > 1:
        raise InputError(f"has {key!r} with shape {array.shape}; give each column its own name")
    return array


def _build_cells(values: list[Any]) -> Sequence[str]:
    # NaN, which marks a missing reading, passes the comparison.
    if all(type(value) in (int, float) and not abs(value) > sys.float_info.max for value in values):
        return NumberCells(values)
    return [format_cell(value) for value in values]
