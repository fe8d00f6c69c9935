"""The map of thresholds against precision, as a figure and as a file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.design.noise_free import EvidenceCurve
from bayesfactor.design.precision_map import PrecisionMap
from bayesfactor.report.design.figures import format_design_label
from bayesfactor.report.design.tables import format_column_name
from bayesfactor.report.plot import GREY, Plot, get_line_style
from bayesfactor.report.table import format_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The fraction of the axis that an instrument's upright name covers.
NAME_WIDTH = 0.035


def build_precision_plot(precision_map: PrecisionMap, curves: Sequence[EvidenceCurve]) -> Plot:
    config = precision_map.config
    settings, observed = config.settings, config.study.quantities[config.study.observed]
    reading = f"one timing of {settings.periods:g} periods" if observed.timed else "one reading"
    decades = np.ptp(np.log10(precision_map.precisions))

    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import LogLocator

        axes = figure.subplots()
        errors = [config.get_reading_error(curve.instrument) for curve in curves]
        for index, (level_name, designs) in enumerate(precision_map.thresholds.items()):
            style = get_line_style(index)
            axes.plot(precision_map.precisions, designs, label=level_name, **style)
            own = [t.value if (t := curve.thresholds[level_name]) else np.nan for curve in curves]
            axes.plot(errors, own, "o", color=style["color"], markersize=4)
        for error in errors:
            axes.axvline(error, color=GREY, linewidth=0.6, zorder=0)
        text_options: Any = {
            "transform": axes.get_xaxis_transform(),
            "ha": "center",
            "va": "bottom",
        }
        for curve, x in zip(curves, _separate_labels(errors, NAME_WIDTH * decades), strict=True):
            axes.text(x, 1.01, curve.instrument, color=GREY, rotation=90, **text_options)
        unit = f" ({observed.unit})" if observed.unit else ""
        axes.set(
            xscale="log", xlabel=f"error of {reading}{unit}", ylabel=format_design_label(config)
        )
        axes.set(xlim=precision_map.precisions[[0, -1]], ylim=(settings.first, settings.last))
        labelled = (1, 2, 5) if decades < 3 else (1, 3) if decades < 4 else (1,)
        axes.xaxis.set_major_locator(LogLocator(subs=labelled))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter("")
        axes.grid(which="both", linewidth=0.3, alpha=0.5)
        figure.legend(title="evidence", reverse=True, loc="outside right center")

    caption = (
        f"Noise-free thresholds for any {settings.instrument}: find its error below, and read "
        "upwards. Dots are the thresholds in the table. A line ends where its level is no longer "
        f"reached, and lies flat at {config.design.format_value(precision_map.designs[0])} where "
        "the first design tried is already enough."
    )
    return Plot("precision_map", caption, draw, (7.0, 5.2))


def _separate_labels(errors: Sequence[float], decades: float) -> Array:
    """Return positions near `errors` on a logarithmic axis, at least `decades` apart."""
    order, log_positions = np.argsort(errors), np.log10(errors)
    gaps = decades * np.arange(len(errors))
    log_positions[order] = np.maximum.accumulate(log_positions[order] - gaps) + gaps
    return 10**log_positions


def build_precision_file(precision_map: PrecisionMap) -> dict[str, str | bytes]:
    study, design = precision_map.config.study, precision_map.config.design
    error = format_column_name("error", study.quantities[study.observed])
    rows = [
        (precision_map.convention, precision, level_name, float(f"{threshold:.5g}"))
        for level_name, thresholds in precision_map.thresholds.items()
        for precision, threshold in zip(precision_map.precisions, thresholds, strict=True)
    ]
    header = ["convention", error, "evidence", format_column_name(design.name, design)]
    return {"precision_map.csv": format_csv(header, rows)}
