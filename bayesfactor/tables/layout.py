"""Where in a grid the headers and the measurements are."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from bayesfactor.errors import InputError
from bayesfactor.option_names import format_option
from bayesfactor.tables.cells import is_missing, is_plain_number, is_reading, parse_cell_unit
from bayesfactor.tables.grids import Grid
from bayesfactor.tables.summary_rows import find_summary_rows

_SAMPLE_ROWS = 2_000
# Against one vote for a line of prose with a number in it.
_NUMERIC_ROW_VOTES = 4
_MAX_HEADER_ROWS = 3
_MAX_HEADER_LINE_LENGTH = 10_000
# A spreadsheet's own errors, such as #DIV/0!, start like a comment.
_COMMENT = re.compile(r"(?!#(N/A|NAME\?|[A-Z/0]+!))(#+|%+|//|```|[-=_]{3,})\s*")
_RULE = "-=_:"
_WORD = re.compile(r"(?!inf$)[^\W\d_][^\d]{2}", re.IGNORECASE)
_UNIT_LIKE = re.compile(r"[(\[/].*|\S{1,4}|\S*[/^]\S*|\w*(second|met(er|re)|degree|radian|gram)s?")
# Ways to cut a line of headers that spaces separate, the most trustworthy first.
_HEADER_SEPARATORS = [
    re.compile(gap)
    for gap in (
        r"\s*\t\s*|\s{2,}",
        r'"\s+"',
        r"\s*[,;]\s*",
        r"(?<![\s/])\s+(?![\s(\[/])",
        r"(?<=[)\]])\s+",
        r"\s+",
    )
]


class NoTableError(InputError):
    pass


@dataclass(frozen=True)
class Layout:
    """Rows of headers, top first, and the indices of the rows of measurements."""

    headers: list[list[str]]
    body: list[int]
    width: int
    # Rows with numbers that are no measurements, such as a mean below the table.
    skipped_rows: list[int]


def transpose_if_row_major(grid: Grid, layout: Layout) -> Grid | None:
    """The transpose of a table that has a row for each quantity, with its name in front."""
    rows = [grid.rows[index] for index in layout.body]
    named = all(row[0] and not is_reading(row[0]) for row in rows)
    if len(layout.headers) == 1 and _are_settings(layout.headers[0][1:]):
        rows = [layout.headers[0], *rows]
    elif not layout.headers and _starts_with_settings(rows):
        # Summaries of the trials are only recognised without the row of settings.
        trials = find_layout(grid, (grid.lines[layout.body[1]], grid.lines[layout.body[-1]])).body
        start = _count_labels(rows[0])
        rows = [["".join(rows[0][:start]), *rows[0][start:]]] + [
            ["".join(grid.rows[index][:start]) or f"trial {number}", *grid.rows[index][start:]]
            for number, index in enumerate(trials, 1)
        ]
    elif layout.headers or not (named and 1 < len(rows) < layout.width - 1):
        return None
    columns = [list(cells) for cells in zip_longest(*rows, fillvalue="")]
    filled = [number for number, cells in enumerate(columns, 1) if any(cells)]
    return Grid([columns[number - 1] for number in filled], filled)


def _count_labels(row: list[str]) -> int:
    return next((index for index, cell in enumerate(row) if is_reading(cell)), len(row))


def _starts_with_settings(rows: list[list[str]]) -> bool:
    """Whether the first row, though numeric, is a header: its unit is that of no other row."""
    settings = list(filter(None, rows[0][_count_labels(rows[0]) :]))
    if len(rows) < 2 or not _are_settings(settings):
        return False
    return all(
        parse_cell_unit(cell) != parse_cell_unit(settings[0]) for row in rows[1:] for cell in row
    )


def _are_settings(headers: list[str]) -> bool:
    """Headers such as `5°, 10°, 15°`, each above the trials at that value."""
    units = {header.lstrip("0123456789.,-+ ") for header in headers}
    alike = len(units) == 1 and "" not in units and all(map(is_reading, headers))
    return alike and len(set(headers)) > 2


def find_layout(grid: Grid, span: tuple[float, float] | None = None) -> Layout:
    """Find the one table in `grid`, or the one between the lines that `span` gives."""
    first, last = span or (0, float("inf"))
    spanned = [index for index, line in enumerate(grid.lines) if first <= line <= last]
    rows = [index for index in spanned if not _is_comment(grid.rows[index])]
    pattern = _find_row_pattern(grid, rows)
    complete = [index for index in rows if pattern.is_complete(grid.rows[index])]
    if not complete:
        raise NoTableError("has no rows of numbers" + (" on the lines chosen" if span else ""))
    headers, header_end = _find_headers(grid, pattern, complete[0])
    summaries = _find_summaries(grid, pattern, [i for i in rows if i > header_end], set(complete))
    rows = [index for index in rows if index not in summaries]
    complete = [index for index in complete if index not in summaries] or complete
    above = [index for index in rows if header_end < index < complete[0]]
    body = [
        *(
            index
            for index in above
            if pattern.is_incomplete_row(grid.rows[index], labelled=bool(headers))
        ),
        *_list_inner_rows(grid, pattern, rows, complete, headers),
        *_list_trailing_rows(grid, pattern, [index for index in rows if index >= complete[-1]]),
    ]
    _require_aligned(grid, pattern, body, headers)
    kept = set(body)
    skipped_rows = [
        index
        for index in spanned
        if index > header_end and index not in kept and any(map(is_reading, grid.rows[index]))
    ]
    return Layout(headers, body, max([pattern.width, *map(len, headers)]), skipped_rows)


@dataclass(frozen=True)
class _RowPattern:
    """What a row of measurements looks like."""

    numeric: tuple[int, ...]
    width: int

    def get_numeric_cells(self, row: list[str]) -> list[str]:
        return [row[column] for column in self.numeric if column < len(row)]

    def is_complete(self, row: list[str]) -> bool:
        if len(row) <= self.numeric[-1]:
            return False
        return all(map(is_reading, self.get_numeric_cells(row))) and not self.has_trial_numbers(row)

    def is_incomplete_row(self, row: list[str], *, labelled: bool = True) -> bool:
        """Measurements with a gap or a typo. If `labelled`, they may start with a word."""
        cells = self.get_numeric_cells(row)
        garbled = len(cells) > 1 and all(cell[:1].isdecimal() for cell in cells)
        if not (garbled or any(map(is_reading, cells))):
            return False
        return labelled or not cells[0][:1].isalpha() or is_missing(cells[0])

    def is_header(self, row: list[str]) -> bool:
        cells = [cell for cell in self.get_numeric_cells(row) if not is_missing(cell)]
        if self.has_trial_numbers(row):
            return True
        return any(not is_reading(cell) for cell in cells) and not any(map(is_plain_number, cells))

    def has_trial_numbers(self, row: list[str]) -> bool:
        """Headers such as `angle, 1, 2, 3`."""
        if row[self.numeric[0] : self.numeric[0] + 1] and is_reading(row[self.numeric[0]]):
            return False
        numbers = [cell.removesuffix(".0") for cell in row if is_plain_number(cell)]
        return len(numbers) > 1 and numbers == [str(n + 1) for n in range(len(numbers))]


def _is_comment(row: list[str]) -> bool:
    return bool(_COMMENT.match(row[0]))


def _find_summaries(
    grid: Grid, pattern: _RowPattern, rows: list[int], complete: set[int]
) -> set[int]:
    """`rows` start with the first row below the headers."""
    numeric = [
        index
        for index in rows
        if index in complete or any(map(is_reading, pattern.get_numeric_cells(grid.rows[index])))
    ]
    positions = find_summary_rows(
        [grid.rows[index] for index in numeric],
        [grid.lines[index] for index in numeric],
        pattern.numeric,
    )
    return {numeric[position] for position in positions}


def _find_row_pattern(grid: Grid, rows: list[int]) -> _RowPattern:
    votes: Counter[tuple[int, ...]] = Counter()
    widths: dict[tuple[int, ...], list[int]] = {}
    for index in rows[:: 1 + len(rows) // _SAMPLE_ROWS]:
        row = grid.rows[index]
        numeric = tuple(column for column, cell in enumerate(row) if is_reading(cell))
        if numeric:
            votes[numeric] += 1 if len(numeric) == 1 < sum(map(bool, row)) else _NUMERIC_ROW_VOTES
            widths.setdefault(numeric, []).append(len(row))
    most_common = max(votes, key=lambda numeric: (votes[numeric], len(numeric)), default=(0,))
    return _RowPattern(most_common, min(widths.get(most_common, [1])))


def _find_headers(grid: Grid, pattern: _RowPattern, first_row: int) -> tuple[list[list[str]], int]:
    """The nearest rows of headers above `first_row`, and the index of the lowest."""
    for lowest in range(first_row - 1, -1, -1):
        if pattern.is_complete(grid.rows[lowest]):
            continue
        cells = _split_header_cells(grid, pattern, lowest)
        if pattern.is_header(cells) and sum(map(bool, cells)) >= min(2, len(pattern.numeric)):
            break
    else:
        return [], -1
    headers = [cells]
    for index in range(lowest - 1, max(-1, lowest - _MAX_HEADER_ROWS), -1):
        cells = _split_header_cells(grid, pattern, index)
        is_title = not any(cells[pattern.numeric[0] + 1 :]) and len(pattern.numeric) > 1
        if (
            is_title
            or grid.lines[index] + 1 < grid.lines[index + 1]
            or not pattern.is_header(cells)
        ):
            break
        if _is_comment(grid.rows[index]) and not _is_above_unit_row(cells, headers[0]):
            break
        headers.insert(0, cells)
    return headers, lowest


def _is_above_unit_row(comment: list[str], below: list[str]) -> bool:
    """A comment holds headers only above their units. Otherwise it is prose with commas in it."""
    filled = [cell for cell in below if cell]
    return len(comment) >= len(below) and all(map(_UNIT_LIKE.fullmatch, filled))


def _split_header_cells(grid: Grid, pattern: _RowPattern, index: int) -> list[str]:
    """A row as headers, without a comment mark. Empty if they don't line up with the columns."""
    if grid.text is None:
        first, *others = grid.rows[index]
        return [_strip_comment_mark(first), *(cell.strip(_RULE) for cell in others)]
    line = grid.text[grid.lines[index] - 1].strip()[:_MAX_HEADER_LINE_LENGTH]
    bare = _strip_comment_mark(line)
    for text in (re.sub(r"^\w+:\s+", "", bare), bare, line):
        for gap in _HEADER_SEPARATORS:
            cells = [cell.strip('"' + _RULE) for cell in gap.split(text)]
            if len(cells) == pattern.width:
                return cells
    return []


