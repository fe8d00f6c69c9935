"""Conversion between units, their dimensions and scales, and values given with a unit."""

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, overload

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.model.notation import AMBIGUOUS_GROUPING, Tokenizer, parse_number
from bayesfactor.model.unit_spellings import (
    LETTER,
    is_ambiguous_unit,
    is_count_unit,
    list_interpretations,
    normalize_unit,
)

MAX_UNIT_LENGTH = 60
MAX_UNIT_POWER = 12
MAX_MEASURED_LENGTH = 200
SI_UNITS = [
    "m",
    "kg",
    "s",
    "A",
    "K",
    "mol",
    "rad",
    "N",
    "J",
    "W",
    "Pa",
    "V",
    "ohm",
    "F",
    "H",
    "T",
    "C",
    "Hz",
]

# pint evaluates any arithmetic in a unit, so only a name or a bracket may have a power.
_POWER = re.compile(
    rf"(?<={LETTER}|\))(⁻?[¹²³⁴-⁹]|\s*(\^|\*\*)\s*(-?\d\d?(\.\d+)?|\(-?\d(/[1-9])?\)))"
)
_BARE_POWER = re.compile(rf"(?<={LETTER})(-?\d)(?![\w.])")
_PRODUCT_OF_NAMES = re.compile(rf"(1\s*/)?({LETTER}|[%·/() ]|\*(?!\*))+")
_TYPOGRAPHY = str.maketrans("−–⋅", "--·")
_OPTION_TOKENIZER = Tokenizer(r"(?:[^\W\d]|[°˚℃℉%]|(?<=\s)1\s*/)[^±]*?")
# A study is written with more care than a header, and these are common in engineering.
_DECLARED_MEGA_UNITS = re.compile(r"\bM[WJN]\b")


class AmbiguousUnitError(InputError):
    pass


class UnitDefinition(NamedTuple):
    # The power of each base dimension. Angles are dimensionless.
    dimensions: Mapping[str, float]
    # ln of the unit's size in SI units.
    log_scale: float


@overload
def convert_unit(
    values: float, unit_from: str, unit_to: str, *, difference: bool = False
) -> float: ...
@overload
def convert_unit(
    values: Array, unit_from: str, unit_to: str, *, difference: bool = False
) -> Array: ...
def convert_unit(
    values: Array | float, unit_from: str, unit_to: str, *, difference: bool = False
) -> Array | float:
    """Express `values` in `unit_to`. An error bar is a `difference`: 1 °C of it is 1 K."""
    unit_from, unit_to = normalize_unit(unit_from), normalize_unit(unit_to)
    if unit_from == unit_to or (is_count_unit(unit_from) and is_count_unit(unit_to)):
        return values
    source, target = _resolve_units(unit_from, unit_to)
    quantity = _get_registry().Quantity
    measured = quantity(np.asarray(values, dtype=float), source)
    if difference:
        measured = measured - quantity(0.0, source)
        target = (quantity(1.0, target) - quantity(0.0, target)).units
    converted = measured.to(target).magnitude
    return converted if isinstance(values, np.ndarray) else float(converted)


def is_convertible(unit_from: str, unit_to: str) -> bool:
    """Whether the dimensions match. `convert_unit` may still reject an ambiguous spelling."""
    try:
        convert_unit(1.0, unit_from, unit_to)
    except InputError as error:
        return isinstance(error, AmbiguousUnitError)
    return True


def parse_measurement(text: str, default_unit: str = "") -> tuple[float, float | None, str]:
    """Return the value, the absolute error or None, and the unit or else `default_unit`."""
    if len(text) > MAX_MEASURED_LENGTH:
        raise InputError(f"a value may have at most {MAX_MEASURED_LENGTH} characters")
    tokens = _OPTION_TOKENIZER.split_measurement(" ".join(text.split()))
    if tokens is None:
        raise InputError(f"can't read {text!r}: write VALUE±SIGMA UNIT, such as 0.95±0.001 m")
    value, unit = _parse_unambiguous_number(tokens.value), tokens.unit or default_unit
    if not tokens.error:
        return value, None, unit
    error = _parse_unambiguous_number(tokens.error)
    if error < 0:
        raise InputError(f"the error in {text!r} can't be negative")
    if tokens.error_unit == "%" != unit:
        if not unit:
            raise InputError(
                f"{text!r} is ambiguous: write ({tokens.value}±{tokens.error})% if both numbers "
                "are percentages, or else give the absolute error"
            )
        error *= abs(value) / 100
    elif tokens.error_unit:
        error = convert_unit(error, tokens.error_unit, unit, difference=True)
    return value, error, unit


