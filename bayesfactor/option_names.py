"""How a message names an option: by its Python keyword, unless the caller has its own spelling."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

# None names the option alone. In a mapping, it names one key alone.
OptionValue = str | Mapping[str, str | None] | None
OptionFormatter = Callable[[str, OptionValue], str]

_NUMERIC_KEYWORDS = ("periods", "replicates")


def _format_keyword(keyword: str, value: OptionValue) -> str:
    if value is None:
        return "`to_dict()`" if keyword == "json" else f"`{keyword}`"
    if isinstance(value, str):
        return f"{keyword}={value}" if keyword in _NUMERIC_KEYWORDS else f'{keyword}="{value}"'
    if None in value.values():
        return ", ".join(f'{keyword}["{key}"]' for key in value)
    entries = ", ".join(f'"{key}": "{item}"' for key, item in value.items())
    return f"{keyword}={{{entries}}}"


_formatter: ContextVar[OptionFormatter] = ContextVar("formatter", default=_format_keyword)


def format_option(keyword: str, value: OptionValue = None) -> str:
    """Format the argument `keyword` of a public function, as the current caller would give it."""
    return _formatter.get()(keyword, value)


def format_entry(keyword: str, key: str, value: str | None = None) -> str:
    """Format one entry of the dict argument `keyword`."""
    return format_option(keyword, {key: value})


def get_option_formatter() -> OptionFormatter:
    """Return the current formatter, for a worker process that does not inherit it."""
    return _formatter.get()


@contextmanager
def use_option_formatter(formatter: OptionFormatter) -> Iterator[None]:
    """Make `format_option` call `formatter` within the context."""
    token = _formatter.set(formatter)
    try:
        yield
    finally:
        _formatter.reset(token)
