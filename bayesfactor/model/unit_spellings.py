"""The spellings of units: the standard one of each, and the possible meanings of an unclear one."""

import re
from functools import cache
from itertools import islice, product

DEGREE = "deg"
# Bounds the search for a unit with many names.
MAX_INTERPRETATIONS = 200

LETTER = r"[A-Za-zµμΩΩÅ_]"
_NAME = re.compile(f"({LETTER}+)")
# pint would read "Grad", the German degree, as gigaradians.
_DEGREE = r"(?:[°º˚]|(?:arc ?)?deg(?:ree|ré)?s?\.?|grad(?:er|en|i|os?)?|graus?)"
_STANDARD_SPELLINGS = {
    standard: re.compile(rf"(?<![^\W\d])(?:{variants})(?![^\W\d²³])", re.IGNORECASE)
    for standard, variants in {
        "degC": rf"℃|(?:{_DEGREE}|o)[ _]?(?:C|celsius|centigrade)|celsius",
        "degF": rf"℉|{_DEGREE}[ _]?(?:F|fahrenheit)|fahrenheit",
        "K": rf"{_DEGREE} ?(?:K|kelvin)",
        DEGREE: _DEGREE,
        "s": r"(?:sec|second|sek|sekunde|sekunden|seconde|seg|segundo)s?\.?",
    }.items()
}
_COUNT = re.compile(r"(count|cnt|event|decay|click|photon)s?|cts", re.IGNORECASE)

_SYMBOLS = "m g s L V A W J N Hz Pa eV F H T C K Ω ohm mol rad bar Wb Bq"
_COMMON_UNITS = [
    *(prefix + symbol for prefix in ["", *"pnuµmck"] for symbol in _SYMBOLS.split()),
    *("h", "min", "hPa", "dm", "dL", "GHz", "GPa"),
]
# The only units in which a capital M is more likely to be mega than a capitalised milli.
_USUAL_MEGA_UNITS = ["MHz", "MPa", "MeV", "MΩ", "Mohm", "MBq"]
_INFORMAL_UNITS = ["ml", "gr", "gm", "mins", "minutes", "hr", "hours", "rpm", "volts"]
_ABBREVIATIONS = {"gr": "g", "grs": "g", "gm": "g", "gms": "g", "c": "degC", "f": "degF"}


@cache
def normalize_unit(unit: str) -> str:
    """Replace the variant spellings of degrees, seconds and temperature scales."""
    unit = unit.strip()
    for standard, variants in _STANDARD_SPELLINGS.items():
        unit = variants.sub(standard, unit)
    return unit


def is_degrees(unit: str) -> bool:
    return normalize_unit(unit) == DEGREE


def is_count_unit(unit: str) -> bool:
    """Whether `unit` is a number of events. A rate, such as counts/s, is not."""
    return bool(_COUNT.fullmatch(unit.strip()))


def is_ambiguous_unit(unit: str) -> bool:
    """Whether `unit` has a name such as ML or gr, whose literal meaning is rarely intended."""
    return any(
        name in ("gr", "grs")
        or (
            name[0] in "MP"
            and name not in (*_COMMON_UNITS, *_USUAL_MEGA_UNITS)
            and bool(_find_case_variants(name))
        )
        for name in _NAME.findall(unit)
    )


def is_common_unit(text: str) -> bool:
    """Whether `text` has only everyday unit symbols, so that it is unlikely to be a word."""
    names = _NAME.findall(normalize_unit(text))
    return bool(names) and all(
        name in (*_COMMON_UNITS, *_USUAL_MEGA_UNITS, *_STANDARD_SPELLINGS, *_INFORMAL_UNITS)
        or (name.isupper() and len(name) > 1 and _find_case_variants(name))
        for name in names
    )


def list_interpretations(unit: str) -> list[str]:
    """Spell `unit` in every way that corrects its case, an abbreviation or a missing space."""
    parts = _NAME.split(unit)
    choices = [_interpret_name(part) if index % 2 else [part] for index, part in enumerate(parts)]
    return ["".join(choice) for choice in islice(product(*choices), MAX_INTERPRETATIONS)]


def _interpret_name(name: str) -> list[str]:
    spellings = [name, name.lower(), *_find_case_variants(name)]
    if name.lower() in _ABBREVIATIONS:
        spellings.append(_ABBREVIATIONS[name.lower()])
    for index in range(1, len(name)):
        first, second = name[:index], name[index:]
        if first != second and first in _COMMON_UNITS and second in _COMMON_UNITS:
            # A power applies to the second name in ms-1, and a division to both in J/kgK.
            spellings += [f"{first} {second}", f"({first} {second})"]
    return list(dict.fromkeys(spellings))


def _find_case_variants(name: str) -> list[str]:
    return [unit for unit in (*_COMMON_UNITS, *_USUAL_MEGA_UNITS) if unit.lower() == name.lower()]
