"""Quantities and their measured values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.model.unit_spellings import is_count_unit

ERROR_SUFFIX = "_err"


@dataclass(frozen=True)
class Quantity:
    """Something that an experiment measures or sets. Numbers are in `unit`."""

    name: str
    unit: str = ""
    label: str = ""
    aliases: tuple[str, ...] = ()
    # Exclusive limits of what is physically possible.
    above: float = -np.inf
    below: float = np.inf
    # Timed over several periods at once, so a reading is divided by their number.
    timed: bool = False
    # Used when neither the data nor the user give one.
    value: float | None = None
    error: float | None = None
    # The unit of its column replaces `unit`, as for a detector's signal.
    any_unit: bool = False
    # The smallest value in the data is subtracted, as for a clock with an arbitrary origin.
    zero_at_start: bool = False

    @property
    def is_count(self) -> bool:
        return is_count_unit(self.unit)

    @property
    def axis_label(self) -> str:
        label = self.label or self.name
        return f"{label} ({self.unit})" if self.unit else label

    def is_out_of_bounds(self, values: Array | float) -> Array:
        return ~((np.asarray(values) > self.above) & (np.asarray(values) < self.below))

    def require_in_bounds(self, value: float, prefix: str = "") -> None:
        if self.is_out_of_bounds(value):
            limits = [
                f"{side} {self.format_value(limit)}"
                for side, limit in (("above", self.above), ("below", self.below))
                if np.isfinite(limit)
            ]
            raise InputError(
                f"{prefix}{self.name} must be {' and '.join(limits) or 'finite'}, "
                f"not {self.format_value(value)}"
            )

    def format_value(self, value: float) -> str:
        return f"{value:g} {self.unit}".rstrip()


@dataclass(frozen=True)
class Measurement:
    """A quantity's values in its declared unit: each array holds one number, or one per row."""

    value: Array
    error: Array | None = None
    # Measured once, so that the same error is in every row.
    shared: bool = False

    def select_rows(self, rows: Array | slice) -> "Measurement":
        value, error = self.value, self.error
        error = error if error is None or not error.ndim else error[rows]
        return Measurement(value[rows] if value.ndim else value, error, self.shared)


@dataclass(frozen=True)
class Dataset:
    """The rows of one experiment."""

    columns: Mapping[str, Measurement]
    # Where each row stands in the user's file, for messages. Trials on one line repeat it.
    lines: Array
    source: str = ""
    # What was read and which defaults were inherited, a sentence each.
    notes: tuple[str, ...] = field(default=())
    # What a typical reading of a timed quantity was divided by.
    periods: float = 1.0
    # Quantities whose columns give no unit.
    unit_assumed: tuple[str, ...] = ()

    @property
    def row_count(self) -> int:
        return len(self.lines)

    def select_rows(self, rows: Array) -> "Dataset":
        columns = {name: column.select_rows(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def replace_columns(self, columns: Mapping[str, Measurement]) -> "Dataset":
        """Return a copy in which `columns` replace those of the same names."""
        return replace(self, columns={**self.columns, **columns})
