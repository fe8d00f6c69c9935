"""Formulas in study files. They are parsed into allowed operations, and never run as code."""

import ast
import keyword
import operator
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion

MAX_LENGTH = 2000
MAX_DEPTH = 100

CONSTANTS = {"pi": np.float64(np.pi), "π": np.float64(np.pi)}
_NUMPY_FUNCTIONS = """sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin
    arccos arctan arctan2 arcsinh arccosh arctanh abs sign floor ceil hypot heaviside"""
FUNCTIONS: dict[str, np.ufunc] = {
    **{name: getattr(np, name) for name in _NUMPY_FUNCTIONS.split()},
    **{name: getattr(special, name) for name in ("ellipk", "ellipe", "erf", "erfc", "j0", "j1")},
    **{"ln": np.log, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan},
    **{"min": np.minimum, "max": np.maximum},
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_TYPOGRAPHY = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "²": "**2", "³": "**3"})

NamedArrays = Mapping[str, Any]
_Evaluator = Callable[[NamedArrays], Any]


@dataclass(frozen=True)
class Formula:
    text: str
    # The quantities, parameters and definitions that it uses.
    names: tuple[str, ...]

    def __call__(self, values: NamedArrays) -> Any:
        return _compile_formula(self.text)[0](values)


def list_formula_names(text: str) -> tuple[str, ...]:
    return _compile_formula(text)[1]


def parse_formula(text: str, known: Collection[str]) -> Formula:
    names = list_formula_names(text)
    for name in names:
        if name in FUNCTIONS and name not in known:
            raise InputError(f"{name} is a function; write {name}(...)")
        if name not in known:
            raise InputError(
                f"{name!r} is not a quantity or a "
                f"parameter.{format_suggestion(name, [*known, 'pi'])} Known names: "
                f"{', '.join(known)}"
            )
    return Formula(text, names)


def parse_syntax_tree(text: str) -> ast.expr:
    """Return the formula's syntax tree, without checking that its operations are allowed."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula may have at most {MAX_LENGTH} characters")
    source = " ".join(text.translate(_TYPOGRAPHY).split())
    try:
        if "#" in source:
            raise SyntaxError("it holds a #")
        # Python warns of some text, such as 1if, that is rejected below anyway.
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", "it is nested too deeply")
        for word in filter(keyword.iskeyword, re.findall(r"\w+", source)):
            cause = f"{word} is a reserved word, so choose another name, such as {word}_"
        raise InputError(
            f"can't read the formula {text[:80]!r}: {cause}. Write every product with *, and "
            "close every bracket"
        ) from None
    return tree.body


@lru_cache(maxsize=1024)
def _compile_formula(text: str) -> tuple[_Evaluator, tuple[str, ...]]:
    names: list[str] = []
    return _build_evaluator(parse_syntax_tree(text), names, MAX_DEPTH), tuple(dict.fromkeys(names))


def _build_evaluator(node: ast.expr, names: list[str], depth: int) -> _Evaluator:
    """Appends the names that `node` uses. Parts without any are worked out at once."""
    if depth == 0:
        raise InputError(f"a formula may nest at most {MAX_DEPTH} operations")
    if isinstance(node, ast.Name) and node.id not in CONSTANTS:
        names.append(node.id)
        return operator.itemgetter(node.id)
    before = len(names)
    function, operands = _resolve_operation(node)
    parts = [_build_evaluator(operand, names, depth - 1) for operand in operands]
    if len(names) == before:
        with np.errstate(all="ignore"):
            constant = function(*(part({}) for part in parts))
        if not np.isfinite(constant):
            raise InputError(f"{ast.unparse(node)[:60]} is not a finite number")
        return lambda values: constant
    if len(parts) == 1:
        return lambda values: function(parts[0](values))
    left, right = parts
    return lambda values: function(left(values), right(values))


def _resolve_operation(node: ast.expr) -> tuple[Callable[..., Any], list[ast.expr]]:
    match node:
        case ast.Name(name):
            return lambda: CONSTANTS[name], []
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            # Floats overflow at once, where Python's integers would grow without end.
            return lambda: np.float64(str(number)), []
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [operand]
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)], [left, right]
        case ast.Call(ast.Name(name), arguments, []):
            if name not in FUNCTIONS:
                raise InputError(
                    f"{name!r} is not an allowed function.{format_suggestion(name, FUNCTIONS)} "
                    f"For a product, write {name}*(...). Allowed: {', '.join(FUNCTIONS)}"
                )
            if len(arguments) != FUNCTIONS[name].nin:
                raise InputError(f"{name} takes {FUNCTIONS[name].nin} argument(s)")
            return FUNCTIONS[name], arguments
    raise InputError(
        f"{ast.unparse(node)[:60]!r} is not allowed in a formula, which may use numbers, names, "
        "+ - * / ^ and functions such as sqrt(x)"
    )
