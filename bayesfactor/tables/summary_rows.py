"""Rows that hold a statistic of the rows above them, found by their values and position."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.tables.cells import count_decimals, is_missing, is_reading, parse_value

# Summaries of the whole table are among this many last rows.
FOOTER_ROWS = 12
# Summaries of groups are looked for in tables and groups up to these sizes, as typed by hand.
MAX_GROUPED_TABLE_ROWS = 2_000
MAX_GROUP_ROWS = 50
# Labelled results, such as "slope" or "uncertainty", that may follow the last summary.
MAX_RESULT_ROWS = 3
# Rounding may explain a deviation up to this fraction of the column's standard deviation.
MAX_ROUNDING_FRACTION = 0.3
# In units of the last digit. Above 0.5, since a spreadsheet averages unrounded values.
ROUNDING_TOLERANCE = 0.7

_MISTYPED_NUMBER = re.compile(r"[-+−.,(]*(\d|[lIO](?![^\W\d]))|#")
_DIGITS = re.compile(r"[\d\W_]+")
# Decides only where the values match: an extreme or a rounded mean may also be a measurement.
_STATISTIC_LABEL = re.compile("^m[aá]x|^m[ií]n|mean|average")
_LOCATION_STATISTICS = frozenset(["mean", "min", "max", "median"])


class _Signature(NamedTuple):
    """What measurement rows tend to share: a label such as G1 or G2, and the filled columns."""

    label: str
    filled: tuple[bool, ...]
    # The label is to the right of the numbers, where measurements often have a remark.
    is_remark: bool


class _RowFeatures(NamedTuple):
    """How a row differs from the rows above it, apart from its values."""

    new_label: bool
    # The label breaks a pattern, as it does not among the names of students.
    distinct_label: bool
    statistic_label: bool
    empty_cell: bool
    blank_line: bool
    more_digits: bool


# A statistic that overflows equals no cell.
@np.errstate(over="ignore", invalid="ignore")
def find_summary_rows(
    rows: Sequence[list[str]], lines: Sequence[int], numeric_columns: Sequence[int]
) -> set[int]:
    """Return the indices of summaries among `rows`, each of which has a numeric cell."""
    below = _Scanner(rows, lines, numeric_columns).scan_rows()
    # The same test, applied upwards, finds summaries directly under the header.
    count = min(len(rows), MAX_GROUPED_TABLE_ROWS)
    remaining = [index for index in reversed(range(count)) if index not in below]
    upwards = _Scanner(
        [rows[index] for index in remaining],
        [-lines[index] for index in remaining],
        numeric_columns,
        is_reversed=True,
    )
    return below | {remaining[index] for index in upwards.scan_rows()}


@dataclass
class _Scanner:
    rows: Sequence[list[str]]
    lines: Sequence[int]
    numeric_columns: Sequence[int]
    is_reversed: bool = False
    summary_labels: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.get_signature = cache(self._compute_signature)
        self.get_values = cache(self._parse_values)
        self.footer_start = len(self.rows) - FOOTER_ROWS

    def scan_rows(self) -> set[int]:
        summaries = self._scan_once()
        # A label that is confirmed in one group also marks the summaries of earlier groups.
        return self._scan_once() if self.summary_labels else summaries

    def _scan_once(self) -> set[int]:
        has_groups = len(self.rows) <= MAX_GROUPED_TABLE_ROWS and not self.is_reversed
        start = 0 if has_groups else max(self.footer_start, 0)
        data, group_start = list(range(start)), 0
        summaries: set[int] = set()
        for index in range(start, len(self.rows)):
            follows_summary = index - 1 in summaries
            groups = [data[group_start:]] if len(data) - group_start <= MAX_GROUP_ROWS else []
            if index >= self.footer_start and (group_start or not groups):
                groups.append(data)
            if any(self._is_summary(index, group, follows_summary) for group in groups):
                summaries.add(index)
                self.summary_labels |= {self.get_signature(index).label} - {""}
            elif follows_summary and self._are_results(index, data):
                return summaries | set(range(index, len(self.rows)))
            else:
                group_start = len(data) if follows_summary else group_start
                data.append(index)
        return summaries

    def _are_results(self, start: int, data: list[int]) -> bool:
        """Whether the rows from `start` are a few last ones, each with a label of its own."""
        if self.is_reversed or len(self.rows) - start > MAX_RESULT_ROWS:
            return False
        labels = Counter(self.get_signature(index).label for index in data[-MAX_GROUP_ROWS:])
        results = [self.get_signature(index).label for index in range(start, len(self.rows))]
        labels.update(results)
        return all(label and labels[label] == 1 for label in results)

    def _is_summary(self, index: int, group: list[int], follows_summary: bool) -> bool:
        """The more easily a measurement could equal the statistic, the more cues are required."""
        if len(group) < 2:
            return False
        features = self._compute_features(index, group[-MAX_GROUP_ROWS:], follows_summary)
        in_footer = index >= self.footer_start
        if len(group) <= MAX_GROUP_ROWS:
            is_candidate = in_footer or any(features)
        else:
            # Parsing a large table for each of its last labels would double the time to read it.
            is_candidate = any(features._replace(new_label=False))
        if not (is_candidate or follows_summary):
            return False
        if len(group) < 3 and not (features.distinct_label or features.more_digits):
            return False
        # A labelled footer may omit an outlier, or predate a correction.
        matches = self._match_statistics(index, group, in_footer and features.distinct_label)
        if not matches or features.distinct_label or features.statistic_label:
            return bool(matches)
        if features.new_label and (follows_summary or features.blank_line):
            return True
        if self.is_reversed:
            return False
        if self._starts_pair(index, group, matches, features.new_label):
            return True
        if follows_summary and (features.empty_cell or "spread" in matches):
            return True
        if "mean" in matches and (features.more_digits or features.empty_cell):
            return True
        is_last = index + 1 == len(self.rows) and (features.new_label or features.empty_cell)
        # With three rows, the sum of 0, 1, 2 is also the next value.
        is_derived = len(group) > 3 and bool(matches.keys() - _LOCATION_STATISTICS)
        return (is_last or features.blank_line) and (is_derived or matches.get("mean", 0) > 1)

    def _compute_features(
        self, index: int, group: list[int], follows_summary: bool
    ) -> _RowFeatures:
        label, filled, is_remark = self.get_signature(index)
        labels, filled_above, _ = zip(*map(self.get_signature, group), strict=True)
        in_footer = index >= self.footer_start
        always_filled = map(all, zip(*filled_above, strict=True))
        empty_cell = any(above > own for above, own in zip(always_filled, filled, strict=True))
        # A label that continues in the next row starts a new series of measurements.
        continues = index + 1 < len(self.rows) and self.get_signature(index + 1).label == label
        new_label = bool(label) and label not in labels and (empty_cell or not continues)
        # The first row often carries a caption where the others have no label.
        is_uniform = len(set(labels[len(labels) > 3 :])) == 1
        blank_line = False
        if in_footer:
            skips = np.diff([self.lines[row] for row in (*group, index)]) > 1
            blank_line = bool(skips[-1] and not skips[:-1].any()) and not follows_summary
        # One more digit also occurs where the rows above have lost a trailing zero.
        min_extra_digits = 1 if index + 1 == len(self.rows) and len(group) > 2 else 2
        return _RowFeatures(
            new_label,
            new_label
            and (empty_cell or (is_uniform and not is_remark) or label in self.summary_labels),
            not continues and bool(_STATISTIC_LABEL.search(label)),
            empty_cell,
            blank_line,
            (in_footer or new_label) and self._count_extra_digits(index, group) >= min_extra_digits,
        )

    def _starts_pair(
        self, index: int, group: list[int], matches: dict[str, int], is_labelled: bool
    ) -> bool:
        """Whether this row and the next are the mean and the spread, or end with both extremes."""
        if index + 1 == len(self.rows):
            return False
        following = self._match_statistics(index + 1, group)

        def count_cells(*names: str) -> int:
            return max(min(matches.get(a, 0), following.get(b, 0)) for a, b in permutations(names))

        ends_table = is_labelled and index + 2 == len(self.rows)
        return count_cells("mean", "spread") > (not is_labelled) or (
            ends_table and count_cells("min", "max") > 1
        )

    def _match_statistics(
        self, index: int, group: list[int], approximate: bool = False
    ) -> dict[str, int]:
        """Return the statistics that most of the row's cells equal, with their cell counts."""
        table = np.array([self.get_values(row) for row in group])
        counts: Counter[str] = Counter()
        compared_count, has_variation = 0, False
        for cell, value, column in zip(
            self._get_cells(index), self.get_values(index), table.T, strict=True
        ):
            column = column[np.isfinite(column)]
            if not np.isfinite(value) or len(column) < 2:
                continue
            # A constant column, such as an error bar, says nothing if it just continues.
            if np.ptp(column) > 0 or value != column[0]:
                compared_count += 1
                has_variation |= bool(np.ptp(column))
                counts.update(_find_equal_statistics(cell, value, column, approximate))
        return {name: n for name, n in counts.items() if has_variation and 2 * n > compared_count}

    def _count_extra_digits(self, index: int, group: list[int]) -> int:
        columns = zip(*map(self._get_cells, group), strict=True)
        return max(
            count_decimals(cell) - max(map(count_decimals, column))
            for cell, column in zip(self._get_cells(index), columns, strict=True)
        )

    def _get_cells(self, index: int) -> list[str]:
        row = self.rows[index]
        return [row[column] if column < len(row) else "" for column in self.numeric_columns]

    def _parse_values(self, index: int) -> list[float]:
        return [parse_value(cell) for cell in self._get_cells(index)]

    def _compute_signature(self, index: int) -> _Signature:
        row, end = self.rows[index], self.numeric_columns[-1]
        labels = [
            cell
            for column, cell in enumerate(row[:end])
            if _is_label(cell) or not (column in self.numeric_columns or is_reading(cell))
        ]
        remarks = [] if any(labels) else list(filter(_is_label, row[end + 1 :]))
        filled = (not (is_missing(cell) or _is_label(cell)) for cell in self._get_cells(index))
        return _Signature(
            _DIGITS.sub("", "".join(labels + remarks)).lower(), tuple(filled), bool(remarks)
        )


