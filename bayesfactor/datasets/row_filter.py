"""The option `rows`: FIRST:LAST in lines of the file, or NAME=LOW:HIGH."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from bayesfactor.errors import InputError
from bayesfactor.model.data import Quantity
from bayesfactor.model.units import convert_unit, parse_measurement
from bayesfactor.option_names import format_option
from bayesfactor.study.overrides import resolve_name


@dataclass(frozen=True)
class RowFilter:
    """Inclusive limits on the quantity `name` in its declared unit, or else on the file's lines."""

    low: float = -math.inf
    high: float = math.inf
    name: str | None = None
    # As the user wrote it.
    text: str = ""

    @property
    def line_span(self) -> tuple[float, float] | None:
        return (self.low, self.high) if self.name is None else None


def parse_row_filter(quantities: Mapping[str, Quantity], text: str) -> RowFilter:
    name, _, span = text.rpartition("=")
    ends = [end.strip() for end in span.split(":")]
    try:
        if len(ends) != 2:
            raise InputError("write FIRST:LAST for lines of the file, or NAME=LOW:HIGH")
        row_filter = (
            _parse_value_range(quantities, name.strip(), ends) if name else _parse_line_range(ends)
        )
        if row_filter.low > row_filter.high:
            raise InputError("the lower limit must come first")
    except InputError as error:
        raise InputError(f"{format_option('rows', text)}: {error}") from None
    return replace(row_filter, text=text)


def parse_line_span(text: str | None) -> tuple[float, float] | None:
    """Return the limits of FIRST:LAST, which unlike NAME=LOW:HIGH needs no quantities."""
    return None if text is None or text.rpartition("=")[0] else parse_row_filter({}, text).line_span


def _parse_line_range(ends: list[str]) -> RowFilter:
    if not all(end.isdecimal() for end in ends if end):
        raise InputError("lines are whole numbers; for a range of values write NAME=LOW:HIGH")
    return RowFilter(float(ends[0] or "-inf"), float(ends[1] or "inf"))


def _parse_value_range(quantities: Mapping[str, Quantity], name: str, ends: list[str]) -> RowFilter:
    quantity, is_error = resolve_name(quantities, name)
    if is_error:
        raise InputError(f"rows are chosen by a quantity, such as {quantity.name}, not by an error")
    low, high = (
        parse_measurement(end) if end else (unlimited, None, "")
        for end, unlimited in zip(ends, (-math.inf, math.inf), strict=True)
    )
    default_unit = high[2] or low[2] or quantity.unit
    limits = [
        convert_unit(value, unit or default_unit, quantity.unit) for value, _, unit in (low, high)
    ]
    return RowFilter(limits[0], limits[1], name)
