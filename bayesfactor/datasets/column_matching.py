"""Which columns of a table hold which quantity."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from bayesfactor.datasets.column_selection import (
    NO_COLUMN,
    ColumnSelection,
    format_column_option,
    parse_selections,
)
from bayesfactor.datasets.header_parser import find_unit, parse_header
from bayesfactor.datasets.header_scoring import (
    MatchScore,
    has_compatible_unit,
    is_error_column,
    is_unusable,
    lowercase_words,
    names_quantity,
    parse_lowest_header,
    score_header_match,
)
from bayesfactor.errors import InputError
from bayesfactor.model.data import ERROR_SUFFIX, Quantity
from bayesfactor.model.units import is_convertible
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.tables.cells import parse_cell_unit
from bayesfactor.tables.table import Column, DataTable

_COLUMNS_LISTED = 20
_AXES = (("x",), ("y",))
_NON_ASCII_LETTER = re.compile(r"[^\W\x00-\x7fµ²³]")
_INDEX_NAMES = frozenset(["id", "index", "n", "nr", "number", "unnamed"])


def match_columns(
    table: DataTable,
    quantities: Mapping[str, Quantity],
    observed: str,
    *,
    options: Mapping[str, str | ColumnSelection],
    required: Collection[str],
    given: Collection[str],
) -> dict[str, ColumnSelection]:
    """The columns of each `NAME` and `NAME_err`. Quantities in `given` have a value already."""
    matcher = _Matcher(table, quantities, observed, parse_selections(table, quantities, options))
    mandatory = [name for name in dict.fromkeys([observed, *required]) if name not in given]
    matcher.match_names()
    matcher.match_unnamed_trials(mandatory)
    unset = [name for name in quantities if name not in given]
    # Otherwise any length in the file, such as the bob's diameter, would be taken for the input.
    matcher.match_units(mandatory if matcher.has_input else unset)
    # Once more, as the input may only now be known.
    matcher.match_unnamed_trials(mandatory)
    matcher.match_errors()
    matcher.require_decodable_headers()
    missing = [name for name in mandatory if not matcher.get_columns(name)]
    if not matcher.has_input and any(_may_be_input(table, c) for c in matcher.unassigned):
        missing += [name for name in unset if name not in {*matcher.selections, *missing}]
    if missing:
        raise _build_missing_column_error(matcher, missing, mandatory)
    return {key: selection for key, selection in matcher.selections.items() if selection.columns}


@dataclass
class _Matcher:
    table: DataTable
    quantities: Mapping[str, Quantity]
    observed: str
    selections: dict[str, ColumnSelection]
    unassigned: list[Column] = field(init=False)

    def __post_init__(self) -> None:
        assigned = {
            column for selection in self.selections.values() for column in selection.columns
        }
        self.unassigned = [c for c in self.table.columns if c not in assigned and c.has_numbers]

    @property
    def has_input(self) -> bool:
        return any(self.get_columns(name) for name in self.quantities if name != self.observed)

    def get_columns(self, key: str) -> tuple[Column, ...]:
        return self.selections[key].columns if key in self.selections else ()

    def assign_columns(self, key: str, columns: list[Column]) -> None:
        if not columns:
            return
        columns = self._drop_unit_duplicates(key, columns)
        if len(columns) > 1 and not self._are_trials(key, columns):
            options = " or ".join(format_column_option(key, [column]) for column in columns)
            raise InputError(
                f"{self.table.source}: {key} could be {' or '.join(map(str, columns))}. If one of "
                f"them is {key}, say {options}; for repeated trials, "
                f"{format_entry('columns', key, 'NUMBER,NUMBER')}"
            )
        self.selections[key] = ColumnSelection(tuple(columns))
        self.unassigned = [column for column in self.unassigned if column not in columns]

    def _drop_unit_duplicates(self, key: str, columns: list[Column]) -> list[Column]:
        """`angle (deg)` and `angle (rad)` are one measurement, converted, and not two trials."""
        headers = [parse_header(column.title) for column in columns]
        units = {header.units for header in headers if header.units}
        same_name = len({header.words for header in headers}) == 1
        return columns[:1] if same_name and len(units) == len(columns) else columns

    def _are_trials(self, key: str, columns: list[Column]) -> bool:
        observed_columns = self.get_columns(self.observed) or [
            column for column in self.unassigned if self._score_match(column, self.observed)
        ]
        # Two columns of an input may as well be its start and its end.
        if key != self.observed and len(columns) != len(observed_columns):
            return False
        headers = [parse_header(column.title) for column in columns]
        numbers = [header.number for header in headers]
        # <T>, T* and ΔT are other quantities than T.
        marks = {(frozenset("<>*~|") & set(c.title), is_error_column(c)) for c in columns}
        is_uniform = len({lowercase_words(header.stem) for header in headers}) == len(marks) == 1
        return is_uniform and (
            len(set(numbers)) == 1 or numbers == list(range(1, len(columns) + 1))
        )

    def match_names(self) -> None:
        """The best match scores go first, so that `T` is not taken for `t` while both are there."""
        names = sorted(self.quantities, key=lambda name: name != self.observed)
        for level in sorted(MatchScore, reverse=True)[:-1]:
            for name in names:
                if name not in self.selections:
                    self.assign_columns(
                        name, [c for c in self.unassigned if self._score_match(c, name) == level]
                    )

    def _score_match(self, column: Column, name: str, *, as_error: bool = False) -> MatchScore:
        return score_header_match(
            self.quantities[name], column, self.get_columns(name), as_error=as_error
        )

    def match_unnamed_trials(self, mandatory: list[str]) -> None:
        """Columns headed only `trial 1`, `trial 2`, … belong to the first quantity missing."""
        missing = [name for name in mandatory if name not in self.selections]
        headers = {column: parse_lowest_header(column) for column in self.unassigned}
        trials = [c for c, h in headers.items() if h.number and not (h.stem or h.is_error)]
        if missing and len(trials) > 1 and self.has_input:
            self.assign_columns(missing[0], trials)

    def match_units(self, names: list[str]) -> None:
        missing = [
            name for name in names if name not in self.selections and self.quantities[name].unit
        ]
        columns = [
            column
            for column in self.unassigned
            if not is_error_column(column) and not parse_header(column.title).is_computed
        ]
        candidates_by_name = {
            name: [c for c in columns if self._is_identified_by_unit(c, name)] for name in missing
        }
        for name, matches in candidates_by_name.items():
            if not any(
                set(matches) & set(candidates_by_name[other])
                for other in candidates_by_name
                if other != name
            ):
                self.assign_columns(name, matches)

    def _is_identified_by_unit(self, column: Column, name: str) -> bool:
        """An amplitude in cm is no length, though only a length has that unit."""
        quantity = self.quantities[name]
        if is_unusable(column, quantity) or not _is_in_units_of(column, quantity):
            return False
        return not any(
            names_quantity(column, other) and not self.get_columns(other.name)
            for other in self.quantities.values()
            if other is not quantity
        )

    def require_decodable_headers(self) -> None:
        """An unused column with a garbled header may hold the error bars of a used one."""
        for column in self.unassigned:
            header = parse_header(column.title)
            # In the wrong encoding, ΔT may also become ÄT.
            ascii_title = _NON_ASCII_LETTER.sub("", column.title)
            is_suspect = self.table.encoding_assumed and ascii_title != column.title
            stripped = Column(column.number, (ascii_title,), column.cells)
            for name, quantity in self.quantities.items():
                key = name + ERROR_SUFFIX
                if not (header.is_garbled or is_suspect) or key in self.selections:
                    continue
                if self.get_columns(name) and (
                    names_quantity(stripped, quantity)
                    or (header.is_garbled and quantity.unit and _is_in_units_of(column, quantity))
                ):
                    raise InputError(
                        f"{self.table.source}: the heading of {column} is not understood. Correct "
                        f"it, say {format_column_option(key, [column])} if it holds the errors of "
                        f"{name}, or ignore it with {format_entry('columns', key, NO_COLUMN)}"
                    )

    def match_errors(self) -> None:
        error_columns: dict[str, list[Column]] = {}
        for column in filter(is_error_column, self.unassigned):
            quantity_name = self._find_error_quantity(column)
            header = parse_header(column.title)
            # The scatter of the trials is computed from them and says nothing new.
            summarises = header.is_scatter or header.is_average
            if quantity_name and not (summarises and len(self.get_columns(quantity_name)) > 1):
                error_columns.setdefault(quantity_name + ERROR_SUFFIX, []).append(column)
        for key, columns in error_columns.items():
            if key not in self.selections:
                self.assign_columns(key, columns)

    def _find_error_quantity(self, column: Column) -> str | None:
        if parse_header(column.title).is_garbled:
            return None
        if axis := self._find_axis(column):
            return self._find_axis_quantity(column, axis)
        scores = {name: self._score_match(column, name, as_error=True) for name in self.quantities}
        best = max(scores, key=scores.__getitem__)
        if scores[best]:
            return best
        header = parse_lowest_header(column)
        if set(header.stem) - set(header.units) or header.is_computed or "%" in header.units:
            return None
        quantity_names = [name for name in self.quantities if self.get_columns(name)]
        for name in quantity_names:
            beside = any(c.number == column.number - 1 for c in self.get_columns(name))
            if beside and has_compatible_unit(column, self.quantities[name]):
                return name
        return self._require_single_quantity(column, quantity_names)

    def _find_axis(self, column: Column) -> str | None:
        """Return x or y if the column is an error such as xerr, and no column has that name."""
        headers = [parse_lowest_header(other) for other in self.table.columns]
        error_stems = {lowercase_words(header.stem) for header in headers if header.is_error}
        value_stems = {lowercase_words(header.stem) for header in headers if not header.is_error}
        stem = lowercase_words(parse_lowest_header(column).stem)
        if stem not in _AXES or stem in value_stems or stem[0] in lowercase_words(self.quantities):
            return None
        # Beside a yerr, xerr refers to the axis even if x is an alias of the observed quantity.
        is_alias = any(names_quantity(column, quantity) for quantity in self.quantities.values())
        return stem[0] if not is_alias or error_stems.issuperset(_AXES) else None

    def _find_axis_quantity(self, column: Column, axis: str) -> str | None:
        quantity_names = sorted(
            (name for name in self.quantities if self.get_columns(name)),
            key=lambda name: self.get_columns(name)[0].number,
        )
        # The axes are only certain if the table has them in the order x, y.
        if quantity_names[-1:] == [self.observed] and (axis == "y" or len(quantity_names) == 2):
            quantity_name = quantity_names[-1] if axis == "y" else quantity_names[0]
            return (
                quantity_name
                if has_compatible_unit(column, self.quantities[quantity_name])
                else None
            )
        return (
            self._require_single_quantity(column, quantity_names)
            if len(quantity_names) > 1
            else None
        )

    def _require_single_quantity(self, column: Column, candidates: list[str]) -> str | None:
        quantity_names = [
            name for name in candidates if has_compatible_unit(column, self.quantities[name])
        ]
        if len(quantity_names) > 1 and not any(
            name + ERROR_SUFFIX in self.selections for name in quantity_names
        ):
            options = " or ".join(
                format_column_option(name + ERROR_SUFFIX, [column]) for name in quantity_names
            )
            raise InputError(f"{self.table.source}: whose error is {column}? Say {options}")
        return quantity_names[0] if len(quantity_names) == 1 else None


def _is_in_units_of(column: Column, quantity: Quantity) -> bool:
    if find_unit(column.headers, quantity.unit):
        return True
    typed = parse_cell_unit(column.cells[0])
    return bool(typed) and is_convertible(typed, quantity.unit)


def _may_be_input(table: DataTable, column: Column) -> bool:
    header = parse_header(column.title)
    if header.is_garbled or (table.encoding_assumed and not column.title.isascii()):
        return True
    is_index = bool(header.words) and set(lowercase_words(header.stem)) <= _INDEX_NAMES
    return not (is_index or header.is_error or header.is_computed)


def _build_missing_column_error(
    matcher: _Matcher, missing: list[str], mandatory: list[str]
) -> InputError:
    numeric = [column for column in matcher.table.columns if column.has_numbers]
    matches = "; ".join(
        f"{column} ({', '.join(cell[:10] for cell in column.cells[:2])}, …)"
        for column in numeric[:_COLUMNS_LISTED]
    )
    in_order = [name for name in matcher.quantities if name in missing]
    # Column numbers stay placeholders: a guess would fit, say, lengths as angles.
    entries = {name: "NUMBER:UNIT" for name in in_order if name in mandatory}
    options = format_option("columns", entries) if entries else ""
    optional = [
        format_entry("columns", name, "NUMBER:UNIT") for name in in_order if name not in mandatory
    ]
    options = " and ".join(filter(None, [" or ".join(optional), options]))
    return InputError(
        f"{matcher.table.source}: found no column for {' or '.join(in_order)}. It has {matches}. "
        f"Give the number and unit of each column that holds one, with {options}; error bars go in "
        f"{format_entry('columns', 'NAME' + ERROR_SUFFIX, 'NUMBER')} and a single value in "
        f"{format_entry('settings', 'NAME', 'VALUE±SIGMA UNIT')}"
    )
