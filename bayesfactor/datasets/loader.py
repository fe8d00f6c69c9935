"""A study with its data: the user's, or else the study's own example."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from bayesfactor.datasets.file_units import adopt_file_units
from bayesfactor.datasets.formula_study import build_formula_study
from bayesfactor.datasets.options import ReadOptions
from bayesfactor.datasets.reader import read_dataset, read_source_table
from bayesfactor.errors import InputError
from bayesfactor.model.data import ERROR_SUFFIX, Dataset
from bayesfactor.model.units import parse_measurement
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.study.definition import Example, Study
from bayesfactor.study.formula_options import DEFAULT_STUDY, FormulaOptions
from bayesfactor.study.loader import StudySource, load_study


def load_study_and_dataset(
    study_source: StudySource | None,
    source: Any,
    options: ReadOptions,
    formula_options: FormulaOptions,
    inferred: Collection[str] = (),
    noise: str | None = None,
) -> tuple[Study, Dataset]:
    """Read `source` once, and complete the study with the formulas and the file's units."""
    if formula_options.observed:
        if study_source is not None:
            raise InputError(
                f"{format_option('observed')} builds a new study, so leave out either it or "
                f"{format_option('study')}"
            )
        if source is None:
            raise InputError(f"{format_option('observed')} names a column, so give a FILE")
        table = read_source_table(source, options)
        declared = study = build_formula_study(None, formula_options, table, options)
    else:
        declared = load_study(DEFAULT_STUDY if study_source is None else study_source)
        path = _get_example(declared).file if source is None else source
        table = read_source_table(path, options)
        study = adopt_file_units(declared, table, options)
        if not formula_options.is_empty:
            study = build_formula_study(study, formula_options, table, options)
    try:
        data = load_dataset(study, None if source is None else table, options, inferred)
    except InputError as error:
        if study_source is not None or formula_options.observed or not formula_options.formulas:
            raise
        raise InputError(
            f"{error}. The formulas were added to the {study.name} study; for another experiment, "
            f"name the predicted column with {format_option('observed', 'NAME')}"
        ) from None
    if noise is None:
        _require_rate_errors(declared, study, data)
    return study, data


def _require_rate_errors(declared: Study, adapted: Study, data: Dataset) -> None:
    """A rate's error grows with the rate, so a constant scatter would favour spurious terms."""
    name = declared.observed
    quantity, column = declared.quantities[name], data.columns[name]
    if not (quantity.is_count and quantity.any_unit) or column.error is not None:
        return
    if (column.value < 0).any() or (column.value % 1).any():
        cause, remedy = "values that are fractional or negative", ""
    elif not adapted.quantities[name].is_count:
        cause = f"the unit {adapted.get_unit(name)!r}"
        remedy = f". If these are raw counts, say {format_entry('columns', name, 'NUMBER:counts')}"
    else:
        return
    raise InputError(
        f"{data.source}: {name} has {cause}, so its counting errors are not known. Give the raw "
        "counts of equal intervals, or error bars with "
        f"{format_entry('columns', name + ERROR_SUFFIX, 'NUMBER')}{remedy}"
    )


def suggest_alternative_study(study: Study, data: Dataset) -> str:
    """Return a sentence that names the study for the only input that varies, or else ""."""
    varied = [
        name
        for name, column in data.columns.items()
        if name != study.observed and np.ptp(column.value) > 0
    ]
    if len(varied) != 1 or varied[0] not in study.alternatives:
        return ""
    return (
        f"Only {varied[0]} varies in these data. To test how {study.observed} depends on it, use "
        f"{format_option('study', study.alternatives[varied[0]])}."
    )


def _get_example(study: Study) -> Example:
    if study.example is None:
        raise InputError(f"the study {study.name} has no data of its own, so give a FILE")
    return study.example


def load_dataset(
    study: Study, source: Any, options: ReadOptions | None = None, inferred: Collection[str] = ()
) -> Dataset:
    """Read `source` as `read_dataset` does, or the study's example if `source` is None."""
    options = options or ReadOptions()
    if source is not None:
        return read_dataset(source, study.quantities, study.observed, options, inferred=inferred)
    example = _get_example(study)
    inherited, settings = dict(example.settings), dict(options.settings or {})
    for key in settings:
        # A new error replaces the example's, and keeps its value.
        if key.endswith(ERROR_SUFFIX) and (name := key.removesuffix(ERROR_SUFFIX)) in inherited:
            value, _, unit = parse_measurement(str(inherited[name]), study.get_unit(name))
            inherited[name] = f"{value!r} {unit}"
    data = load_dataset(study, example.file, replace(options, settings=inherited | settings))
    credit = f"These are the study's own data: {example.credit or example.file.name}."
    path, name = str(example.file), example.file.name
    notes = (*(note.replace(path, name) for note in data.notes), credit)
    return replace(data, source=name, notes=notes)
