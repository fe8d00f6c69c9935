"""Read a user's file or in-memory table, once, into a `Dataset`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from bayesfactor.datasets.builder import DatasetRequest, build_dataset
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.datasets.pooling import pool_readings
from bayesfactor.datasets.row_filter import parse_line_span, parse_row_filter
from bayesfactor.model.data import Dataset, Quantity
from bayesfactor.study.overrides import parse_settings
from bayesfactor.tables.table import DataTable, read_table


def read_source_table(source: Any, options: ReadOptions) -> DataTable:
    """Read a path, a DataFrame or a dict of arrays. A `DataTable` is returned unchanged."""
    if isinstance(source, DataTable):
        return source
    span = parse_line_span(options.rows)
    return read_table(source, sheet=options.sheet, span=span, encoding=options.encoding)


def read_dataset(
    source: Any,
    quantities: Mapping[str, Quantity],
    observed: str,
    options: ReadOptions,
    *,
    required: Collection[str] = (),
    inferred: Collection[str] = (),
) -> Dataset:
    """Read `source` as `read_source_table` does, in the declared units of `quantities`.

    A quantity that is neither found nor `required` is left out. The repeated readings of an
    `inferred` input are pooled into one measurement.

    Raises:
        InputError: The table is invalid or ambiguous. The message shows the option to add.
    """
    settings = parse_settings(quantities, options.settings or {})
    row_filter = None if options.rows is None else parse_row_filter(quantities, options.rows)
    table = read_source_table(source, options)
    request = DatasetRequest(
        quantities, observed, options.columns or {}, settings, options.periods, row_filter
    )
    request, pooling_notes = pool_readings(table, request, inferred)
    data = build_dataset(table, request, required)
    return replace(data, notes=(*data.notes, *pooling_notes))
