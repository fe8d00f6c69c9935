"""Quantities that take their unit from the user's file."""

from dataclasses import replace

from bayesfactor.datasets.builder import DatasetRequest
from bayesfactor.datasets.column_selection import ColumnSelection, format_column_option
from bayesfactor.datasets.header_parser import (
    list_header_units,
    list_unit_suffixes,
    may_be_subscript,
)
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.errors import InputError
from bayesfactor.model.data import ERROR_SUFFIX
from bayesfactor.model.unit_spellings import is_common_unit, is_count_unit, normalize_unit
from bayesfactor.model.units import parse_measurement
from bayesfactor.study.definition import Study
from bayesfactor.study.overrides import Setting
from bayesfactor.tables.cells import parse_cell_unit
from bayesfactor.tables.table import DataTable


def find_selection_unit(selection: ColumnSelection) -> str:
    """Return the unit that the option, a header or the first cell gives, or else ""."""
    candidates = [selection.unit or ""]
    for column in selection.columns:
        headers = column.headers
        candidates += sorted(list_header_units(headers), key=lambda unit: not is_common_unit(unit))
        candidates += [unit for unit in headers[1:][-1:] if is_common_unit(unit) or unit == "%"]
        candidates += [unit for unit in list_unit_suffixes(headers) if not may_be_subscript(unit)]
        candidates += [parse_cell_unit(column.cells[0]) or ""]
    return normalize_unit(next(filter(None, candidates), ""))


def adopt_file_units(study: Study, table: DataTable, options: ReadOptions) -> Study:
    """Give each `any_unit` quantity, and the parameters in its unit, the unit of its column."""
    unitless = {name: replace(q, unit="") for name, q in study.quantities.items() if q.any_unit}
    if not unitless:
        return study
    keys = {name + suffix for name in study.quantities for suffix in ("", ERROR_SUFFIX)}
    columns = {key: text for key, text in (options.columns or {}).items() if key in keys}
    # Only whether a setting gives a value matters here. Its unit is checked later.
    settings = {name: Setting(1.0) for name in options.settings or {} if name in study.quantities}
    request = DatasetRequest({**study.quantities, **unitless}, study.observed, columns, settings)
    for name, selection in request.match_columns(table).items():
        if name not in unitless:
            continue
        unit, location = find_selection_unit(selection), f"{table.source}, {selection.columns[0]}"
        if unit.startswith("dB"):
            raise InputError(
                f"{location}: {unit} is logarithmic, and the models predict {name} on a linear "
                "scale. Convert the column first"
            )
        error_unit = parse_measurement(str((options.settings or {}).get(name + ERROR_SUFFIX, 0)))[2]
        if not unit and error_unit not in ("", "%") and not is_count_unit(error_unit):
            raise InputError(
                f"{location} has no unit, so an error in {error_unit} can't be converted. Say "
                f"{format_column_option(name, selection.columns, 'UNIT')}"
            )
        if unit and not is_count_unit(unit):
            study = _replace_unit(study, name, unit)
    return study


def _replace_unit(study: Study, name: str, unit: str) -> Study:
    """Fix the unit of the quantity `name`, and of the parameters that were in its unit."""
    quantities, quantity = study.table["quantities"], study.quantities[name]
    dependents = [key for key, p in study.parameters.items() if p.unit and p.unit == quantity.unit]
    parameters = {
        key: {**entry, "unit": unit} if key in dependents else entry
        for key, entry in study.table["parameters"].items()
    }
    quantities = {**quantities, name: {**quantities[name], "unit": unit, "any_unit": False}}
    table = {**study.table, "quantities": quantities, "parameters": parameters}
    return replace(
        study,
        quantities={**study.quantities, name: replace(quantity, unit=unit, any_unit=False)},
        parameters={
            key: replace(parameter, unit=unit) if key in dependents else parameter
            for key, parameter in study.parameters.items()
        },
        table=table,
    )
