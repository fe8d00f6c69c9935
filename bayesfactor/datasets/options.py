"""The options that decide how a table becomes a `Dataset`."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the argument of `compare` with the same name."""

    columns: Mapping[str, str] | None = None
    settings: Mapping[str, str | float] | None = None
    periods: float | None = None
    rows: str | None = None
    sheet: str | None = None
    encoding: str | None = None
