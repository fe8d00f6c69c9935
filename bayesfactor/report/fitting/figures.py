"""The data with fitted curves, and each model's residuals."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.fitting.trend import choose_axis
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.model.simulation import compute_residuals, compute_scaled_residuals
from bayesfactor.report.plot import COLOURS, GREY, Plot, get_line_style
from bayesfactor.runs.run import Run
from bayesfactor.study.definition import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_DRAWN_ROWS = 2000
MAX_LINEAR_RESIDUAL = 15
LEGEND_COLUMN_COUNT = 4
# They leave room for one line of legend, and for labels up to MAX_SHORT_LABEL_LENGTH.
FIXED_MARGINS = {"left": 0.15, "right": 0.96, "bottom": 0.09, "top": 0.92, "hspace": 0.06}
MAX_SHORT_LABEL_LENGTH = 36
GRID_POINT_COUNT = 300
BAND_PROBABILITY = 0.95
# The most draws put the band's edges within about 4% of their distance from the curve. Large data
# sets get fewer, so that rows × draws stays near MAX_PREDICTION_COUNT.
MIN_DRAW_COUNT, MAX_DRAW_COUNT, MAX_PREDICTION_COUNT = 40, 1000, 500_000
MARKERS = "os^vD<>PX*"


def get_abscissa(
    study: Study, data: Dataset, reference: Dataset | None = None
) -> tuple[str | None, Array, str]:
    """Return the input along which the data vary, its values and its label; else the line.

    The axis is chosen on `reference`, if `data` holds other rows of the same experiment.
    """
    if (name := choose_axis(study, reference or data)) is None:
        return None, data.lines, "line"
    return name, data.columns[name].value, study.quantities[name].axis_label


def build_fit_plot(
    data: Dataset,
    fits: Mapping[str, tuple[InferenceProblem, Run]],
    outlier_rows: Collection[int] = (),
) -> Plot:
    """`outlier_rows` index the rows of `data` that are ringed."""
    study = next(iter(fits.values()))[0].study
    observed, quantity = data.columns[study.observed], study.quantities[study.observed]
    name, x, label = get_abscissa(study, data)
    stride = -(-data.row_count // MAX_DRAWN_ROWS)
    shown, ringed = slice(None, None, stride), list(outlier_rows)

    def draw(figure: "Figure") -> None:
        top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        error = None if observed.error is None else np.broadcast_to(observed.error, x.shape)[shown]
        top.errorbar(
            x[shown], observed.value[shown], error, fmt=".", color="black", zorder=3, elinewidth=0.8
        )
        top.plot(
            x[ringed],
            observed.value[ringed],
            "o",
            color=COLOURS[1],
            fillstyle="none",
            markersize=10,
        )
        lines, errors, max_residual = [], None, 0.0
        for index, (problem, run) in enumerate(fits.values()):
            best, style = run.posterior.best_point[None], get_line_style(index)
            residuals, scales, _ = compute_residuals(problem.likelihood, best)
            lines += top.plot(*_compute_smooth_curves(problem, best, name, x), **style)
            if index == 0:
                grid, limits = compute_credible_band(problem, run, name, x)
                top.fill_between(grid, *limits, color=style["color"], alpha=0.25, linewidth=0)
            # A poor model infers a large noise, by which its residuals would look small.
            errors = scales if errors is None else errors
            max_residual = max(max_residual, np.nanmax(np.abs(residuals / errors)))
            marker = MARKERS[index % len(MARKERS)]
            bottom.plot(
                x[shown],
                (residuals / errors)[shown, 0],
                marker,
                color=style["color"],
                markersize=3.5,
            )
        if max_residual > MAX_LINEAR_RESIDUAL:
            bottom.set_yscale("symlog", linthresh=1, linscale=0.5)
            bottom.yaxis.set_major_formatter("{x:g}")
            bottom.minorticks_off()
        bottom.axhspan(-2, 2, color=GREY, alpha=0.12, linewidth=0)
        bottom.axhline(0, color=GREY, linewidth=0.6)
        top.set_ylabel(quantity.axis_label)
        bottom.set(xlabel=label, ylabel="residual / error")
        figure.legend(
            lines, list(fits), loc="outside upper center", ncols=min(len(fits), LEGEND_COLUMN_COUNT)
        )

    caption = (
        f"The data with each best fit. The blue band holds the {next(iter(fits))} model's curve "
        f"with {BAND_PROBABILITY:.0%} probability, and may be thinner than the line. Below are the "
        "residuals, where the grey band is two errors each way."
    )
    caption += f" The errors are those of {next(iter(fits))}." if len(fits) > 1 else ""
    caption += " Outliers are ringed." if ringed else ""
    caption += f" One row in {stride} is drawn." if stride > 1 else ""
    has_short_texts = max(len(label), len(quantity.axis_label)) <= MAX_SHORT_LABEL_LENGTH
    has_short_texts &= len(fits) <= LEGEND_COLUMN_COUNT
    has_short_texts &= len("".join(fits)) <= MAX_SHORT_LABEL_LENGTH
    return Plot("fit", caption, draw, (7.0, 5.4), FIXED_MARGINS if has_short_texts else None)


def select_draws(run: Run, row_count: int) -> Array:
    """Return posterior draws for a summary of each of `row_count` rows, the same on every call."""
    points = run.posterior.points
    draw_count = int(np.clip(MAX_PREDICTION_COUNT // row_count, MIN_DRAW_COUNT, MAX_DRAW_COUNT))
    return points[np.random.default_rng(0).integers(len(points), size=draw_count)]


def compute_credible_band(
    problem: InferenceProblem, run: Run, name: str | None, x: Array
) -> tuple[Array, Array]:
    """Return a grid along `x`, and the (2, grid) limits of the curve at `BAND_PROBABILITY`."""
    draws = select_draws(run, len(x))
    grid, curves = _compute_smooth_curves(problem, draws, name, x, np.random.default_rng(0))
    tail = (1 - BAND_PROBABILITY) / 2
    return grid, np.quantile(curves, [tail, 1 - tail], axis=1)


def _compute_smooth_curves(
    problem: InferenceProblem,
    points: Array,
    name: str | None,
    x: Array,
    rng: np.random.Generator | None = None,
) -> tuple[Array, Array]:
    """Return a grid, and each point's curve as a column: between the rows too, if only `x` varies.

    The shared errors are drawn with `rng`, and otherwise take their most likely values.
    """
    likelihood, order = problem.likelihood, np.argsort(x)
    if likelihood.has_closed_form:
        scaled, scales, _ = compute_scaled_residuals(likelihood, points, rng)
        curves = likelihood.get_response()[:, None] - scaled * scales
    else:
        # Its residuals are normal scores, and not distances from the curve.
        likelihood = replace(likelihood, integrated={})
        with np.errstate(all="ignore"):
            curves = np.broadcast_to(likelihood.predict(points).mean, (len(x), len(points)))
    shown = order[:: -(-len(x) // MAX_DRAWN_ROWS)]
    grid, curves = x[shown], curves[shown]
    inputs = {key: Measurement(likelihood.columns[key].value) for key in likelihood.curve.inputs}
    if name and not any(column.value.ndim for key, column in inputs.items() if key != name):

        def predict_means(values: Array) -> Array:
            columns = inputs | {name: Measurement(values), likelihood.observed: Measurement(values)}
            with np.errstate(all="ignore"):
                return likelihood.replace_columns(columns).predict(points).mean

        # What the shared errors add to the bare formula.
        offsets, rows = np.nan_to_num(curves - predict_means(grid)), grid
        grid = np.linspace(x.min(), x.max(), max(GRID_POINT_COUNT, len(rows)))
        interpolated = np.transpose([np.interp(grid, rows, column) for column in offsets.T])
        curves = predict_means(grid) + interpolated
    return grid, np.exp(curves) if likelihood.noise.logarithmic else curves
