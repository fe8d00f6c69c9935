"""ln B against the design, with the levels of the Jeffreys scale."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfactor.design.grid import SweepConfig
from bayesfactor.design.noise_free import EvidenceCurve
from bayesfactor.report.plot import GREY, Plot, get_line_style
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# The axis is the inverse hyperbolic sine of ln B over this.
LINEAR_WIDTH = 1.5
# A wider range would crowd the levels together.
LOG_B_RANGE = (-100, 100_000)
SCALE_NOTE = "The axis is linear near zero, and turns smoothly logarithmic."


def build_log_b_plot(curves: Sequence[EvidenceCurve]) -> Plot:
    conventions = list(dict.fromkeys(curve.convention for curve in curves))
    config = curves[0].config
    true, rival = config.models

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(1, len(conventions), sharey=True, squeeze=False)[0]
        for axes, convention in zip(panels, conventions, strict=True):
            _draw_curves(axes, [curve for curve in curves if curve.convention == convention])
            if len(conventions) > 1:
                axes.set_title(convention)
        set_evidence_axis(panels, np.concatenate([curve.log_b for curve in curves]), config)
        add_instrument_legend(figure, panels[0], config)

    caption = (
        f"Evidence for {true} over {rival} from noise-free data. {SCALE_NOTE} Dots mark the "
        "thresholds. The bands, two Monte Carlo errors each way, may be thinner than the lines."
    )
    return Plot("log_b", caption, draw, (max(7.0, 3.6 * len(conventions)), 4.6))


def format_design_label(config: SweepConfig) -> str:
    return f"largest {config.design.axis_label}"


def add_instrument_legend(figure: "Figure", axes: "Axes", config: SweepConfig) -> None:
    # Passed outright, as Matplotlib would skip a name that starts with _.
    names = list(config.settings.precisions)
    lines = [line for line in axes.lines if line.get_gid()]
    figure.legend(lines, names, loc="outside upper center", ncols=min(len(names), 4))


def set_evidence_axis(panels: Sequence["Axes"], values: np.ndarray, config: SweepConfig) -> None:
    """Give panels that share their y axis a scale that is readable near the thresholds."""
    known = values[np.isfinite(values)].clip(*LOG_B_RANGE)
    low, high = (
        1.2 * known.min(initial=-0.4),
        1.3 * known.max(initial=JEFFREYS_THRESHOLDS["strong"]),
    )
    panels[0].set_yscale("asinh", linear_width=LINEAR_WIDTH)
    panels[0].set_ylabel("ln B₀₁ ({} over {})".format(*config.models))
    marks = [*JEFFREYS_THRESHOLDS.values(), *(10.0**power for power in range(1, 6))]
    ticks = [tick for tick in (0, *marks, *(-mark for mark in marks)) if low <= tick <= high]
    panels[0].set_yticks(ticks, [f"{tick:g}".replace("-", "−") for tick in ticks])
    panels[0].set_yticks([], minor=True)
    panels[0].set_ylim(low, high)
    # Evidence for the rival has the same levels, below zero.
    below = [
        (level_name, -level) for level_name, level in JEFFREYS_THRESHOLDS.items() if -level > low
    ]
    for level_name, level in (*JEFFREYS_THRESHOLDS.items(), *below):
        for axes in panels:
            axes.axhline(level, color=GREY, linewidth=0.6, zorder=0)
        across = panels[-1].get_yaxis_transform()
        panels[-1].text(1.01, level, level_name, transform=across, va="center", color=GREY)


def _draw_curves(axes: "Axes", curves: Sequence[EvidenceCurve]) -> None:
    for index, curve in enumerate(curves):
        style, margin = get_line_style(index), 2 * curve.log_b_err
        band = curve.log_b - margin, curve.log_b + margin
        axes.fill_between(curve.designs, *band, color=style["color"], alpha=0.3, linewidth=0)
        axes.plot(curve.designs, curve.log_b, gid="curve", **style)
        reached = {
            level_name: t.value
            for level_name, t in curve.thresholds.items()
            if t and not t.at_start
        }
        levels = [JEFFREYS_THRESHOLDS[level_name] for level_name in reached]
        axes.plot(list(reached.values()), levels, "o", color=style["color"], markersize=4)
    axes.set_xlabel(format_design_label(curves[0].config))
