"""Whether fitted values are near those that the study expects. A large factor means wrong units."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bayesfactor.arguments import require_choice
from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.fitting.model_fit import ModelFit
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.fitting.robust_regression import RobustFit, fit_robust_regression
from bayesfactor.formatting import format_with_uncertainty, join_names
from bayesfactor.model import simulation as predictive
from bayesfactor.model.data import Dataset
from bayesfactor.model.unit_spellings import is_degrees
from bayesfactor.model.units import convert_unit, parse_measurement
from bayesfactor.option_names import format_entry, format_option
from bayesfactor.study.definition import Study

# Below 2, so that a radius given as a diameter is caught.
SUSPICIOUS_FACTOR = 1.8
MIN_Z_SCORE = 3.0
# Expected values are rough: g itself varies by half of this over the Earth.
EXPECTED_RELATIVE_ERROR = 0.01
PRIOR_TAIL_MASS = 0.002
# Readings within this fraction of a prediction are explained by it.
MATCH_TOLERANCE = 0.05
# Of periods in one reading. A light gate at the lowest point is passed twice in each.
COMMON_PERIOD_COUNTS = (0.5, *range(1, 11), 15, 20, 25, 30, 40, 50, 100)
PRIOR_QUANTILES = np.linspace(0.05, 0.95, 9)


def override_expected_values(study: Study, expect: Mapping[str, str | float | None]) -> Study:
    """The study with other expected values. None, or "none", expects nothing."""
    parameters = dict(study.parameters)
    for name, given in expect.items():
        require_choice("parameter", name, parameters)
        expected = None
        if str(given).lower() != "none":
            value, _, unit = parse_measurement(str(given))
            expected = convert_unit(value, unit or parameters[name].unit, parameters[name].unit)
        parameters[name] = replace(parameters[name], expected=expected)
    return replace(study, parameters=parameters)


def require_plausible(data: Dataset, candidates: Iterable[ModelFit]) -> None:
    """Raise `InputError` if all `candidates` put a parameter far from its expected value.

    The robust fit decides, since a posterior can hide the factor in a huge inferred noise.
    """
    _raise_if_all_implausible(
        data, ((model_fit.problem, model_fit.robust_fit) for model_fit in candidates)
    )


def require_plausible_unsampled(data: Dataset, candidates: Sequence[InferenceProblem]) -> None:
    """The same before any sampling, which is slowest when the data and a prior conflict.

    Only a formula with one parameter is checked: with more, the optimizer may end at a local
    maximum.
    """
    if all(map(_has_single_expected_parameter, candidates)) and all(
        abs(_compute_median_ratio(problem) - 1) > MATCH_TOLERANCE for problem in candidates
    ):
        _raise_if_all_implausible(
            data, ((problem, _fit_from_prior(problem)) for problem in candidates)
        )


def _has_single_expected_parameter(problem: InferenceProblem) -> bool:
    names = problem.likelihood.curve.parameters
    return len(names) == 1 and bool(problem.parameters[names[0]].expected)


def _fit_from_prior(problem: InferenceProblem) -> RobustFit:
    draws = np.column_stack([prior.ppf(PRIOR_QUANTILES) for prior in problem.priors.values()])
    return fit_robust_regression(problem, _build_expected_point(problem), draws)


def _build_expected_point(problem: InferenceProblem) -> Array:
    parameters = problem.parameters.values()
    return np.array([p.expected or p.prior.distribution.median() for p in parameters])


def _raise_if_all_implausible(
    data: Dataset, fits: Iterable[tuple[InferenceProblem, RobustFit]]
) -> None:
    first = None
    for problem, fit in fits:
        if not (message := _describe_implausible_value(data, problem, fit)):
            return
        first = first or message
    if first:
        raise InputError(first)


def describe_mismatches(model_fit: ModelFit) -> list[str]:
    notes = []
    for name, (mean, sd) in model_fit.estimates.items():
        parameter = model_fit.problem.parameters[name]
        expected, value = (
            parameter.expected,
            f"{format_with_uncertainty(mean, sd)} {parameter.unit}".rstrip(),
        )
        if expected and abs(mean - expected) > MIN_Z_SCORE * math.hypot(
            sd, EXPECTED_RELATIVE_ERROR * expected
        ):
            notes.append(
                f"{name} = {value} is {abs(mean / expected - 1):.0%} "
                f"{'above' if mean > expected else 'below'} the expected {expected:g}, far more "
                f"than its error. Check {join_names(_list_measured_names(model_fit.problem))} for "
                "a systematic error."
            )
        elif name in model_fit.problem.mean_parameters and _is_in_tail(
            model_fit.problem.priors[name], mean, sd
        ):
            timed = model_fit.problem.study.quantities[model_fit.problem.study.observed].timed
            periods_hint = f" and {format_option('periods')}"
            notes.append(
                f"{name} = {value} lies far out in its prior ({parameter.prior}), which pulls on "
                f"it and lowers the evidence. Check the units{periods_hint * timed}, or else "
                "the prior."
            )
    return notes


def _is_in_tail(prior: Any, mean: float, sd: float) -> bool:
    """A value near 0 under a half-normal prior has little prior mass below it, but is expected."""
    below, above = prior.cdf([mean + sd, mean - sd])
    if below < PRIOR_TAIL_MASS:
        return bool(prior.pdf(mean) < prior.pdf(prior.median()))
    return bool(1 - above < PRIOR_TAIL_MASS)


def _describe_implausible_value(
    data: Dataset, problem: InferenceProblem, fit: RobustFit
) -> str | None:
    for index, (name, parameter) in enumerate(problem.parameters.items()):
        value, error, expected = fit.point[index], fit.errors[index], parameter.expected
        if not expected or name not in problem.mean_parameters or not value / expected > 0:
            continue
        log_ratio = math.log(value / expected)
        distance = abs(log_ratio if problem.is_scale(name) else value - expected)
        if abs(log_ratio) > math.log(SUSPICIOUS_FACTOR) and distance > MIN_Z_SCORE * error:
            factor = np.format_float_positional(
                math.exp(abs(log_ratio)), 2, fractional=False, trim="-"
            )
            shown = f"{value:.3g} {parameter.unit}".rstrip()
            return (
                f"no result, because {name} would be {shown}, about {factor} times too "
                f"{'large' if log_ratio > 0 else 'small'}. "
                f"{_describe_likely_causes(data, problem)} If {name} really is far from "
                f"{expected:g}, say {format_entry('expect', name, 'none')}. "
                + " ".join(data.notes[:1])
            ).rstrip()
    return None


def _describe_likely_causes(data: Dataset, problem: InferenceProblem) -> str:
    quantities = [problem.study.quantities[key] for key in _list_measured_names(problem)]
    unitless_names = [
        q.name for q in quantities if q.name in data.unit_assumed and not is_degrees(q.unit)
    ]
    sentences = (
        [f"The file gives no unit for {join_names(unitless_names)}."] if unitless_names else []
    )
    if any(quantity.timed for quantity in quantities):
        # With an input's unit in doubt, a count that fits may be a coincidence.
        unitless_inputs = set(unitless_names) - {problem.study.observed}
        count = None if unitless_inputs else _infer_period_count(problem, data.periods)
        hint = (
            f"Say {format_option('periods', 'N')}"
            if data.periods == 1
            else f"{data.periods:g} were assumed"
        )
        hint = f"{format_option('periods', f'{count:g}')} would explain it" if count else hint
        sentences.append(f"How many swings were timed in each reading? {hint}.")
    units = [f"{q.name} in {q.unit}" for q in quantities if q.unit]
    if units:
        in_columns = any(data.columns[q.name].value.ndim for q in quantities if is_degrees(q.unit))
        others = ["centimetres"] * any(q.unit == "m" for q in quantities) + ["radians"] * in_columns
        examples = f", such as {' or '.join(others)}" if others else ""
        sentences.append(
            f"Are the units right ({', '.join(units)}), or are some in others{examples}? "
            "Give them with "
            f"{format_entry('columns', 'NAME', 'NUMBER:UNIT')} or "
            f"{format_entry('settings', 'NAME', 'VALUE UNIT')}."
        )
    return " ".join(sentences) or "Check the columns."


def _infer_period_count(problem: InferenceProblem, assumed: float) -> float | None:
    """The usual count by which the raw readings exceed what the expected value predicts, if any."""
    if not problem.study.quantities[problem.study.observed].timed:
        return None
    ratio = assumed * _compute_median_ratio(problem)
    count = min(COMMON_PERIOD_COUNTS, key=lambda number: abs(ratio / number - 1))
    return count if abs(ratio / count - 1) < MATCH_TOLERANCE and count != assumed else None


def _compute_median_ratio(problem: InferenceProblem) -> float:
    """The typical ratio of a reading to what the expected values predict."""
    likelihood = problem.likelihood
    predicted = predictive.predict_observations(likelihood, _build_expected_point(problem)[None])[
        :, 0
    ]
    with np.errstate(all="ignore"):
        return float(np.median(likelihood.columns[likelihood.observed].value / predicted))


def _list_measured_names(problem: InferenceProblem) -> list[str]:
    return list(problem.likelihood.columns)
