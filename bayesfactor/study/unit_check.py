"""Check that a study's declared units are consistent with its formulas."""

import ast
import re
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from bayesfactor.errors import InputError
from bayesfactor.formatting import join_names
from bayesfactor.model.dimensional_analysis import (
    SCALE_TOLERANCE,
    UNKNOWN,
    Term,
    UnitMismatchError,
    UnitPropagator,
)
from bayesfactor.model.formula import Formula, parse_syntax_tree
from bayesfactor.model.mean_function import Expression
from bayesfactor.model.noise import NoiseKind
from bayesfactor.model.unit_spellings import is_count_unit, is_degrees
from bayesfactor.model.units import (
    SI_UNITS,
    UnitDefinition,
    define_unit,
    find_si_unit,
    split_unit,
)
from bayesfactor.study.definition import Study
from bayesfactor.study.schema import prefix_errors

# pint defines these as 2π, but a study uses them as counts, as for the turns of a coil.
_REVOLUTIONS = re.compile(r"(turn|cycle|revolution)s?")
_FACTOR = re.compile(r"(/?)([A-Za-z]+|1)(?:\^(-?\d))?[ *]?")

UnitLookup = Callable[[str], UnitDefinition | None]


def check_units(study: Study) -> Study:
    """Reject units whose scales are inconsistent, and remove parameter units of wrong dimension.

    With consistent scales the fitted numbers are valid, and only such a unit would be wrong.
    """
    units = {name: _get_formula_unit(study, name) for name in _list_declared_names(study)}
    # Loading pint takes 0.4 s, which SI units that cancel symbolically do not need.
    if all(map(_define_symbolically, units.values())) and not _find_dimension_errors(
        study, _define_symbolically, lambda names: True
    ):
        return study
    errors = _find_dimension_errors(
        study, define_unit, lambda names: _is_coherent([units[name] for name in names])
    )
    parameters, notes = dict(study.parameters), []
    for expression, names in errors.items():
        if model_fit := [name for name in parameters if name in names and parameters[name].unit]:
            parameters |= {name: replace(parameters[name], unit="") for name in model_fit}
            notes.append(
                f"The dimensions in {expression} do not match ({_list_units(study, names)}), so "
                f"no unit is printed for {join_names(model_fit)}. Correct the formula or the units."
            )
    return replace(study, parameters=parameters, notes=tuple(notes))


def _list_declared_names(study: Study) -> list[str]:
    return list(dict.fromkeys([*study.quantities, *study.parameters]))


def _get_formula_unit(study: Study, name: str) -> str:
    """Return the unit in which formulas receive `name`, or "" for a count."""
    unit = study.get_unit(name)
    if is_count_unit(unit) or _REVOLUTIONS.fullmatch(unit):
        return ""
    return "rad" if is_degrees(unit) else unit


def _define_symbolically(unit: str) -> UnitDefinition | None:
    """Treat each SI unit as a dimension of its own. Return None if `unit` has any other."""
    factors = _FACTOR.findall(unit)
    if _FACTOR.sub("", unit) or any(symbol not in (*SI_UNITS, "1") for _, symbol, _ in factors):
        return None
    powers: dict[str, float] = {}
    for slash, symbol, power in factors:
        if symbol not in ("1", "rad"):
            powers[symbol] = powers.get(symbol, 0) + int(power or 1) * (-1 if slash else 1)
    return UnitDefinition(powers, 0.0)


def _build_term(study: Study, name: str, lookup: UnitLookup) -> Term:
    unit = _get_formula_unit(study, name)
    if not unit:
        return Term(has_implicit_unit=True, has_free_factor=name not in study.quantities)
    if (definition := lookup(unit)) is None:
        return UNKNOWN
    return Term(definition.dimensions, frozenset([definition.log_scale]), frozenset([name]))


def _find_dimension_errors(
    study: Study, lookup: UnitLookup, is_coherent: Callable[[Collection[str]], bool]
) -> dict[str, frozenset[str]]:
    terms = {name: _build_term(study, name, lookup) for name in _list_declared_names(study)}
    degree_names = [name for name in terms if is_degrees(study.get_unit(name))]
    propagator = UnitPropagator(terms, is_coherent, degree_names)
    equations = [(f"definitions.{n}", n, formula) for n, formula in study.definitions.items()]
    equations += [(f"models.{n}", study.observed, m.expression) for n, m in study.models.items()]
    for location, name, expression in equations:
        with prefix_errors(location):
            try:
                _check_equation(study, propagator, name, expression)
            except UnitMismatchError as error:
                raise InputError(_describe_mismatch(study, error)) from None
    if study.scatter in study.parameters and study.noise != NoiseKind.LOGNORMAL:
        scatter, observed = terms[study.scatter], terms[study.observed]
        try:
            propagator.unify_terms(scatter, observed, f"{study.observed} ± {study.scatter}")
        except UnitMismatchError as error:
            raise InputError(_describe_mismatch(study, error)) from None
    return propagator.dimension_errors


