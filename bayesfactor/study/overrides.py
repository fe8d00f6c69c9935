"""Values and errors that the user gives once, in the option `settings`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion
from bayesfactor.model.data import ERROR_SUFFIX, Quantity
from bayesfactor.model.units import convert_unit, parse_measurement
from bayesfactor.option_names import format_entry


@dataclass(frozen=True)
class Setting:
    """A quantity's value and error in its declared unit. None where the user gave none."""

    value: float | None = None
    error: float | None = None


def parse_settings(
    quantities: Mapping[str, Quantity], settings: Mapping[str, str | float]
) -> dict[str, Setting]:
    """Check settings keyed by `NAME` or `NAME_err`, and gather them by quantity."""
    parsed: dict[str, Setting] = {}
    for key, given in settings.items():
        try:
            quantity, is_error = resolve_name(quantities, key)
            new = _parse_error(quantity, given) if is_error else _parse_value(quantity, given)
            parsed[quantity.name] = _merge_settings(parsed.get(quantity.name, Setting()), new)
        except InputError as error:
            raise InputError(f"{format_entry('settings', key)}: {error}") from None
    return parsed


def resolve_name(quantities: Mapping[str, Quantity], key: str) -> tuple[Quantity, bool]:
    """The quantity that `NAME` or `NAME_err` refers to, and whether its error is meant."""
    if key in quantities:
        return quantities[key], False
    if key.removesuffix(ERROR_SUFFIX) in quantities:
        return quantities[key.removesuffix(ERROR_SUFFIX)], True
    meanings = {
        spelling.lower() + suffix: name + suffix
        for name, quantity in quantities.items()
        for spelling in (*quantity.aliases, name)
        for suffix in ("", ERROR_SUFFIX)
    }
    suggestion = format_suggestion(key, (), meanings)
    raise InputError(
        f"there is no quantity {key!r}.{suggestion} This study has {', '.join(quantities)}, "
        f"each with a NAME{ERROR_SUFFIX}"
    )


def _convert_to_declared_unit(
    quantity: Quantity, given: str | float, *, difference: bool
) -> tuple[float, float | None]:
    if not isinstance(given, str):
        return float(given), None
    value, error, unit = parse_measurement(given, quantity.unit)
    if difference and unit == "%" != quantity.unit:
        raise InputError(
            f"{given!r} is a relative error. Give it in a column headed "
            f'"{quantity.name} error (%)", or give the absolute error'
        )
    if error is not None:
        error = convert_unit(error, unit, quantity.unit, difference=True)
    return convert_unit(value, unit, quantity.unit, difference=difference), error


def _parse_value(quantity: Quantity, given: str | float) -> Setting:
    value, error = _convert_to_declared_unit(quantity, given, difference=False)
    quantity.require_in_bounds(value)
    return Setting(value, error)


def _parse_error(quantity: Quantity, given: str | float) -> Setting:
    error, error_of_error = _convert_to_declared_unit(quantity, given, difference=True)
    if error_of_error is not None:
        raise InputError(f"an error is one number, without ±, not {given!r}")
    if not 0 <= error < math.inf:
        raise InputError(
            f"an error must be finite and not negative, not {quantity.format_value(error)}"
        )
    return Setting(error=error)


def _merge_settings(old: Setting, new: Setting) -> Setting:
    if old.error is not None and new.error is not None:
        raise InputError(f"the error is given twice, after ± and as NAME{ERROR_SUFFIX}; keep one")
    return Setting(
        old.value if new.value is None else new.value,
        old.error if new.error is None else new.error,
    )
