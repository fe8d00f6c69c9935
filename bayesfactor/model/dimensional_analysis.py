"""Propagation of declared units through the syntax tree of a formula.

Formulas operate on plain numbers, so a missing conversion factor silently rescales a parameter.
A literal may be such a factor, a pure number or a constant with an unstated unit. A formula is
rejected only if none of these interpretations makes it consistent.
"""

import ast
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

from bayesfactor.errors import InputError
from bayesfactor.model.formula import CONSTANTS

# Of ln(scale). It admits a rounded conversion factor such as 57.3.
SCALE_TOLERANCE = 1e-3
# Each literal doubles the candidate scales. With more than this, the term is not checked.
MAX_SCALE_CANDIDATES = 256

_ROOTS = {"sqrt": 1 / 2, "cbrt": 1 / 3}
_UNIT_PRESERVING = frozenset(["abs", "floor", "ceil", "min", "max", "hypot"])
_TRIGONOMETRIC = frozenset(["sin", "cos", "tan"])
# The argument of a logarithm often has a unit, as in log(pressure).
_ANY_ARGUMENT = frozenset(["sign", "heaviside", "log", "ln", "log2", "log10"])
_LOG_DEGREES_PER_RADIAN = math.log(180 / math.pi)


class UnitMismatchError(InputError):
    def __init__(self, expression: str, names: Collection[str]) -> None:
        super().__init__(expression)
        self.names = names


@dataclass(frozen=True)
class Term:
    """The unit of a subexpression."""

    # None if unknown, as for a variable exponent. An unknown unit is compatible with any other.
    dimensions: Mapping[str, float] | None = field(default_factory=dict)
    # ln of the unit's size in SI, for each subset of the literals taken as conversion factors.
    log_scales: frozenset[float] = frozenset([0.0])
    # The names with a declared unit that determine it.
    names: frozenset[str] = frozenset()
    # Has a factor that may carry an undeclared unit: a literal or a name without a unit.
    has_implicit_unit: bool = False
    # Has a fitted factor without a unit, which absorbs any difference in dimensions.
    has_free_factor: bool = False
    # The value of a constant expression.
    value: float | None = None

    @property
    def is_pure_number(self) -> bool:
        return self.dimensions == {} and _contains_scale(self.log_scales, 0)


DIMENSIONLESS = Term()
UNKNOWN = Term(None)


