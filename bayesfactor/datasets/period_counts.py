"""How many periods each reading timed: the option `periods`, or that entry of `columns`."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.datasets.column_selection import NO_COLUMN, format_column_option, parse_selection
from bayesfactor.datasets.header_parser import parse_header
from bayesfactor.datasets.header_scoring import lowercase_words, parse_lowest_header
from bayesfactor.errors import InputError
from bayesfactor.formatting import join_names
from bayesfactor.model.data import Quantity
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.tables.cells import parse_plain_numbers
from bayesfactor.tables.table import Column, DataTable

PERIODS = "periods"
_COUNT = re.compile(r"n|(?:\w+ )*(?:swings|osc\w*|cycles|periods|schwingungen)(?: \w+)*")


@dataclass(frozen=True)
class PeriodCounts:
    # One number, or one for each line, shaped (line, 1).
    counts: Array
    # The option `periods`.
    number: float | None = None
    # From `columns["periods"]`: one, or none for "none". None without that entry.
    columns: tuple[Column, ...] | None = None

    def get_divisor(self, quantity: Quantity) -> Array:
        return self.counts if quantity.timed else np.ones(())

    def describe_counts(self, quantities: Iterable[Quantity]) -> list[str]:
        if (self.counts == 1).all():
            return []
        timed = join_names([quantity.name for quantity in quantities if quantity.timed])
        count = f"the number in {self.columns[0]}" if self.columns else f"{self.number:g}"
        return [f"Each reading of {timed} and its error are divided by {count}, the periods timed."]

    def require_stated(
        self,
        table: DataTable,
        quantity: Quantity,
        timings: Sequence[Column],
        used: Collection[Column],
    ) -> None:
        """Raise `InputError` if only a header, or a column not in `used`, gives a count."""
        if not quantity.timed or self.columns:
            return
        header = parse_header(timings[0].title)
        # On its own, T10 is no tenth trial.
        subscript = len(timings) == 1 and len(header.words) == 2 and header.stem
        count = header.periods_timed or (header.number if subscript else None)
        if self.number is None and count and count != 1:
            raise InputError(
                f"{table.source}: {timings[0]} seems to time {count:g} periods at once. Say "
                f"{format_option('periods', f'{count:g}')} if it does, or "
                f"{format_option('periods', '1')} if it does not"
            )
        if self.columns is not None or quantity.name in lowercase_words(header.words):
            return
        for column in table.columns:
            counts = set() if column in used else _find_counts(column)
            if len(counts) > 1 or (self.number is None and counts - {1}):
                raise InputError(
                    f"{table.source}: {column} seems to count the periods in each reading of "
                    f"{timings[0]}. Say {format_column_option(PERIODS, [column])} if it does, or "
                    f"{format_entry('columns', PERIODS, NO_COLUMN)} if it does not"
                )


def read_period_counts(
    table: DataTable, quantities: Iterable[Quantity], number: float | None, option: str | None
) -> PeriodCounts:
    """`number` is the option `periods`, and `option` is `columns["periods"]`."""
    if number is not None and not 0 < number < math.inf:
        raise InputError(f"{format_option('periods')} must be above 0 and finite, not {number:g}")
    columns = None if option is None else parse_selection(table, str(option).strip()).columns
    if (columns or number not in (None, 1)) and not any(q.timed for q in quantities):
        raise InputError(
            f"{format_option('periods')}: this study has no quantity that is timed over periods"
        )
    if not columns:
        return PeriodCounts(np.asarray(number or 1.0), number, columns)
    if len(columns) > 1 or number is not None:
        raise InputError(
            f"{format_entry('columns', PERIODS, option)}: give one column, and no "
            f"{format_option('periods')}"
        )
    counts = table.parse_column(columns[0]).values
    if not (counts > 0).all():
        raise table.build_cell_error(
            columns[0], int((counts > 0).argmin()), "is no number of periods"
        )
    return PeriodCounts(counts[:, None], None, columns)


def _find_counts(column: Column) -> set[float]:
    """The different numbers in a column that is headed like a count. Row numbers are none."""
    header = parse_lowest_header(column)
    if header.number or not _COUNT.fullmatch(" ".join(lowercase_words(header.stem))):
        return set()
    numbers = parse_plain_numbers(column.cells)
    is_index = len(numbers) > 1 and numbers[0] <= 1 and set(np.diff(numbers)) == {1}
    return set() if is_index or (2 * numbers % 1).any() else set(numbers.tolist())
