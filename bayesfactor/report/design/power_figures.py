"""The probability of each level of evidence, and the spread of ln B, over noisy experiments."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.design.power import POWER_TARGETS, PowerCurve
from bayesfactor.report.design.figures import (
    SCALE_NOTE,
    add_instrument_legend,
    format_design_label,
    set_evidence_axis,
)
from bayesfactor.report.plot import GREY, Plot, get_line_style
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Beyond this |ln B| every experiment is decisive.
SPREAD_RANGE = 100


def build_power_plot(curves: Sequence[PowerCurve], count: int) -> Plot:
    config = curves[0].config
    true, rival = config.models

    def draw(figure: "Figure") -> None:
        grid = figure.subplots(
            2, len(JEFFREYS_THRESHOLDS), sharex=True, sharey="row", height_ratios=[2, 1]
        )
        for (above, below), level_name in zip(grid.T, JEFFREYS_THRESHOLDS, strict=True):
            for axes, truth in ((above, true), (below, rival)):
                for index, curve in enumerate(curves):
                    percent = 100 * curve.probability(truth, level_name)
                    axes.plot(curve.designs, percent, gid="curve", **get_line_style(index))
            for fraction in POWER_TARGETS:
                above.axhline(100 * fraction, color=GREY, linewidth=0.6, zorder=0)
            above.set_title(f"{level_name} or more, for {true}", fontsize="medium")
            below.set_xlabel(format_design_label(config))
        grid[0, 0].set(ylabel=f"% of experiments,\n{true} true", ylim=(-2, 102))
        grid[0, 0].set_yticks([0, 20, *(100 * fraction for fraction in POWER_TARGETS)])
        top = max(1, grid[1, 0].get_ylim()[1])
        grid[1, 0].set(ylabel=f"% misled,\n{rival} true", ylim=(-0.04 * top, top))
        add_instrument_legend(figure, grid[0, 0], config)

    caption = (
        f"The share of {count:,} noisy experiments that sees each level of evidence for {true} "
        f"over {rival}: rightly (above), and wrongly (below, on its own scale)."
    )
    return Plot("power", caption, draw, (10.0, 5.6))


def build_spread_plot(curves: Sequence[PowerCurve]) -> Plot:
    config = curves[0].config

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(1, 2, sharey=True)
        drawn: list[Array] = []
        for axes, truth in zip(panels, config.models, strict=True):
            for index, curve in enumerate(curves):
                style, log_b = get_line_style(index), curve.get_percentiles(truth)
                shade = {"color": style["color"], "alpha": 0.16, "linewidth": 0}
                for low, high in ((5, 95), (16, 84)):
                    axes.fill_between(curve.designs, log_b[low], log_b[high], **shade)
                axes.plot(curve.designs, log_b[50], gid="curve", **style)
                drawn += log_b.values()
            axes.set(title=f"{truth} true", xlabel=format_design_label(config))
        set_evidence_axis(panels, np.concatenate(drawn).clip(-SPREAD_RANGE, SPREAD_RANGE), config)
        add_instrument_legend(figure, panels[0], config)

    caption = (
        "ln B over noisy experiments: the median, and the bands that hold the middle 68% and 90%. "
        + SCALE_NOTE
    )
    return Plot("spread", caption, draw, (9.0, 5.2))
