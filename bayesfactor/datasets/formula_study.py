"""Build a study from `FormulaOptions`: alone, or on top of another study."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bayesfactor.datasets.column_selection import ColumnSelection, parse_selection
from bayesfactor.datasets.file_units import find_selection_unit
from bayesfactor.datasets.header_scoring import MatchScore, parse_lowest_header, score_header_match
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion, join_names
from bayesfactor.model.data import Quantity
from bayesfactor.model.dimensional_analysis import SCALE_TOLERANCE
from bayesfactor.model.formula import FUNCTIONS, list_formula_names
from bayesfactor.model.unit_spellings import is_count_unit, is_degrees
from bayesfactor.model.units import define_unit, find_si_unit, parse_measurement
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.study.definition import Study
from bayesfactor.study.formula_options import FormulaOptions, PriorOption, parse_prior
from bayesfactor.study.loader import parse_study
from bayesfactor.study.schema import prefix_errors, validate_type
from bayesfactor.study.unit_check import check_units
from bayesfactor.study.writer import format_study_file
from bayesfactor.tables.table import DataTable

# The unit check treats this as strictly dimensionless, and a missing unit as any dimension.
_DIMENSIONLESS_UNIT = "rad"


def build_formula_study(
    base: Study | None, options: FormulaOptions, table: DataTable, read_options: ReadOptions
) -> Study:
    """Add the formulas and priors to `base`, or without it predict `options.observed`.

    A name that `base` lacks is a parameter if it has a prior, and otherwise a quantity that a
    header of `table`, a chosen column or a setting supplies.
    """
    formulas, used_names = _parse_formulas(base, options)
    priors = {}
    for name, text in (options.priors or {}).items():
        with prefix_errors(format_entry("priors", name)):
            priors[name] = parse_prior(text)
    declared = [*base.quantities, *base.parameters, *base.definitions] if base else []
    names = [name for name in used_names if name not in (*declared, *priors)]
    _require_known_priors(base, options, [*used_names, *(base.parameters if base else ())])
    if base:
        _require_no_alias(base, names)
    units = {name: _find_quantity_unit(name, table, read_options) for name in names}
    if base is None:
        observed = str(options.observed)
        units[observed] = _find_observed_unit(observed, table, read_options)
    if missing := [name for name, unit in units.items() if unit is None]:
        raise _build_missing_prior_error(missing, table, declared)
    quantity_units = {name: unit or "" for name, unit in units.items()}
    study = _assemble_study(base, options.observed, formulas, quantity_units, priors)
    try:
        study = check_units(study)
    except InputError as error:
        converted = _convert_to_si(base, options.observed, formulas, quantity_units, priors)
        if converted is None:
            raise error from None
        study = converted
    notes = [
        f"{name} is in degrees, and a formula has it in radians."
        for name in dict.fromkeys([*used_names, *quantity_units])
        if name in study.quantities and is_degrees(study.get_unit(name))
    ]
    saved_text = format_study_file(study.table, study.directory)
    return replace(study, notes=(*study.notes, *notes), saved_text=saved_text)


def _parse_formulas(
    base: Study | None, options: FormulaOptions
) -> tuple[dict[str, str], list[str]]:
    """Return the formulas by model, and the names that they use."""
    with prefix_errors(format_option("formulas")):
        formulas = validate_type(options.formulas or {}, Mapping[str, str])
    if base is None and not formulas:
        raise InputError(
            f"{format_option('observed')} needs a model, such as "
            f"{format_entry('formulas', 'line', 'a + b*x')}"
        )
    observed = base.observed if base else options.observed
    names: list[str] = []
    for model, text in formulas.items():
        with prefix_errors(format_entry("formulas", model)):
            if base and model in base.models:
                raise InputError(f"the study {base.name} has this model; choose another name")
            names += list_formula_names(text)
            if observed in names:
                raise InputError(f"it predicts {observed}, so it can't use {observed}")
            if functions := [
                n for n in names if n in FUNCTIONS and n not in (options.priors or {})
            ]:
                raise InputError(f"{functions[0]} is a function; write {functions[0]}(...)")
    return formulas, list(dict.fromkeys(names))


def _require_known_priors(base: Study | None, options: FormulaOptions, known: list[str]) -> None:
    for name in options.priors or {}:
        with prefix_errors(format_entry("priors", name)):
            if base and name in base.quantities and name not in base.parameters:
                raise InputError(
                    f"{name} is a measured quantity. To fit it, give its value and error with "
                    f"{format_entry('settings', name, 'VALUE±SIGMA UNIT')}, and add "
                    f"{format_option('infer', name)}"
                )
            if base and name in base.definitions and name not in base.parameters:
                raise InputError(f"the study {base.name} defines {name}; choose another name")
            if name not in known:
                raise InputError(f"no formula uses {name}.{format_suggestion(name, known)}")


def _require_no_alias(base: Study, names: Collection[str]) -> None:
    """A new quantity named like an alias would take the column of the study's own."""
    for quantity in base.quantities.values():
        for name in set(names).intersection(quantity.aliases):
            raise InputError(
                f"in the formulas of the study {base.name}, write {quantity.name} for {name}. If "
                f"{name} is a parameter, give {format_entry('priors', name, 'MEAN±SD')}. To "
                f"compare formulas without that study, give {format_option('observed', 'NAME')}"
            )


