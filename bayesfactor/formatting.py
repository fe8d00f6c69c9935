"""Numbers and lists as a lab report would write them."""

import math
import re
import sys
import unicodedata
from collections.abc import Collection, Mapping
from difflib import get_close_matches

_EXPONENT = re.compile(r"(?:\^|\*\*)(-?\d+)(?![\d.])")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_SUPERSCRIPT_RUN = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_ASCII_SYMBOLS = {"±": "+/-", "−": "-", "×": "x", "·": "*", "≤": "<=", "≥": ">=", "≈": "~"}
_ASCII_SYMBOLS |= {"“": '"', "”": '"', "’": "'", "–": "-", "°": " deg", "√": "sqrt", "µ": "u"}


def format_unit(unit: str) -> str:
    """Format a unit that is typed as m/s^2 as m/s²."""
    return _EXPONENT.sub(lambda match: match[1].translate(_SUPERSCRIPTS), unit)


def transliterate_symbols(text: str, encoding: str) -> str:
    """Spell in ASCII the symbols and Greek letters that `encoding` lacks: χ² becomes chi^2."""

    def is_encodable(part: str) -> bool:
        return part.encode(encoding, "ignore").decode(encoding) == part

    def spell_character(character: str) -> str:
        name = unicodedata.name(character, "")
        if name.startswith("GREEK"):
            letter = name.split()[-1].replace("LAMDA", "LAMBDA")
            return letter.title() if character.isupper() else letter.lower()
        return _ASCII_SYMBOLS.get(character, unicodedata.normalize("NFKC", character))

    if is_encodable(text):
        return text
    text = _SUPERSCRIPT_RUN.sub(
        lambda run: run[0] if is_encodable(run[0]) else f"^{unicodedata.normalize('NFKC', run[0])}",
        text,
    )
    return "".join(letter if is_encodable(letter) else spell_character(letter) for letter in text)


def adapt_to_stdout(text: str) -> str:
    """Make `text` printable. Redirected on Windows, standard output is in a legacy code page."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return transliterate_symbols(text, encoding).encode(encoding, "replace").decode(encoding)


def join_names(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def format_with_uncertainty(value: float, error: float) -> str:
    """Two significant figures of the error, and the value to the same decimal."""
    value_text, error_text, power = _round_to_error(value, error)
    return f"({value_text} ± {error_text}){power}" if power else f"{value_text} ± {error_text}"


def format_numerical_estimate(value: float, error: float) -> str:
    """Format a Monte Carlo estimate. Its `error` is too rough for a second significant figure."""
    if not 0 < error < 1:
        return format_with_uncertainty(value, error)
    decimals = -int(f"{error:.0e}".partition("e")[2])
    return f"{value:z.{decimals}f} ± {error:.{decimals}f}"


def format_to_precision(value: float, error: float) -> str:
    """Format `value` alone to the precision of `error`, with at least two significant digits."""
    value_text, _, power = _round_to_error(value, min(error, abs(value)) or error)
    return value_text + power


def _round_to_error(value: float, error: float) -> tuple[str, str, str]:
    """The value, the error, and their power of ten if they need one."""
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.6g}", f"{error:.2g}", ""
    # Rounded first, as 0.0996 becomes 0.10 and so changes the last decimal.
    last_digit = int(f"{error:.1e}".partition("e")[2]) - 1
    magnitude = math.floor(math.log10(max(abs(value), error)))
    if magnitude < -3 or last_digit > 3:
        decimals = min(magnitude - last_digit, 12)
        return (
            f"{value / 10**magnitude:.{decimals}f}",
            f"{error / 10**magnitude:.{decimals}f}",
            f"e{magnitude}",
        )
    decimals = min(max(0, -last_digit), 12)
    return (
        f"{round(value, -last_digit):z.{decimals}f}",
        f"{round(error, -last_digit):.{decimals}f}",
        "",
    )


def format_suggestion(
    word: str, choices: Collection[str], aliases: Mapping[str, str] | None = None
) -> str:
    """Suggest the choice closest to `word`. `aliases` map lower-case spellings to choices."""
    by_lower_case = {**{choice.lower(): choice for choice in choices}, **(aliases or {})}
    matches = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[matches[0]]}?" if matches else ""
