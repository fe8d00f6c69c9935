"""What the header of a column says: a name, a unit, a trial, an error bar."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from bayesfactor.model.notation import NUMBER, parse_number
from bayesfactor.model.unit_spellings import is_common_unit
from bayesfactor.model.units import is_convertible

_SCATTER = frozenset(["sd", "std", "stdev", "stddev", "se", "sem", "stderr", "dev", "deviation"])
_ERROR = _SCATTER | frozenset(
    {"err", "error", "errors", "unc", "uncert", "uncertainty", "uncertainties", "sigma", "delta"}
    | {"σ", "δ", "±", "fehler", "unsicherheit", "incertitude", "erreur", "incertidumbre"}
    | {"errore", "incertezza", "erro", "incerteza", "fout", "onzekerheid", "blad", "chyba"}
)
_ERROR_PREFIXES = ("d", "u")
_TRIAL = frozenset(
    ["trial", "run", "try", "attempt", "repeat", "rep", "reading", "measurement", "latest"]
)
_FILLER = frozenset(["of", "in", "on", "the", "for", "no", "abs", "absolute", "standard", "value"])
_AVERAGE = frozenset(["mean", "avg", "average"])
_REMARKS = _TRIAL | _AVERAGE | _ERROR | {"measured", "raw", "corrected"}

# Units even as the last word of a name, and in any case.
_UNIT_SUFFIXES = frozenset(
    {"s", "sec", "secs", "seconds", "ms", "us", "°", "deg", "degrees", "rad", "radians", "mrad"}
    | {"m", "cm", "mm", "km", "meters", "metres", "inch", "inches", "ft", "g", "kg", "mg", "grams"}
)

_SUFFIX_SEPARATOR = re.compile(r"[_\s/]+")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)|\{([^{}]*)\}")
_UNIT_AT_END = re.compile(r"(?:\s*/\s*|\s+(?:in|en)\s+|,\s*)(\S+)$")
_ERROR_OF = re.compile(r"^(u|s|σ|δ|Δ|err|sigma)\(([^()]+)\)")
_ERROR_IN = re.compile(rf"\b({'|'.join(_ERROR)})\s+in\s+", re.IGNORECASE)
_STATED_ERROR = re.compile(rf"±\s*({NUMBER})\s*([^\s()\[\],;/]*)")
_WORD = re.compile(r"[σδΔ±°%]|\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_A-Za-zσδΔ]+")
_COMPUTED = re.compile(
    r"[\^²³√]|\*\*|^1\s*/|(?<![a-z])(sqrt|sq|squared?|log|ln|sin|cos|tan|theor\w*|predicted"
    r"|expected|residuals?|percent|percentage)(?![a-z])",
    re.IGNORECASE,
)
_PERIODS_TIMED = re.compile(
    r"(?<![\w.])(\d+)[\s-]*(?:full |complete )?"
    r"(?:swing|osc|cycle|schwingungen|p[eé]r[ií]od(?:s|es|en|os)\b)"
    r"|^(\d+)\s*[x×*·]?\s*T\b",
    re.IGNORECASE,
)
_HALF_PERIOD = re.compile(r"\bhalf[\s-]*(?:period|cycle|osc)|^T\s*/\s*2\b", re.IGNORECASE)
_TRAILING_PERCENT = re.compile(r"(?:^|(?<=[^\W\d])[\s_]+)%$")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_JOINED_ERROR = re.compile(r"^d(?=theta|alpha|phi|[a-zα-ω]\b)|(?<=\w)(?=err\b)")
_GARBLED = re.compile(r"[\ufffd\x80-\x9f¡¢£¤¥¦§¨©¬®¯¶¸¿ƒ†‡‰‹›∂]|^\?|\?\w|Î[”´¸]|Â[°±]")


@dataclass(frozen=True)
class ParsedHeader:
    # The name without its unit, and what is left of that without trial numbers and error marks.
    words: tuple[str, ...]
    stem: tuple[str, ...]
    # Text that stands where a unit would, the most likely first.
    units: tuple[str, ...]
    is_error: bool
    is_scatter: bool
    is_computed: bool
    number: int | None
    periods_timed: float | None
    # The error of every cell, with its unit, as in "T (±0.01 s)".
    stated_error: tuple[float, str] | None
    # Has a symbol without a known meaning, as ΔT has after decoding with the wrong encoding.
    is_garbled: bool

    @property
    def is_average(self) -> bool:
        return any(word.lower() in _AVERAGE for word in self.words)


def split_words(text: str) -> tuple[str, ...]:
    decomposed = unicodedata.normalize("NFKD", text.replace("ł", "l"))
    return tuple(_WORD.findall("".join(c for c in decomposed if not unicodedata.combining(c))))


@lru_cache(maxsize=4096)
def parse_header(text: str) -> ParsedHeader:
    # pandas tells repeated headers apart with .1, .2, …
    text = re.sub(r"(?<=\D)\.\d+$", "", text.translate(str.maketrans("（）［］∆△′’", "()[]ΔΔ''")))
    text = _ERROR_OF.sub(r"error \2 ", re.sub(r"\+/?-", "±", text))
    text = _TRAILING_PERCENT.sub(" (%)", text)
    stated = _STATED_ERROR.search(text)
    name, units = _split_units(_STATED_ERROR.sub(r"(\2)", text))
    words = split_words(_JOINED_ERROR.sub(r"\g<0> ", _ORDINAL.sub("", name)))
    marks = [word.lower() for word in words]
    prefixed = len(words) > 1 and words[0] in _ERROR_PREFIXES and not words[1].isdecimal()
    numbers = [int(word) for word in words if word.isdecimal()]
    # In V_in it is a subscript, which distinguishes the column from V.
    fillers = _FILLER - {"in"} if name.lower().endswith("_in") else _FILLER
    return ParsedHeader(
        words=words,
        stem=tuple(
            word
            for word in words[prefixed:]
            if not word.isdecimal() and word.lower() not in _ERROR | _TRIAL | fillers
        ),
        units=units,
        is_error=prefixed or name.endswith("'") or not _ERROR.isdisjoint(marks),
        is_scatter=not _SCATTER.isdisjoint(marks),
        is_computed=bool(_COMPUTED.search(name)) or "%" in marks,
        number=numbers[-1] if numbers else None,
        periods_timed=_parse_period_count(text.replace("_", " ")),
        stated_error=(parse_number(stated[1]), stated[2]) if stated else None,
        is_garbled=bool(_GARBLED.search(text)),
    )


def _parse_period_count(text: str) -> float | None:
    if _HALF_PERIOD.search(text):
        return 0.5
    return int(match[1] or match[2]) if (match := _PERIODS_TIMED.search(text)) else None


def _split_units(text: str) -> tuple[str, tuple[str, ...]]:
    inside = ["".join(groups) for groups in _BRACKETS.findall(text)]
    parts = [part.strip() for group in inside for part in re.split("[,;]", group)]
    parts = [part.strip("() ") if part.count("(") != part.count(")") else part for part in parts]
    remarks = [part for part in parts if _is_remark(part)]
    units = [re.sub(r"^in\s+|^\((.*)\)$", r"\1", part) for part in parts if part not in remarks]
    name = _BRACKETS.sub(" ", text).strip()
    if units:
        name = _ERROR_IN.sub(r"\1 ", name)
    if not name.startswith("1/") and (end := _UNIT_AT_END.search(name)) and not any(units):
        # "error in s" gives a unit and "error in T" a name, so keep it as both.
        units.append(end[1])
        if not _ERROR_IN.search(name) or end.start() > name.find(" in ") >= 0 or "/" in name:
            name = name[: end.start()]
    return " ".join([name, *remarks]).strip(), tuple(filter(None, units))


def _is_remark(text: str) -> bool:
    words = split_words(text.lower())
    return bool(words) and (
        not _REMARKS.isdisjoint(words) or (words[0].isdecimal() and not text.startswith("1/"))
    )


def list_header_units(headers: tuple[str, ...]) -> list[str]:
    """Whatever stands in the place of a unit, from the lowest header up."""
    return [unit for text in reversed(headers) for unit in parse_header(text).units]


def list_unit_suffixes(headers: tuple[str, ...]) -> list[str]:
    """Return the endings that look like a unit without brackets, as in V_mV, longest first."""
    if not headers or any(_BRACKETS.search(text) for text in headers):
        return []
    text, words = headers[-1], parse_header(headers[-1]).words
    endings = [text] * (len(headers) > 1)
    endings += [text[separator.end() :] for separator in _SUFFIX_SEPARATOR.finditer(text)]
    suffixes = [ending for ending in endings if is_common_unit(ending)]
    if len(words) > 1 and words[-1].lower() in _UNIT_SUFFIXES:
        suffixes.append(words[-1])
    return suffixes


def may_be_subscript(suffix: str) -> bool:
    """In T_C or period_min, the suffix may be a unit or a part of the name."""
    return suffix.lower() == "min" or (len(suffix) == 1 and suffix.lower() not in _UNIT_SUFFIXES)


def find_unit(headers: tuple[str, ...], declared: str) -> str | None:
    """The unit in `headers` that converts to `declared`, be it only a suffix or a row below."""
    candidates = list_header_units(headers) or list(headers[1:][-1:])
    candidates += [unit for unit in list_unit_suffixes(headers) if not may_be_subscript(unit)]
    return next((unit for unit in candidates if is_convertible(unit, declared)), None)
