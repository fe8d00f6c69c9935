"""How well the headers of a column name a quantity."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum

from bayesfactor.datasets.header_parser import (
    ParsedHeader,
    find_unit,
    list_header_units,
    parse_header,
    split_words,
)
from bayesfactor.model.data import Quantity
from bayesfactor.tables.table import Column

_CLOCK_WORDS = frozenset(
    {"start", "stop", "begin", "end", "finish", "initial", "final", "timestamp", "stamp", "clock"}
)


class MatchScore(IntEnum):
    NONE = 0
    MENTIONED = 1
    ALIAS_IN_OTHER_CASE = 2
    ALIAS = 3
    NAME = 4


def score_header_match(
    quantity: Quantity, column: Column, chosen: Sequence[Column] = (), *, as_error: bool = False
) -> MatchScore:
    """The headers of the columns already `chosen` for the quantity count as its aliases."""
    if is_unusable(column, quantity):
        return MatchScore.NONE
    aliases = [split_words(alias) for alias in quantity.aliases]
    aliases += [parse_lowest_header(other).stem for other in chosen]
    best = MatchScore.NONE
    for text in _list_candidate_names(column, quantity):
        header = parse_header(text)
        if not as_error and _is_spelled_out(text, (quantity.name, quantity.label)):
            return MatchScore.NAME
        if not as_error and _is_spelled_out(text, quantity.aliases):
            return MatchScore.ALIAS
        if header.is_computed or is_error_column(column) != as_error:
            continue
        if not as_error:
            best = max(best, _score_exact_match(header.words, quantity, aliases))
        score = _score_words(header.stem, quantity, aliases)
        if header.periods_timed:
            score = min(score, MatchScore.MENTIONED)
        best = max(best, score)
    if MatchScore.NONE < best < MatchScore.NAME and not has_compatible_unit(column, quantity):
        return MatchScore.NONE
    return best


def is_unusable(column: Column, quantity: Quantity) -> bool:
    """Whether the header is garbled, or gives a clock reading where `quantity` is a duration."""
    header = parse_header(column.title)
    own_names = (quantity.name, quantity.label, *quantity.aliases)
    clock_words = _CLOCK_WORDS.difference(
        *(lowercase_words(split_words(name)) for name in own_names)
    )
    is_clock = quantity.timed and not clock_words.isdisjoint(lowercase_words(header.words))
    return is_clock or (header.is_garbled and column.title not in own_names)


def names_quantity(column: Column, quantity: Quantity) -> bool:
    """Whether the header is a name of `quantity`, whatever unit it gives."""
    aliases = [split_words(alias) for alias in quantity.aliases]
    return bool(_score_words(parse_lowest_header(column).stem, quantity, aliases))


def is_error_column(column: Column) -> bool:
    return any(parse_header(text).is_error for text in column.headers)


def _is_spelled_out(text: str, names: Iterable[str]) -> bool:
    """A quantity may be called sigma, Δx or log_t, which is then no error and not computed."""
    headers = {name: parse_header(name) for name in map(str.lower, names)}
    unusual = [name for name, header in headers.items() if header.is_error or header.is_computed]
    return re.split(r"[(\[]| / ", text)[0].strip().lower() in unusual


def lowercase_words(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(word.lower() for word in words)


def _score_words(
    words: tuple[str, ...], quantity: Quantity, aliases: list[tuple[str, ...]]
) -> MatchScore:
    if not words:
        return MatchScore.NONE
    if len(words) > 1 and find_unit((" ".join(words),), quantity.unit):
        return max(
            _score_words(words[:-1], quantity, aliases),
            _score_exact_match(words, quantity, aliases),
        )
    spellings = [lowercase_words(spelling) for spelling in (split_words(quantity.name), *aliases)]
    padded = f" {' '.join(lowercase_words(words))} "
    mentioned = any(spelling and f" {' '.join(spelling)} " in padded for spelling in spellings)
    return max(_score_exact_match(words, quantity, aliases), MatchScore(mentioned))


def _score_exact_match(
    words: tuple[str, ...], quantity: Quantity, aliases: list[tuple[str, ...]]
) -> MatchScore:
    name, label = split_words(quantity.name), split_words(quantity.label)
    if words == name or (
        len("".join(words)) > 1
        and lowercase_words(words) in (lowercase_words(name), lowercase_words(label))
    ):
        return MatchScore.NAME
    if words in (*aliases, label):
        return MatchScore.ALIAS
    if lowercase_words(words) in map(lowercase_words, (*aliases, name)):
        return MatchScore.ALIAS_IN_OTHER_CASE
    return MatchScore.NONE


def parse_lowest_header(column: Column) -> ParsedHeader:
    """The lowest header that is more than a unit in brackets."""
    headers = [parse_header(text) for text in column.headers]
    return next((header for header in reversed(headers) if header.words), parse_header(""))


def _list_candidate_names(column: Column, quantity: Quantity) -> list[str]:
    """The header that names the column, alone and under the header of its group."""
    texts = [text for text in column.headers if parse_header(text).words]
    if len(texts) > 1 and find_unit(("", texts[-1]), quantity.unit) == texts[-1]:
        texts.pop()
    return [*texts[-1:], " ".join(texts[-2:])] if texts else []


def has_compatible_unit(column: Column, quantity: Quantity) -> bool:
    written = list_header_units(column.headers)
    stem = parse_lowest_header(column).stem
    if not quantity.unit or not written or "%" in written or (stem and stem[-1] in written):
        return True
    return find_unit(column.headers, quantity.unit) is not None
