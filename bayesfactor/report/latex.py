"""Tables that pdfLaTeX compiles without any package, and that fit the page of an article."""

import math
import re
import unicodedata
from collections.abc import Sequence

# Of the 10 pt article class, which has the narrowest text block of the standard classes.
TEXT_WIDTH_POINTS = 345.0
COLUMN_GAP_POINTS = 7.0
# The em of each size's font, which is wider than its nominal size below 10 pt.
FONT_SIZES = {"normalsize": 10.0, "small": 9.3, "footnotesize": 8.5, "scriptsize": 8.0, "tiny": 6.9}
# The font shrinks this far before any cell wraps.
UNWRAPPED_SIZES = ("normalsize", "small", "footnotesize")
# A float can't break across pages, so a longer table continues in another.
MAX_LINES_PER_FLOAT = 36
# A longer word may break between any two letters.
MAX_WORD_LENGTH = 16
# A value with its error, such as 9.81 ± 0.01, stays on one line.
_SPACE_BETWEEN_WORDS = re.compile(r"(?<![±≤≥<>=])(?<! :)\s+(?![±+−=:])")


def _spell_greek_letter(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return rf"$\{name.title() if letter.isupper() else name.lower()}$"


_COMMANDS = (
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "−": "$-$", "°": r"$^\circ$", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$"}
    | {"×": r"$\times$", "∝": r"$\propto$", "ℓ": r"$\ell$", "⟨": r"$\langle$", "⟩": r"$\rangle$"}
    | {"∞": r"$\infty$", "√": r"$\surd$", "⁻": "$^-$", "ο": "o", "·": r"$\cdot$", "µ": r"$\mu$"}
    | {"“": "``", "”": "''", "‘": "`", "’": "'", "–": "--", "—": "---", "…": r"\ldots{}"}
    | {"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"}
    | {"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"}
    | {letter: f"$_{digit}$" for digit, letter in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {letter: f"$^{digit}$" for digit, letter in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {letter: _spell_greek_letter(letter) for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escape_latex(text: str) -> str:
    escaped = "".join(map(_escape_character, unicodedata.normalize("NFC", text)))
    # The two hyphens of an option would become a dash.
    return re.sub(r"(?<!\S)--(?=[a-z])", "-{}-", escaped)


def _escape_character(character: str) -> str:
    if character in _COMMANDS or character.isascii():
        return _COMMANDS.get(character, character)
    decomposed = unicodedata.normalize("NFD", character)
    base, marks = decomposed[0], decomposed[1:]
    is_latin = base.isascii() and base.isalpha()
    if is_latin and marks in _ACCENTS:
        return rf"\{_ACCENTS[marks]}{{{base}}}"
    # Only XeLaTeX and LuaLaTeX, which define \Uchar, can set other characters.
    return rf"\ifdefined\Uchar {character}\else {base if is_latin else '?'}\fi{{}}"


def format_latex_table(caption: str, rows: Sequence[Sequence[str]]) -> str:
    """The first of `rows` is the header. Columns wrap, and the font shrinks, only as needed."""
    columns = list(zip(*rows, strict=True))
    natural = [max(map(_estimate_width, column)) for column in columns]
    minimal = [
        max(_estimate_width(part) for cell in column for part in _split_unbreakable(cell))
        for column in columns
    ]
    available_points = TEXT_WIDTH_POINTS - COLUMN_GAP_POINTS * (len(columns) - 1)
    candidates = [(size, natural) for size in UNWRAPPED_SIZES]
    candidates += [(size, minimal) for size in FONT_SIZES if size != "normalsize"]
    sizes = (size for size, ems in candidates if FONT_SIZES[size] * sum(ems) <= available_points)
    size = next(sizes, "tiny")
    widths = _allocate_widths(minimal, natural, available_points / FONT_SIZES[size])
    header, *body = (_format_row(row, widths) for row in rows)
    line_counts = [
        max(
            math.ceil(_estimate_width(cell) / width) or 1
            for cell, width in zip(row, widths, strict=True)
        )
        for row in rows[1:]
    ]
    chunk_size = max(1, MAX_LINES_PER_FLOAT // max(line_counts, default=1))
    floats = []
    for start in range(0, len(body) or 1, chunk_size):
        floats += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{'Continued.' if start else _escape_words(caption)}}}",
            rf"\smallskip\{size}\setlength{{\tabcolsep}}{{{COLUMN_GAP_POINTS / 2:g}pt}}",
            rf"\begin{{tabular}}{{@{{}}{'l' * len(columns)}@{{}}}}",
            *(r"\hline", header, r"\hline", *body[start : start + chunk_size], r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
    return "\n".join(floats) + "\n"


def _estimate_width(text: str) -> float:
    """Return an upper estimate of the width of `text` in Computer Modern, in em."""

    def get_character_width(character: str) -> float:
        if character in " .,:;'ijlf-":
            return 0.33
        if character in "mwMW" or unicodedata.east_asian_width(character) == "W":
            return 1.03
        return (
            0.51 if character.isascii() and (character.islower() or character.isdigit()) else 0.82
        )

    return max(sum(map(get_character_width, text)), 0.5)


def _split_unbreakable(cell: str) -> list[str]:
    words = _SPACE_BETWEEN_WORDS.split(cell)
    return [word[: MAX_WORD_LENGTH // 2] if _is_long_word(word) else word for word in words]


def _is_long_word(word: str) -> bool:
    return max(map(len, word.split(" "))) > MAX_WORD_LENGTH


def _allocate_widths(minimal: list[float], natural: list[float], total: float) -> list[float]:
    """Give each column its minimum, and the same fraction of what it lacks of its natural width."""
    if sum(natural) <= max(total, sum(minimal)):
        return natural
    fraction = max(0, total - sum(minimal)) / (sum(natural) - sum(minimal))
    return [low + fraction * (high - low) for low, high in zip(minimal, natural, strict=True)]


def _escape_words(text: str) -> str:
    return " ".join(
        r"\allowbreak{}".join(map(escape_latex, word))
        if _is_long_word(word)
        else escape_latex(word).replace(" ", r"\nobreakspace{}")
        for word in _SPACE_BETWEEN_WORDS.split(text)
    )


def _format_row(row: Sequence[str], widths: Sequence[float]) -> str:
    cells = [
        escape_latex(cell)
        if _estimate_width(cell) <= width
        else rf"\parbox[t]{{{width:.1f}em}}{{\raggedright {_escape_words(cell)}\strut}}"
        for cell, width in zip(row, widths, strict=True)
    ]
    return " & ".join(cells) + r" \\"