def _find_quantity_unit(name: str, table: DataTable, options: ReadOptions) -> str | None:
    """Return the unit of the column or setting called `name`, or None if there is neither."""
    if name in (options.columns or {}):
        with prefix_errors(format_entry("columns", name)):
            units = [
                find_selection_unit(parse_selection(table, str((options.columns or {})[name])))
            ]
    else:
        units = [
            unit
            for column in table.columns
            for unit in [find_selection_unit(ColumnSelection((column,)))]
            if column.has_numbers
            and score_header_match(Quantity(name, unit), column) == MatchScore.NAME
        ]
    if not units and name in (options.settings or {}):
        with prefix_errors(format_entry("settings", name)):
            units = [parse_measurement(str((options.settings or {})[name]))[2]]
    if not units:
        return None
    return next(filter(None, units), "counts" if is_count_unit(name) else "")


def _find_observed_unit(name: str, table: DataTable, options: ReadOptions) -> str:
    unit = _find_quantity_unit(name, table, options) if name.isidentifier() else None
    if unit is None:
        raise InputError(
            f"{format_option('observed', name)}: no column has this name. "
            + _describe_columns(table, name if name.isidentifier() else "NAME")
        )
    return unit


def _describe_columns(table: DataTable, name: str) -> str:
    headers = [parse_lowest_header(column) for column in table.columns if column.has_numbers]
    names = ["_".join(header.words) for header in headers if not header.is_error]
    usable = [
        n for n in dict.fromkeys(names) if _find_quantity_unit(n, table, ReadOptions()) is not None
    ]
    return (
        f"The headings of {table.source} give the names {', '.join(usable) or '(none)'}. To name a "
        f"column yourself, say {format_entry('columns', name, 'NUMBER:UNIT')}"
    )


def _build_missing_prior_error(
    missing: list[str], table: DataTable, declared: Collection[str]
) -> InputError:
    known = f" The study has {', '.join(declared)}." if declared else ""
    exponential = " For the exponential function, write exp(...)." * ("e" in missing)
    return InputError(
        f"there is no prior for {join_names(missing)}. From what you knew before the data, add "
        f"{format_option('priors', dict.fromkeys(missing, 'MEAN±SD'))}, or LOW:HIGH for a uniform "
        f"prior.{exponential}{known} {_describe_columns(table, 'NAME')}; a constant goes in "
        f"{format_entry('settings', 'NAME', 'VALUE UNIT')}"
    )


def _assemble_study(
    base: Study | None,
    observed: str | None,
    formulas: Mapping[str, str],
    quantity_units: Mapping[str, str],
    priors: Mapping[str, PriorOption],
) -> Study:
    table: dict[str, Any] = (
        dict(base.table) if base else {"format": 1, "title": f"Models of {observed}"}
    )
    parameters = dict(table.get("parameters", {}))
    for name, prior in priors.items():
        with prefix_errors(format_entry("priors", name)):
            if base and name in base.parameters:
                prior = prior.convert_to(base.parameters[name].unit)
        # The sensitivity check varies every prior that the user gives.
        kept = {k: v for k, v in parameters.get(name, {}).items() if k != "fixed_width"}
        parameters[name] = kept | prior.to_entry()
    quantities = {name: {"unit": unit} for name, unit in quantity_units.items()}
    table |= {
        "observed": base.observed if base else observed,
        # The formulas come first, so that `fit` takes the first of them.
        "default_models": [*formulas, *(base.default_models if base else ())],
        "quantities": {**table.get("quantities", {}), **quantities},
        "parameters": parameters,
        "models": {**table.get("models", {}), **formulas},
    }
    return parse_study(table, base.name if base else "study", base.directory if base else Path())


def _convert_to_si(
    base: Study | None,
    observed: str | None,
    formulas: Mapping[str, str],
    quantity_units: Mapping[str, str],
    priors: Mapping[str, PriorOption],
) -> Study | None:
    """Return the study with its new names in SI units, or None if they remain inconsistent."""
    new_priors = {n: p for n, p in priors.items() if not (base and n in base.parameters)}
    si_units = {name: _get_si_unit(unit) for name, unit in quantity_units.items()}
    si_priors = {**priors, **{n: p.convert_to(_get_si_unit(p.unit)) for n, p in new_priors.items()}}
    try:
        study = check_units(_assemble_study(base, observed, formulas, si_units, si_priors))
    except InputError:
        return None
    # A prior without a unit was meant in the units of the headers, unless it is a pure number.
    unitless = {
        n: replace(p, unit=_DIMENSIONLESS_UNIT) for n, p in new_priors.items() if not p.unit
    }
    strict = _assemble_study(base, observed, formulas, si_units, {**si_priors, **unitless})
    if unitless and check_units(strict).notes:
        raise InputError(
            "the units of the headings and priors differ, so they are converted to SI. For that, "
            f"give a unit to each prior of {join_names(list(unitless))} that is not a pure number"
        )
    units = {**quantity_units, **{name: prior.unit for name, prior in new_priors.items()}}
    changes = [
        f"{name} in {_get_si_unit(unit)}"
        for name, unit in units.items()
        if unit != _get_si_unit(unit)
    ]
    note = f"For consistent units, the formulas have {join_names(changes)}."
    return replace(study, notes=(*study.notes, note))


def _get_si_unit(unit: str) -> str:
    definition = None if is_degrees(unit) or is_count_unit(unit) else define_unit(unit)
    is_scaled = definition and definition.dimensions and abs(definition.log_scale) > SCALE_TOLERANCE
    return find_si_unit(unit) if is_scaled else unit