def _check_equation(
    study: Study, propagator: UnitPropagator, name: str, expression: Expression
) -> None:
    terms, equation = propagator.terms, f"{name} = {' '.join(expression.text.split())}"
    if not isinstance(expression, Formula):
        # A Python function is opaque, so its units can only be checked as a set.
        arguments = [terms[used] for used in (name, *expression.names)]
        names = frozenset[str]().union(*(term.names for term in arguments))
        is_free = any(term.has_free_factor for term in arguments)
        prints_unit = not names.isdisjoint(study.parameters)
        if (prints_unit or not is_free) and not propagator.is_coherent(names):
            raise UnitMismatchError(equation, names)
        return
    tree = parse_syntax_tree(expression.text)
    _check_temperature_scales(study, ast.BinOp(ast.Name(name), ast.Sub(), tree), equation)
    term = propagator.infer_term(tree)
    if name in terms and terms[name].names:
        propagator.unify_terms(terms[name], term, equation)
    elif name != study.observed:
        terms[name] = term
    elif term.dimensions == {} and len(term.names) > 1:
        propagator.require_dimensionless(term, equation)


def _check_temperature_scales(study: Study, residual: ast.expr, equation: str) -> None:
    """Reject a difference between temperatures in °C and in K that lacks the 273.15."""
    units = {name: study.get_unit(name) for name in _list_declared_names(study)}
    differences = [
        node
        for node in ast.walk(residual)
        if isinstance(node, ast.BinOp)
        and isinstance(node.op, ast.Sub)
        and isinstance(node.left, ast.Name)
        and isinstance(node.right, ast.Name)
    ]
    for difference in (residual, *differences):
        summands = _list_summands(difference)
        scales = [(sign, units.get(getattr(node, "id", ""))) for sign, node in summands]
        has_constant = any(isinstance(node, ast.Constant) for _, node in summands)
        # Celsius terms that cancel leave a difference, which is the same in K.
        is_absolute = sum(sign for sign, unit in scales if unit == "degC") != 0
        if is_absolute and not has_constant and any(unit == "K" for _, unit in scales):
            raise InputError(
                f"{equation} combines temperatures in degC and in K, and formulas do not convert "
                "them. Declare them in the same unit"
            )


def _list_summands(node: ast.expr, sign: int = 1) -> list[tuple[int, ast.expr]]:
    if not (isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)):
        return [(sign, node)]
    right_sign = -sign if isinstance(node.op, ast.Sub) else sign
    return _list_summands(node.left, sign) + _list_summands(node.right, right_sign)


def _is_coherent(units: Collection[str]) -> bool:
    """Whether one choice of base units generates every named unit, without numerical factors."""
    names = {name for unit in units for name in split_unit(unit)}
    # A dimensionless unit, such as %, belongs to every system.
    definitions = [unit for unit in map(define_unit, names) if unit and unit.dimensions]
    # Otherwise g, m and N would be coherent, with an unnamed unit of time.
    if all(definition.dimensions != {"[time]": 1} for definition in definitions):
        definitions.append(UnitDefinition({"[time]": 1}, 0.0))
    bases = sorted({base for definition in definitions for base in definition.dimensions})
    powers = np.array([[d.dimensions.get(base, 0) for base in bases] for d in definitions], float)
    log_scales = np.array([definition.log_scale for definition in definitions])
    residuals = powers @ np.linalg.lstsq(powers, log_scales)[0] - log_scales
    return bool(np.abs(residuals).max() < SCALE_TOLERANCE)


def _list_units(study: Study, names: Collection[str]) -> str:
    return ", ".join(f"{name} in {study.get_unit(name)}" for name in sorted(names))


def _describe_mismatch(study: Study, error: UnitMismatchError) -> str:
    changes = []
    has_unitless = not all(parameter.unit for parameter in study.parameters.values())
    # All of them, since a change to only those of this expression may break another.
    for name in sorted(_list_declared_names(study)):
        unit = _get_formula_unit(study, name)
        if (definition := define_unit(unit)) and abs(definition.log_scale) > SCALE_TOLERANCE:
            si_unit = find_si_unit(unit)
            changes.append(f"{name} in {si_unit}" if si_unit else f"{name} without a unit")
    return (
        f"the units in {error} are inconsistent ({_list_units(study, error.names)}), and formulas "
        f"do not convert them. Declare {join_names(changes)}, with priors and values to match. "
        "Data are converted from the unit in their header"
        + ". If a parameter is the conversion factor, give it a unit such as mV/V"
        * has_unitless
    )
