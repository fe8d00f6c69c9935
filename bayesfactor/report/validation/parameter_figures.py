"""The workflow's figures of parameters: priors, posteriors, and the ranks of true values."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import stats

from bayesfactor.arrays import Array
from bayesfactor.formatting import format_with_uncertainty
from bayesfactor.report.plot import COLOURS, GREY, Plot
from bayesfactor.study.definition import Parameter
from bayesfactor.validation.calibration import Calibration
from bayesfactor.validation.steps import ProblemRuns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MARKS = (0.16, 0.5, 0.84)
PANELS_PER_ROW = 5
# Positive values that span more than this ratio get a logarithmic axis.
LOG_SCALE_RATIO = 300


def build_prior_plot(name: str, parameters: Sequence[Parameter]) -> Plot:
    def draw(figure: "Figure") -> None:
        for axes, parameter in zip(
            _create_panels(figure, [len(parameters)])[0], parameters, strict=True
        ):
            prior = parameter.prior.distribution
            low, high = prior.ppf([0.0005, 0.9975])
            wide = parameter.prior.family.startswith("log-") and high > LOG_SCALE_RATIO * low
            x = (np.geomspace if wide else np.linspace)(low, high, 400)
            density = prior.pdf(x) * (x if wide else 1)
            axes.plot(x, density, color=COLOURS[0])
            inner = np.abs(prior.cdf(x) - 0.5) < 0.49
            axes.fill_between(x, density, where=inner, color=COLOURS[0], alpha=0.2, linewidth=0)
            axes.set(
                xlabel=_format_label(parameter), ylabel=_format_density_label(wide), ylim=(0, None)
            )
            _set_scale(axes, wide)

    caption = "The priors. Shading leaves out the lowest and the highest 1%."
    return Plot(name, caption, draw, _compute_figure_size([len(parameters)]))


def build_posterior_plot(
    name: str,
    caption: str,
    fits: ProblemRuns,
    truths: Mapping[str, Mapping[str, float]],
    truth_name: str,
) -> Plot:
    """`truths` holds, by model, the values to mark."""
    counts = [len(problem.parameters) for problem, _ in fits.values()]

    def draw(figure: "Figure") -> None:
        groups = zip(_create_panels(figure, counts), fits.items(), strict=True)
        for index, (row, (model, (problem, run))) in enumerate(groups):
            for axes, parameter in zip(row, problem.parameters.values(), strict=True):
                draws, truth = run.posterior[parameter.name], truths[model].get(parameter.name)
                _draw_histogram(axes, draws, truth, COLOURS[index % len(COLOURS)])
                axes.set_title(f"{model}\n{_format_interval(draws)}", fontsize=9)
                axes.set_xlabel(_format_label(parameter))

    caption += " Dashed lines and titles give the 16th, 50th and 84th percentiles."
    caption += f" The solid black line is {truth_name}." if any(truths.values()) else ""
    return Plot(name, caption, draw, _compute_figure_size(counts))


def build_rank_plot(calibrations: Mapping[str, Calibration]) -> Plot:
    counts = [len(calibration.ranks) for calibration in calibrations.values()]

    def draw(figure: "Figure") -> None:
        groups = zip(_create_panels(figure, counts), calibrations.items(), strict=True)
        for index, (row, (model, calibration)) in enumerate(groups):
            for axes, (name, ranks) in zip(row, calibration.ranks.items(), strict=True):
                heights, colour = ranks.histogram, COLOURS[index % len(COLOURS)]
                band = stats.binom.interval(0.95, calibration.simulations, 1 / len(heights))
                axes.axhspan(*band, color=GREY, alpha=0.2, linewidth=0)
                axes.stairs(heights, np.linspace(0, 1, len(heights) + 1), color=colour, lw=1.8)
                axes.set_title(f"{model}: {name}", fontsize=9)
                axes.set(xlabel="rank of the truth", xticks=(0, 0.5, 1), ylim=(0, None))
                axes.locator_params("y", integer=True, nbins=4)
            row[0].set_ylabel("data sets")

    caption = (
        "Where the truth falls in the posterior, over simulated data sets. If the analysis is "
        "sound, about 95% of the bars end in the grey band. A U means that errors are too small, "
        "a hump that they are too large, and a slope that estimates are biased."
    )
    return Plot("ranks", caption, draw, _compute_figure_size(counts, 2.0))


def _draw_histogram(axes: "Axes", draws: Array, truth: float | None, colour: str) -> None:
    low, high = np.quantile(draws, [0.001, 0.999])
    wide = low > 0 and high > LOG_SCALE_RATIO * low
    edges = (np.geomspace if wide else np.linspace)(low, high, 36)
    fractions = np.histogram(draws, edges)[0] / len(draws)
    density = fractions / np.diff(np.log(edges) if wide else edges)
    axes.stairs(density, edges, fill=True, color=colour, alpha=0.55)
    for mark in np.quantile(draws, MARKS):
        axes.axvline(mark, color="black", linestyle="--", linewidth=0.7)
    if truth is not None:
        axes.axvline(truth, color="black", linewidth=1.8)
    axes.set_ylabel(_format_density_label(wide))
    _set_scale(axes, wide)


def _format_interval(draws: Array) -> str:
    low, middle, high = np.quantile(draws, MARKS)
    smaller = min(high - middle, middle - low)
    if "e" in (text := format_with_uncertainty(middle, smaller)):
        digits = int(np.clip(np.log10(abs(middle) / (smaller or 1) + 1), 0, 12)) + 2
        return f"{middle:.{digits}g} +{high - middle:.2g} −{middle - low:.2g}"
    layout_rows = len(text.rpartition(" ")[2].partition(".")[2])
    return (
        f"{middle:.{layout_rows}f} +{high - middle:.{layout_rows}f} −{middle - low:.{layout_rows}f}"
    )


def _format_label(parameter: Parameter) -> str:
    label = parameter.label or parameter.name
    return f"{label} ({parameter.unit})" if parameter.unit else label


def _format_density_label(logarithmic: bool) -> str:
    return "density of its log" if logarithmic else "density"


def _set_scale(axes: "Axes", logarithmic: bool) -> None:
    if logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        axes.locator_params("x", numticks=3)
    else:
        gridspec: Any = axes.get_gridspec()
        axes.locator_params("x", nbins=8 if gridspec.ncols == 1 else 4)


def _arrange_panels(counts: Sequence[int]) -> list[list[tuple[int, int]]]:
    """A row and a column for each panel of each group. Groups of one share their rows."""
    if max(counts) == 1:
        return [[divmod(index, 2)] for index in range(len(counts))]
    layout_rows, first = [], 0
    for count in counts:
        layout_rows.append([divmod(first + index, PANELS_PER_ROW) for index in range(count)])
        first += count + -count % PANELS_PER_ROW
    return layout_rows


def _get_grid_shape(counts: Sequence[int]) -> Array:
    return np.max([position for group in _arrange_panels(counts) for position in group], axis=0) + 1


def _compute_figure_size(counts: Sequence[int], height: float = 2.5) -> tuple[float, float]:
    rows, columns = _get_grid_shape(counts).tolist()
    return max(7.0, 2.5 * columns), height * rows + 0.7


def _create_panels(figure: "Figure", counts: Sequence[int]) -> list[list[Any]]:
    grid = figure.add_gridspec(*_get_grid_shape(counts))
    return [
        [figure.add_subplot(grid[position]) for position in group]
        for group in _arrange_panels(counts)
    ]