def _strip_comment_mark(text: str) -> str:
    mark = _COMMENT.match(text)
    return text[mark.end() :] if mark else text


def _list_inner_rows(
    grid: Grid, pattern: _RowPattern, rows: list[int], complete: list[int], headers: list[list[str]]
) -> list[int]:
    """The rows from the first complete one to the last. Other text there starts a new table."""
    known = set(complete)
    body = []
    for index in rows:
        if index in known:
            body.append(index)
        elif complete[0] < index < complete[-1]:
            row = grid.rows[index]
            if _split_header_cells(grid, pattern, index) in headers:
                continue
            if pattern.is_incomplete_row(row) or all(
                map(is_missing, pattern.get_numeric_cells(row))
            ):
                body.append(index)
            else:
                raise _build_multiple_tables_error(grid, complete, index)
    return body


def _build_multiple_tables_error(grid: Grid, complete: list[int], divider: int) -> InputError:
    before = [grid.lines[index] for index in complete if index < divider]
    after = [grid.lines[index] for index in complete if index > divider]
    options = [format_option("rows", f"{lines[0]}:{lines[-1]}") for lines in (before, after)]
    text = " ".join(filter(None, grid.rows[divider]))[:60]
    return InputError(
        f"has numbers above and below the text {text!r} on line {grid.lines[divider]}. Choose a "
        f"table with {' or '.join(options)}, or start "
        "that line with # if it is a remark"
    )


