"""The workflow's figures of predictions: from the prior, of pseudodata, and from a posterior."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.report.fitting.figures import MARKERS, get_abscissa
from bayesfactor.report.plot import COLOURS, GREY, Plot
from bayesfactor.study.definition import Study
from bayesfactor.validation.steps import CheckedRun, Designs, StepResults

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_VIOLINS = 20
DRAWS_PER_VIOLIN = 2000
# Predictions that span more than this ratio get a logarithmic axis.
LOG_SCALE_RATIO = 100


def build_prior_predictive_plot(
    name: str, study: Study, designs: Designs, steps: Mapping[str, StepResults]
) -> Plot:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        _, x, label = get_abscissa(study, designs.prior_check, designs.data)
        marks: list[Any] = []
        for index, step in enumerate(steps.values()):
            marks += axes.plot(x, step.prior_predictions, **_get_marker_style(index), markersize=4)
        measured = designs.replicated.columns[study.observed]
        marks.append(
            _draw_points(axes, get_abscissa(study, designs.replicated, designs.data)[1], measured)
        )
        low, high = axes.dataLim.intervaly
        if low > 0 and high > LOG_SCALE_RATIO * low:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
        axes.set(xlabel=label, ylabel=study.quantities[study.observed].axis_label)
        figure.legend(marks, [*steps, "data"], loc="outside upper center", ncols=4)

    count = designs.prior_check.row_count
    caption = f"{count} predictions of each model, each from its own draw of the prior."
    return Plot(name, caption, draw)


def build_pseudodata_plot(
    name: str, study: Study, design: Dataset, steps: Mapping[str, StepResults]
) -> Plot:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        _, x, label = get_abscissa(study, design)
        marks: list[Any] = []
        for index, step in enumerate(steps.values()):
            made = step.on_pseudodata.problem.likelihood.columns[study.observed]
            marks.append(
                axes.errorbar(x, made.value, made.error, **_get_marker_style(index), markersize=5)
            )
        axes.set(xlabel=label, ylabel=study.quantities[study.observed].axis_label)
        figure.legend(marks, list(steps), loc="outside upper center", ncols=4)

    return Plot(name, "The pseudodata that each model makes for its own validation.", draw)


def build_violin_plot(
    name: str, caption: str, study: Study, rows: Dataset, inferences: Mapping[str, CheckedRun]
) -> Plot:
    """`rows` are those that were replicated, with the observed values where models share them."""
    _, x, label = get_abscissa(study, rows)
    quantity = study.quantities[study.observed]
    violins = len(np.unique(x)) <= MAX_VIOLINS

    def draw(figure: "Figure") -> None:
        grid = figure.subplots(len(inferences), 2, sharex=True, squeeze=False)
        for index, (model, inference) in enumerate(inferences.items()):
            likelihood, replicates = inference.problem.likelihood, inference.check.replicates
            seen = (likelihood if likelihood.row_count == rows.row_count else rows).columns[
                study.observed
            ]
            centres = (np.zeros(rows.row_count), np.median(replicates, axis=1))
            for axes, centre in zip(grid[index], centres, strict=True):
                spread = _draw_violins if violins else _draw_bars
                spread(axes, x, replicates - centre[:, None], COLOURS[index % len(COLOURS)])
                _draw_points(
                    axes, x, Measurement(seen.value - centre, seen.error if violins else None)
                )
                axes.set_title(model, fontsize=10)
            grid[index, 0].set_ylabel(quantity.axis_label)
            grid[index, 1].set_ylabel("residual" + f" ({quantity.unit})" * bool(quantity.unit))
            grid[index, 1].axhline(0, color=GREY, linewidth=0.6)
        for axes in grid[-1]:
            axes.set_xlabel(label)

    shapes = "Violins show the central 99%" if violins else "Bars span the central 95%"
    caption += f" {shapes} of the replicates. On the right, their median is subtracted."
    return Plot(name, caption, draw, (8.5, 2.6 * len(inferences) + 0.6))


def _draw_violins(axes: "Axes", x: Array, replicates: Array, colour: str) -> None:
    places = np.unique(x)
    pools = [replicates[x == place].T.ravel()[:DRAWS_PER_VIOLIN] for place in places]
    # Heavy tails would leave the body of a violin too flat to see.
    pools = [np.sort(pool)[len(pool) // 200 : len(pool) - len(pool) // 200] for pool in pools]
    span = np.ptp(places) or 1
    width = np.clip(0.9 * np.diff(places).min(initial=span), span / 40, span / 8)
    bodies: Any = axes.violinplot(pools, places, widths=width, showextrema=False, points=50)
    for body in bodies["bodies"]:
        body.set(facecolor=colour, edgecolor=colour, alpha=0.5)


def _draw_bars(axes: "Axes", x: Array, replicates: Array, colour: str) -> None:
    low, high = np.quantile(replicates, [0.025, 0.975], axis=1)
    axes.vlines(x, low, high, color=colour, alpha=0.4, linewidth=2)


def _draw_points(axes: "Axes", x: Array, seen: Measurement) -> Any:
    return axes.errorbar(
        x, seen.value, seen.error, fmt=".", color="black", markersize=5, elinewidth=0.8, zorder=3
    )


def _get_marker_style(index: int) -> dict[str, Any]:
    return {
        "marker": MARKERS[index % len(MARKERS)],
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": "none",
        "fillstyle": "none",
    }
