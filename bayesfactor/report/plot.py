"""The look that all figures share, and their rendering."""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bayesfactor.formatting import format_unit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINE_STYLES = ("-", "--", "-.", ":")
GREY = "#666666"
DPI = 130
MAX_LINE_LENGTH = 64
MAX_SHORT_TICK_LENGTH = 7
_SETTINGS: Any = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.formatter.useoffset": False,
    # A $ in a user's label is a dollar sign.
    "text.parse_math": False,
}


@dataclass(frozen=True, eq=False, repr=False)
class Plot:
    """A figure that is drawn only when something asks for it. Saved as NAME.png and NAME.pdf."""

    name: str
    caption: str
    draw: Callable[["Figure"], None]
    inches: tuple[float, float] = (7.0, 4.2)
    # Arguments of `subplots_adjust`. Unless the tick labels are long, they replace the automatic
    # layout, which takes half the time.
    margins: Mapping[str, float] | None = None

    @cached_property
    def figure(self) -> "Figure":
        # Matplotlib takes longer to import than many analyses take to run.
        from matplotlib.figure import Figure

        with _use_own_settings():
            figure = Figure(self.inches, DPI, layout="constrained")
            self.draw(figure)
            if self.margins and _measure_tick_label_length(figure) <= MAX_SHORT_TICK_LENGTH:
                figure.set_layout_engine(None)
                figure.subplots_adjust(**self.margins)
            _use_plain_log_labels(figure)
            _superscript_exponents(figure)
            _wrap_long_texts(figure)
        return figure

    @cached_property
    def png(self) -> bytes:
        return self._render("png", pil_kwargs={"compress_level": 3})

    @cached_property
    def pdf(self) -> bytes:
        return self._render("pdf", metadata={"CreationDate": None})

    def __repr__(self) -> str:
        return f"Plot({self.name!r})"

    def _repr_png_(self) -> bytes:
        return self.png

    def _render(self, kind: str, **options: Any) -> bytes:
        buffer = io.BytesIO()
        with _use_own_settings(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            # Settled once, here: savefig would draw each format twice in order to lay it out.
            if layout := self.figure.get_layout_engine():
                layout.execute(self.figure)
                self.figure.set_layout_engine(None)
            self.figure.savefig(buffer, format=kind, **options)
        return buffer.getvalue()


def _use_own_settings() -> AbstractContextManager[None]:
    """Replace the settings from the user's matplotlibrc or style within the context."""
    import matplotlib.style

    return matplotlib.style.context(_SETTINGS, after_reset=True)


def _measure_tick_label_length(figure: "Figure") -> int:
    """Return the number of characters in the longest tick label of any vertical axis."""
    return max(
        len(label)
        for axes in figure.axes
        for label in axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    )


def _superscript_exponents(figure: "Figure") -> None:
    for label in (axis.label for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        label.set_text(format_unit(label.get_text()))


def _wrap_long_texts(figure: "Figure") -> None:
    """A user's long name in a legend or a label would leave no room for the axes."""
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in figure.axes))]
    texts = [text for legend in legends for text in legend.get_texts()]
    for axes in figure.axes:
        texts += [axes.title, axes.xaxis.label, axes.yaxis.label]
        for text in axes.texts:
            if text.get_rotation():
                text.set_text(textwrap.fill(text.get_text(), MAX_LINE_LENGTH // 4, max_lines=2))
    for text in texts:
        if any(len(line) > MAX_LINE_LENGTH for line in text.get_text().splitlines()):
            text.set_text(textwrap.fill(text.get_text(), MAX_LINE_LENGTH // 2, max_lines=3))


def _use_plain_log_labels(figure: "Figure") -> None:
    """Logarithmic axes label their ticks in mathematical text, which here would show as code."""
    from matplotlib.ticker import FuncFormatter, LogFormatterMathtext

    def build_plain_formatter(original: LogFormatterMathtext) -> FuncFormatter:
        class PlainFormatter(FuncFormatter):
            def format_ticks(self, values: list[float]) -> list[str]:
                # The original still decides which ticks get a label.
                labels = zip(values, original.format_ticks(values), strict=True)
                return [self(value) if label else "" for value, label in labels]

        return PlainFormatter(lambda value, _: f"{value:g}".replace("-", "−"))

    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        for ticker in (axis.major, axis.minor):
            if isinstance(ticker.formatter, LogFormatterMathtext):
                ticker.formatter = build_plain_formatter(ticker.formatter)


def get_line_style(index: int) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": LINE_STYLES[index % len(LINE_STYLES)],
    }
