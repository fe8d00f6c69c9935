"""What the cells of a table hold: numbers, perhaps with an error and a unit."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.model.notation import AMBIGUOUS_GROUPING, NUMBER, Tokenizer, Tokens, parse_number

MAX_CELL_LENGTH = 100

# Narrower than an option's unit, so that prose which starts with a number is no reading.
_TOKENIZER = Tokenizer(r"(?:[^\W\d_]|[°˚℃℉%]){1,12}(?:[/·][^\W\d_]{1,4})?(?:\^-?\d)?")
_PLAIN = re.compile(NUMBER)
_DECIMALS = re.compile(r"(?:[.,](\d*))?(?:[eE]([-+]?\d\d?))?$")
_MISSING = frozenset(
    ["", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null", "<na>", "nat"]
)


class BadCellError(ValueError):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


@dataclass(frozen=True)
class ParsedColumn:
    """A column's numbers, NaN where a cell is empty. The rest is None if no cell has it."""

    values: Array
    errors: Array | None = None
    units: Array | None = None
    error_units: Array | None = None
    # Every comma could also have separated thousands.
    has_ambiguous_commas: bool = False


def is_reading(cell: str) -> bool:
    return is_plain_number(cell) or _tokenize_cell(cell) is not None


def is_plain_number(cell: str) -> bool:
    return len(cell) <= MAX_CELL_LENGTH and (
        cell.replace(".", "", 1).isdecimal() or bool(_PLAIN.fullmatch(cell))
    )


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def parse_plain_numbers(cells: Sequence[str]) -> Array:
    """The cells that hold a number and nothing else, for a first look at a column."""
    return np.array([parse_number(cell) for cell in cells if is_plain_number(cell)])


def parse_value(cell: str) -> float:
    """Return the value of a reading, without its error and unit, or NaN for other text."""
    return parse_number(tokens.value) if (tokens := _tokenize_cell(cell)) else math.nan


def count_decimals(cell: str) -> int:
    """Return the decimal position of a reading's last digit: 2 for 1.95, and 4 for 1.5e-3."""
    tokens = _tokenize_cell(cell)
    # A workbook's integers are read as 20.0.
    match = _DECIMALS.search(tokens.value.removesuffix(".0") if tokens else "")
    return len(match[1] or "") - int(match[2] or 0) if match else 0


def parse_cell_unit(cell: str) -> str:
    return tokens[1] if (tokens := _tokenize_cell(cell)) else ""


def has_decimal_comma(cell: str) -> bool:
    return _ends_in_decimal_comma(cell) and is_plain_number(cell)


def _ends_in_decimal_comma(number: str) -> bool:
    return number.count(",") == 1 and number.rfind(",") > number.rfind(".")


def parse_cells(cells: Sequence[str], *, beside_commas: bool = False) -> ParsedColumn:
    """`beside_commas` says that the table has decimal commas, so a point may group thousands."""
    values = _parse_floats(cells)
    if values is not None:
        _require_decimal_points(cells, values, beside_commas)
        return ParsedColumn(values)
    tokens = [_split_reading(row, cell) for row, cell in enumerate(cells)]
    numbers, units, errors, error_units = zip(*tokens, strict=True)
    return ParsedColumn(
        _parse_numbers(numbers),
        _parse_numbers(errors) if any(errors) else None,
        np.array(units) if any(units) else None,
        np.array(error_units) if any(error_units) else None,
        _has_ambiguous_commas(numbers),
    )


def _parse_floats(cells: Sequence[str]) -> Array | None:
    """The fast path, for a column of nothing but numbers as a program writes them."""
    try:
        values = np.fromiter(map(float, cells), float, len(cells))
    except ValueError:
        return None
    return values if np.isfinite(values).all() and "_" not in "".join(cells) else None


def _require_decimal_points(cells: Sequence[str], values: Array, beside_commas: bool) -> None:
    """Reject 1.200 if it stands with 950, or among decimal commas, and no cell settles it."""
    if not all(AMBIGUOUS_GROUPING.fullmatch(cell) for cell in cells if "." in cell):
        return
    has_point, sizes = np.array(["." in cell for cell in cells], bool), np.abs(values)
    hundreds = sizes[~has_point & (sizes >= 100) & (sizes < 1000)]
    if has_point.any() and (beside_commas or (hundreds > 10 * sizes[has_point].max()).any()):
        row = int(has_point.argmax())
        raise _build_ambiguity_error(row, cells[row], ".")


def _build_ambiguity_error(row: int, number: str, mark: str) -> BadCellError:
    meanings = f"{parse_number(number):g} or {number.replace(mark, '')}"
    return BadCellError(
        row, f"could mean {meanings}, as notations are mixed. Use one decimal mark, and no grouping"
    )


def _split_reading(row: int, cell: str) -> Tokens:
    if is_missing(cell):
        return Tokens()
    tokens = _tokenize_cell(cell)
    if tokens is None:
        raise BadCellError(row, "is not a number")
    return tokens


def _tokenize_cell(cell: str) -> Tokens | None:
    return _TOKENIZER.split_measurement(cell) if len(cell) <= MAX_CELL_LENGTH else None


def _parse_numbers(numbers: Sequence[str]) -> Array:
    values = np.array([parse_number(number) if number else np.nan for number in numbers])
    if np.isinf(values).any():
        raise BadCellError(int(np.isinf(values).argmax()), "is too large")
    return values


def _has_ambiguous_commas(numbers: Sequence[str]) -> bool:
    """Reject 1,234 or 1.234 in a column whose other cells suggest that it means 1234."""
    commas = [number for number in numbers if _ends_in_decimal_comma(number)]
    if not commas:
        return False
    is_ambiguous = all(map(AMBIGUOUS_GROUPING.fullmatch, commas))
    mark = "," if is_ambiguous else "."
    if not is_ambiguous or any(
        "." in text or (len(text) == 3 and text.isdecimal()) for text in numbers
    ):
        for row, number in enumerate(numbers):
            if mark in number and AMBIGUOUS_GROUPING.fullmatch(number):
                raise _build_ambiguity_error(row, number, mark)
    return is_ambiguous