def _parse_unambiguous_number(text: str) -> float:
    if "," in text and AMBIGUOUS_GROUPING.fullmatch(text):
        raise InputError(
            f"{text!r} is ambiguous: write {text.replace(',', '.')} or {text.replace(',', '')}"
        )
    number = parse_number(text)
    if not math.isfinite(number):
        raise InputError(f"{text!r} is too large")
    return number


def define_unit(text: str) -> UnitDefinition | None:
    """Return None for an unknown unit."""
    unit = _parse_unit(text)
    return None if unit is None else UnitDefinition(dict(unit.dimensionality), _get_log_scale(unit))


def split_unit(text: str) -> dict[str, float]:
    """Return the power of each named unit in the known unit `text`."""
    powers = _get_registry().Quantity(1.0, _parse_unit(text)).unit_items()
    return {name.removeprefix("delta_"): power for name, power in powers}


def find_si_unit(text: str) -> str:
    """Return the SI equivalent of the known unit `text`, such as N/m for mN/cm."""
    si_unit = _parse_unit("")
    for name, power in split_unit(text).items():
        unit = _get_registry().Unit(name)
        named = (_parse_unit(symbol) for symbol in SI_UNITS)
        base = _get_registry().Quantity(1.0, unit).to_base_units().units
        si_unit *= (
            next((u for u in named if _get_dimensions(u) == _get_dimensions(unit)), base) ** power
        )
    return f"{si_unit:~C}".replace("**", "^")


@cache
def _get_registry() -> Any:
    # Building it takes longer than most analyses, and most files need no conversion.
    import pint

    return pint.UnitRegistry()


@cache
def _resolve_units(unit_from: str, unit_to: str) -> tuple[Any, Any]:
    """Return both as pint units. `unit_to` selects among the interpretations of `unit_from`."""
    literal, target = _parse_unit(unit_from), _parse_unit(unit_to)
    if target is None:
        raise _build_unknown_unit_error(unit_to)
    is_literal = literal is not None and _get_dimensions(literal) == _get_dimensions(target)
    if is_literal and not is_ambiguous_unit(unit_from):
        sources = [literal]
    else:
        sources = _find_compatible_units(unit_from, target)
    if not sources:
        if literal is None:
            raise _build_unknown_unit_error(unit_from)
        raise InputError(
            f"can't convert {unit_from or 'a bare number'} to {unit_to or 'a bare number'}"
        )
    if is_ambiguous_unit(_DECLARED_MEGA_UNITS.sub("", unit_to)):
        _require_single_meaning(unit_to, _find_compatible_units(unit_to, target))
    if target in sources:
        return target, target
    _require_single_meaning(unit_from, sources)
    return sources[0], target


def _find_compatible_units(text: str, target: Any) -> list[Any]:
    """Return the distinct interpretations of `text` that have the dimensions of `target`."""
    units = map(_parse_unit, list_interpretations(text[: MAX_UNIT_LENGTH + 1]))
    compatible = (
        u for u in units if u is not None and _get_dimensions(u) == _get_dimensions(target)
    )
    return list(dict.fromkeys(compatible))


def _require_single_meaning(text: str, units: list[Any]) -> None:
    if len(units) > 1:
        meanings = " or ".join(f"{unit:C}" for unit in units)
        raise AmbiguousUnitError(f"the unit {text!r} is ambiguous; write {meanings}")


def _build_unknown_unit_error(text: str) -> InputError:
    return InputError(
        f"{text[:MAX_UNIT_LENGTH]!r} is not a known unit; write units like cm, deg or m/s^2"
    )


def _get_log_scale(unit: Any) -> float:
    # A difference, so that the offset of a temperature scale cancels.
    quantity = _get_registry().Quantity
    ends = [quantity(value, unit).to_base_units().magnitude for value in (0.0, 1.0)]
    return math.log(abs(ends[1] - ends[0]))


def _get_dimensions(unit: Any) -> tuple[Any, float]:
    """The dimensionality and the power of the radian, which pint counts as a bare number."""
    powers = dict(_get_registry().Quantity(1.0, unit).to_root_units().unit_items())
    return unit.dimensionality, powers.get("radian", 0)


@cache
def _parse_unit(text: str) -> Any:
    """The pint unit, or None if `text` is not one."""
    if len(text) > MAX_UNIT_LENGTH:
        return None
    text = _BARE_POWER.sub(r"^\1", normalize_unit(text).translate(_TYPOGRAPHY))
    if text and not _PRODUCT_OF_NAMES.fullmatch(_POWER.sub(" ", text)):
        return None
    try:
        unit = _get_registry().parse_units(text)
        _get_dimensions(unit)
    except Exception:  # pint's parser lets tokenizer, type and assertion errors through
        return None
    powers = _get_registry().Quantity(1.0, unit).unit_items()
    return unit if all(abs(power) <= MAX_UNIT_POWER for _, power in powers) else None
