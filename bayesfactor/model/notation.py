"""The notation of numbers and of `VALUE±SIGMA UNIT`, shared by table cells and options."""

import re
from typing import NamedTuple

_GROUP_SEPARATORS = " \u00a0\u2009\u202f'’"
_GROUPED = (
    r"[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:\.\d{3})+,\d+|(?:,\d{3}){2,}"
    rf"|(?:[{_GROUP_SEPARATORS}]\d{{3}})+(?:[.,]\d+)?)"
)
_TIMES_TEN = r" ?[x×*·] ?10(?:\^|(?=[⁻⁰¹²³⁴-⁹]))"
_EXPONENT = rf"(?:[eE]|{_TIMES_TEN})[-+−⁻]?[\d⁰¹²³⁴-⁹]+"
NUMBER = rf"[-+−–]?(?:{_GROUPED}|\d+(?:\.\d*|,\d+)?|[.,．]\d+|\d+．\d+)(?:{_EXPONENT})?"
PLUS_MINUS = r"(?:±|\+/?[-−])"
# The separator in 1,234 or 1.234 is a decimal mark in some locales and groups thousands in others.
AMBIGUOUS_GROUPING = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")

_TIMES_TEN_PATTERN = re.compile(_TIMES_TEN)
_TO_PYTHON = str.maketrans("−–⁻,．⁰¹²³⁴⁵⁶⁷⁸⁹", "---..0123456789", _GROUP_SEPARATORS)
_STOPWATCH = re.compile(r"(?:0?0:)?(\d\d?):([0-5]\d[.,]\d+)")


class Tokens(NamedTuple):
    """The text of each part of a measurement. An absent part is empty."""

    value: str = ""
    unit: str = ""
    error: str = ""
    error_unit: str = ""


class Tokenizer:
    """Splits a measurement whose units match `unit_pattern`."""

    def __init__(self, unit_pattern: str) -> None:
        unit = f"(?:{unit_pattern})?"
        self._plus_minus = re.compile(
            rf"\(?({NUMBER})\s?({unit})(?:\s*{PLUS_MINUS}\s*({NUMBER})(\))?\s?({unit}))?"
        )
        self._concise = re.compile(rf"([-+−]?\d+[.,](\d+))\((\d\d?)\)\s?({unit})")

    def split_measurement(self, text: str) -> Tokens | None:
        if match := self._plus_minus.fullmatch(text):
            value, unit, error, bracket, error_unit = match.groups("")
            # A trailing unit applies to both numbers, except the % of a relative error.
            shared_unit = error_unit if bracket or error_unit != "%" else ""
            return Tokens(value, unit or shared_unit, error, error_unit or unit)
        if match := self._concise.fullmatch(text):
            return Tokens(match[1], match[4], f"{match[3]}e-{len(match[2])}", match[4])
        if match := _STOPWATCH.fullmatch(text):
            return Tokens(str(round(60 * int(match[1]) + parse_number(match[2]), 9)), "s")
        return None


def parse_number(text: str) -> float:
    """Convert text that matches `NUMBER`. A single comma is a decimal mark."""
    if "," in text and "." in text:
        text = text.replace(min(",.", key=text.index), "")
    elif text.count(",") > 1:
        text = text.replace(",", "")
    try:
        return float(text.translate(_TO_PYTHON))
    except ValueError:
        return float(_TIMES_TEN_PATTERN.sub("e", text).translate(_TO_PYTHON))
