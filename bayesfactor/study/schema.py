"""Check a TOML table against a dataclass, with errors that say where the fault is."""

import dataclasses
import types
import typing
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion

T = TypeVar("T")
_TYPE_NAMES = {
    str: "text in quotes",
    float: "a number",
    int: "a whole number",
    bool: "true or false",
    tuple: "a list",
    Mapping: "a table",
}

_get_type_hints = cache(typing.get_type_hints)


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from error.__cause__


def build_dataclass(kind: type[T], table: Any, keys: Collection[str], **given: Any) -> T:
    """Return an instance of `kind` from `table`, which may hold `keys`, and the fields `given`."""
    fields = [f for f in dataclasses.fields(typing.cast(Any, kind)) if f.name in keys]
    missing = dataclasses.MISSING
    required = [f.name for f in fields if f.default is missing and f.default_factory is missing]
    require_keys(table, keys, required)
    hints = _get_type_hints(typing.cast(Any, kind))
    values = {}
    for key, value in table.items():
        with prefix_errors(key):
            values[key] = validate_type(value, hints[key])
    return kind(**values, **given)


def require_keys(table: Any, allowed: Collection[str], required: Collection[str] = ()) -> None:
    for key in validate_type(table, Mapping[str, Any]):
        if key not in allowed:
            raise InputError(
                f"unknown key {key!r}.{format_suggestion(key, allowed)} Allowed: "
                f"{', '.join(allowed)}"
            )
    if missing_keys := [key for key in required if key not in table]:
        raise InputError(f"{' and '.join(missing_keys)} must be given")


def validate_type(value: Any, hint: Any) -> Any:
    if hint is Any:
        return value
    options = typing.get_args(hint) if isinstance(hint, types.UnionType) else (hint,)
    for option in options:
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if origin is Mapping and isinstance(value, Mapping):
            return {key: validate_type(item, arguments[1]) for key, item in value.items()}
        if origin is tuple and isinstance(value, list | tuple):
            return tuple(validate_type(item, arguments[0]) for item in value)
        if type(value) is option or (option is float and type(value) is int):
            return option(value)
    expected = [_TYPE_NAMES[typing.get_origin(o) or o] for o in options if o is not types.NoneType]
    raise InputError(f"expected {' or '.join(expected)}, not {str(value)[:60]!r}")
