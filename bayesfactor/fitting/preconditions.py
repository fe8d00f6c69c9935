"""Errors for data that the requested noise model or inferred inputs cannot use."""

from collections.abc import Collection

import numpy as np

from bayesfactor.arguments import require_choice
from bayesfactor.errors import InputError
from bayesfactor.fitting.count_data import is_valid_count
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.model.data import ERROR_SUFFIX, Dataset
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.study.definition import Study


def require_inferable(study: Study, data: Dataset, inferred: Collection[str]) -> None:
    for name in inferred:
        require_choice("quantity", name, study.quantities)
        column = data.columns.get(name)
        if column is None or not column.shared or column.error is None or not column.error.any():
            raise InputError(
                f"{format_option('infer', name)}: it must be measured once, with an error, as in "
                f"{format_entry('settings', name, 'VALUE±SIGMA UNIT')}"
            )


def require_fittable(problem: InferenceProblem, data: Dataset) -> None:
    likelihood, name = problem.likelihood, problem.study.observed
    observed, noise = likelihood.columns[name], likelihood.noise
    remedy = (
        f"Give them with {format_entry('settings', name + ERROR_SUFFIX, 'SIGMA UNIT')} or "
        f"{format_entry('columns', name + ERROR_SUFFIX, 'NUMBER')}"
    )
    if noise.logarithmic and (observed.value <= 0).any():
        line = data.lines[np.argmax(observed.value <= 0)]
        raise InputError(f"log-normal noise needs every {name} above 0, but see line {line}")
    if noise.counts:
        if (is_invalid := ~is_valid_count(observed.value)).any():
            row = np.argmax(is_invalid)
            raise InputError(
                f"Poisson and negative binomial noise need every {name} to be a whole number, 0 or "
                f"more, but line {data.lines[row]} has {observed.value[row]:g}. Give the raw "
                "counts, and put the counting time or the background in the formula"
            )
        return
    if observed.error is not None:
        if not noise.scatter and not observed.error.all():
            line = data.lines[np.argmin(observed.error)]
            raise InputError(
                f"stated noise needs every error of {name} above 0, but line {line} has 0. For "
                f"counts, use {format_option('noise', 'poisson')}"
            )
        return
    if not noise.scatter:
        raise InputError(f"stated noise needs error bars on {name}. {remedy}")
    if noise.scatter in problem.study.parameters and not noise.logarithmic:
        return
    if not problem.can_infer_noise:
        raise InputError(
            f"the {problem.model} model can pass through all {data.row_count} row(s), so the "
            f"noise can't be inferred. Add rows, or error bars. {remedy}"
        )
    if np.ptp(observed.value) == 0:
        raise InputError(
            f"every {name} is the same, so error bars can't be inferred from them. {remedy}"
        )