def _list_trailing_rows(grid: Grid, pattern: _RowPattern, rows: list[int]) -> list[int]:
    """Incomplete rows that follow the last complete one, `rows[0]`, up to where a footer starts."""
    body = []
    for previous, index in pairwise(rows):
        row = grid.rows[index]
        is_adjacent = grid.lines[index] == grid.lines[previous] + 1
        # A word in place of the first number labels a result, where a typo would be one letter.
        is_result = any(map(_WORD.match, pattern.get_numeric_cells(row)[:1]))
        is_filled = (
            len(row) == pattern.width and all(pattern.get_numeric_cells(row)) and not is_result
        )
        if not pattern.is_incomplete_row(row, labelled=is_adjacent and is_filled):
            break
        if not is_adjacent and not any(pattern.get_numeric_cells(row)[:1]):
            break
        body.append(index)
    return body


def _require_aligned(
    grid: Grid, pattern: _RowPattern, body: list[int], headers: list[list[str]]
) -> None:
    """Reject a row whose numbers may be shifted into the wrong columns."""
    width = max(map(len, headers), default=pattern.width)
    for index in body:
        row = grid.rows[index]
        too_long = len(row) > width and all(map(is_reading, row[width - 1 : width + 1]))
        if too_long or (grid.text is not None and len(row) <= pattern.numeric[-1]):
            advice = f"Correct it, or choose other lines with {format_option('rows', 'FIRST:LAST')}"
            if grid.separator == ",":
                advice = "If it has decimal commas, save it with semicolons between the cells"
            raise InputError(
                f"has {len(row)} cells on line {grid.lines[index]}, but {width} columns. {advice}"
            )