@dataclass
class UnitPropagator:
    terms: dict[str, Term]
    # Whether the units of the given names belong to one coherent system.
    is_coherent: Callable[[Collection[str]], bool]
    degree_names: Collection[str]
    # Expressions with consistent scales but wrong dimensions, and the names in each.
    dimension_errors: dict[str, frozenset[str]] = field(default_factory=dict)

    def infer_term(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(name):
                return _build_constant(CONSTANTS[name]) if name in CONSTANTS else self.terms[name]
            case ast.Constant(int() | float() as number):
                return _build_constant(number)
            case ast.UnaryOp(sign, operand):
                term = self.infer_term(operand)
                negated = term.value is not None and isinstance(sign, ast.USub)
                return replace(term, value=-(term.value or 0)) if negated else term
            case ast.BinOp(left, operator, right):
                return self._apply_operator(node, operator, *map(self.infer_term, (left, right)))
            case ast.Call(ast.Name(name), arguments):
                return self._apply_function(node, name, list(map(self.infer_term, arguments)))
        return UNKNOWN

    def unify_terms(self, first: Term, second: Term, expression: str) -> Term:
        """Return the common unit of two terms that are added or equated."""
        for term, other in ((first, second), (second, first)):
            if term.dimensions is None:
                return replace(other, value=None)
        for term, other in ((first, second), (second, first)):
            # The 1 of 1 + x is a pure number, but that of t - 1 is a time.
            is_adaptable = term.has_implicit_unit or (term.value == 1 and other.dimensions)
            if term.is_pure_number and is_adaptable and other.value is None:
                return other
        names = first.names | second.names
        common = frozenset(s for s in first.log_scales if _contains_scale(second.log_scales, s))
        stricter = min(first, second, key=lambda t: (t.has_free_factor, t.has_implicit_unit))
        if first.dimensions == second.dimensions:
            if not common:
                raise UnitMismatchError(expression, names)
            return replace(stricter, log_scales=common, names=names, value=None)
        if not (first.has_free_factor or second.has_free_factor):
            if not common and not self.is_coherent(names):
                raise UnitMismatchError(expression, names)
            if not (first.has_implicit_unit or second.has_implicit_unit):
                self.dimension_errors[expression] = names
        return replace(stricter, value=None)

    def require_dimensionless(self, term: Term, expression: str) -> None:
        self.unify_terms(term, DIMENSIONLESS, expression)

    def _apply_operator(
        self, node: ast.expr, operator: ast.operator, left: Term, right: Term
    ) -> Term:
        if isinstance(operator, ast.Mult):
            return _multiply_terms(left, right)
        if isinstance(operator, ast.Div):
            return _multiply_terms(left, _raise_term(right, -1))
        if not isinstance(operator, ast.Pow):
            if left.value is None or right.value is None:
                return self.unify_terms(left, right, ast.unparse(node))
            sign = -1 if isinstance(operator, ast.Sub) else 1
            return _build_constant(left.value + sign * right.value)
        if right.value is not None:
            return _raise_term(left, right.value)
        self.require_dimensionless(right, ast.unparse(node))
        if left.dimensions != {}:
            return UNKNOWN
        self.require_dimensionless(left, ast.unparse(node))
        return DIMENSIONLESS

    def _apply_function(self, node: ast.expr, name: str, arguments: list[Term]) -> Term:
        expression, argument = ast.unparse(node), arguments[0]
        if name in _ROOTS:
            return _raise_term(argument, _ROOTS[name])
        if name in _UNIT_PRESERVING or name == "arctan2":
            term = reduce(lambda a, b: self.unify_terms(a, b, expression), arguments)
            return DIMENSIONLESS if name == "arctan2" else replace(term, value=None)
        angles = sorted(argument.names.intersection(self.degree_names))
        converts_degrees = _contains_scale(argument.log_scales, _LOG_DEGREES_PER_RADIAN)
        if name in _TRIGONOMETRIC and angles and converts_degrees:
            raise InputError(
                f"{angles[0]} is declared in deg, so formulas receive it in radians. Remove the "
                f"factor pi/180 from {expression}"
            )
        is_ratio = argument.dimensions == {} and len(argument.names) > 1
        if name not in _ANY_ARGUMENT or (is_ratio and name.startswith("l")):
            self.require_dimensionless(argument, expression)
        return DIMENSIONLESS


def _contains_scale(log_scales: Collection[float], log_scale: float) -> bool:
    return any(abs(candidate - log_scale) < SCALE_TOLERANCE for candidate in log_scales)


def _build_constant(value: float) -> Term:
    # As a conversion factor, 100 is 100 cm/m: its unit has the size 1/100.
    log_scales = frozenset([0.0, -math.log(abs(value) or 1)])
    return Term(log_scales=log_scales, has_implicit_unit=abs(value) != 1, value=float(value))


def _multiply_terms(left: Term, right: Term) -> Term:
    log_scales = frozenset(round(a + b, 9) for a in left.log_scales for b in right.log_scales)
    if left.dimensions is None or right.dimensions is None:
        return UNKNOWN
    if len(log_scales) > MAX_SCALE_CANDIDATES:
        return UNKNOWN
    powers = {
        base: round(left.dimensions.get(base, 0) + right.dimensions.get(base, 0), 6)
        for base in {*left.dimensions, *right.dimensions}
    }
    return Term(
        {base: power for base, power in powers.items() if abs(power) > SCALE_TOLERANCE},
        log_scales,
        left.names | right.names,
        left.has_implicit_unit or right.has_implicit_unit,
        left.has_free_factor or right.has_free_factor,
        None if left.value is None or right.value is None else left.value * right.value,
    )


def _raise_term(term: Term, exponent: float) -> Term:
    if term.dimensions is None:
        return term
    try:
        value = None if term.value is None else math.pow(term.value, exponent)
    except (ValueError, OverflowError):
        value = None
    return replace(
        term,
        dimensions={base: round(power * exponent, 6) for base, power in term.dimensions.items()},
        log_scales=frozenset(scale * exponent for scale in term.log_scales),
        value=value,
    )
