"""Formulas as MathML, which browsers typeset without scripts or fonts of ours."""

import ast
import html
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from bayesfactor.model.formula import parse_syntax_tree

SUM, PRODUCT, POWER, ATOM = range(4)
_GREEK_NAMES = """alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma
    tau phi chi psi omega"""
_GREEK_LETTERS = {
    spell(name): unicodedata.lookup(f"GREEK {case} LETTER {name.replace('lambda', 'lamda')}")
    for name in _GREEK_NAMES.split()
    for spell, case in ((str.lower, "SMALL"), (str.title, "CAPITAL"))
}
_FUNCTION_NAMES = {"log": "ln", "ellipk": "K", "ellipe": "E"}
_TRIGONOMETRIC_NAMES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_ONE = ast.Constant(1)
_SUBSCRIPTED = re.compile(r"([^\W\d_]+)(?:_([^\W_]+)|(\d+))")
_THIN_SPACE = '<mspace width="0.17em"></mspace>'


@dataclass(frozen=True)
class Equations:
    """An item of a report that only the HTML page shows."""

    # A description, as text, and its equation, as MathML.
    rows: tuple[tuple[str, str], ...]
    note: str = ""


def typeset_equation(name: str, formula: str, symbols: Mapping[str, str]) -> str:
    """Return `name` = `formula` as a math element. `symbols` replace the names that they have."""
    converter = _Converter(symbols)
    right_side = converter.convert(parse_syntax_tree(formula))
    return f'<math displaystyle="true">{converter.convert_name(name)}<mo>=</mo>{right_side}</math>'


def _wrap(tag: str, *children: str) -> str:
    return f"<{tag}>{''.join(children)}</{tag}>"


def _enclose(content: str, left: str = "(", right: str = ")") -> str:
    return _wrap("mrow", _wrap("mo", left), content, _wrap("mo", right))


@dataclass(frozen=True)
class _Converter:
    symbols: Mapping[str, str]

    def convert(self, node: ast.expr, min_precedence: int = SUM) -> str:
        """Return one element, in parentheses if it binds less tightly than `min_precedence`."""
        markup, precedence = self._convert_node(node)
        return markup if precedence >= min_precedence else _enclose(markup)

    def convert_name(self, name: str) -> str:
        symbol = unicodedata.normalize("NFKC", self.symbols.get(name, name))
        match = _SUBSCRIPTED.fullmatch(symbol)
        if match and match[2] and len(_GREEK_LETTERS.get(match[1], match[1])) > 1:
            # half_life is two words, where T_room is a symbol with a subscript.
            match = None
        base = match[1] if match else symbol
        markup = _wrap("mi", html.escape(_GREEK_LETTERS.get(base, base)))
        return _wrap("msub", markup, _wrap("mtext", match[2] or match[3])) if match else markup

    def _convert_node(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Name(name):
                return self.convert_name(name), ATOM
            case ast.Constant(value):
                mantissa, _, exponent = repr(value).removesuffix(".0").partition("e")
                if not exponent:
                    return _wrap("mn", mantissa), ATOM
                digits = _wrap("mn", str(int(exponent)).replace("-", "−"))
                factor = f"<mn>{mantissa}</mn><mo>×</mo>" * (mantissa != "1")
                return _wrap("mrow", factor, _wrap("msup", "<mn>10</mn>", digits)), PRODUCT
            case ast.UnaryOp(sign, operand):
                operator = _wrap("mo", "−" if isinstance(sign, ast.USub) else "+")
                return _wrap("mrow", operator, self.convert(operand, PRODUCT)), SUM
            case ast.BinOp(left, ast.Div(), right):
                return _wrap("mfrac", self.convert(left), self.convert(right)), POWER
            case ast.BinOp(ast.Call(ast.Name(name), [argument]), ast.Pow(), ast.Constant(2)) if (
                name in _TRIGONOMETRIC_NAMES
            ):
                square = _wrap("msup", _wrap("mi", name), "<mn>2</mn>")
                return _wrap("mrow", square, _enclose(self.convert(argument))), POWER
            case ast.Call(ast.Name("log1p"), [argument]):
                return self._convert_call("ln", self.convert(ast.BinOp(_ONE, ast.Add(), argument)))
            case ast.Call(ast.Name("expm1"), arguments):
                exponential = ast.Call(ast.Name("exp"), arguments, [])
                return self._convert_node(ast.BinOp(exponential, ast.Sub(), _ONE))
            case ast.BinOp(left, ast.Add(), ast.UnaryOp(ast.USub(), right)):
                return self._convert_node(ast.BinOp(left, ast.Sub(), right))
            case ast.BinOp(left, ast.Pow(), right):
                return _wrap("msup", self.convert(left, ATOM), self.convert(right)), POWER
            case ast.BinOp(ast.UnaryOp(sign, left), ast.Mult(), right):
                return self._convert_node(ast.UnaryOp(sign, ast.BinOp(left, ast.Mult(), right)))
            case ast.BinOp(left, ast.Mult(), right):
                factors = self.convert(left, PRODUCT), self.convert(right, PRODUCT)
                return _wrap("mrow", _choose_product_sign(*factors).join(factors)), PRODUCT
            case ast.BinOp(left, sign, right):
                operator = _wrap("mo", "−" if isinstance(sign, ast.Sub) else "+")
                return _wrap(
                    "mrow", self.convert(left), operator, self.convert(right, PRODUCT)
                ), SUM
            case ast.Call(ast.Name(name), arguments):
                return self._convert_call(name, "<mo>,</mo>".join(map(self.convert, arguments)))
        raise ValueError(f"{ast.unparse(node)} is not part of a formula")

    def _convert_call(self, name: str, arguments: str) -> tuple[str, int]:
        if name == "sqrt":
            return _wrap("msqrt", arguments), POWER
        if name == "abs":
            return _enclose(arguments, "|", "|"), ATOM
        function = _wrap("mi", _FUNCTION_NAMES.get(name, name))
        return _wrap("mrow", function, _enclose(arguments)), POWER


def _choose_product_sign(left: str, right: str) -> str:
    """Juxtaposition would join two numbers or words, or make 2 · ½ a mixed fraction."""
    last_token = re.findall(r">([^<>]+)<", left)[-1]
    first_token = re.findall(r">([^<>]+)<", right)[0]
    is_word = len(last_token) > 1 and last_token[0].isalpha()
    return "<mo>·</mo>" if first_token[0].isdigit() or is_word else _THIN_SPACE