def _is_label(cell: str) -> bool:
    return bool(cell) and not (_MISTYPED_NUMBER.match(cell) or is_missing(cell))


def _find_equal_statistics(cell: str, value: float, column: Array, approximate: bool) -> list[str]:
    count, sd, population_sd = len(column), column.std(ddof=1), column.std()
    rounding = ROUNDING_TOLERANCE * 10.0 ** -count_decimals(cell)
    tolerance = min(rounding, MAX_ROUNDING_FRACTION * sd)
    locations = {
        "mean": (column.mean(), MAX_ROUNDING_FRACTION * sd if approximate else tolerance),
        "median": (np.median(column), tolerance / 2),
        "min": (column.min(), tolerance / 2),
        "max": (column.max(), tolerance / 2),
    }
    names = [name for name, (exact, limit) in locations.items() if abs(value - exact) <= limit]
    others = {
        "spread": [sd, population_sd, sd / count**0.5, population_sd / count**0.5, sd**2],
        "range": [np.ptp(column), np.ptp(column) / 2],
        "sum": [column.sum()],
    }
    if count == 2:
        # The sum of 1 and 2 is also the next value.
        del others["sum"]
    for name, candidates in others.items():
        limits = MAX_ROUNDING_FRACTION * np.abs(candidates)
        if not (approximate and name == "spread"):
            limits = np.minimum(limits, rounding)
        if (np.abs(value - np.array(candidates)) <= limits).any():
            names.append(name)
    return names + ["count"] * (value == count)
