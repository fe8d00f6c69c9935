"""Figures of a run's posterior draws: the traces and the corner plot."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.formatting import format_with_uncertainty
from bayesfactor.report.plot import COLOURS, GREY, Plot, get_line_style
from bayesfactor.report.runs.tables import format_label
from bayesfactor.runs.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# More panels than these can't be read on a page.
MAX_TRACES = 8
MAX_CORNER = 6
TRACED_CHAINS = 4
BINS = 40
CONTOUR_MASSES = (0.95, 0.68)
SCATTERED_DRAWS = 2000


def build_trace_plot(run: Run, parameters: Sequence[str] | None = None) -> Plot:
    """Of `parameters`, or else of all, or of those that mix worst when there are many."""
    posterior = run.posterior
    names, choice = _select_parameters(
        run, parameters, MAX_TRACES, -posterior.mixing.ess_bulk, "with the fewest effective draws"
    )
    ensembles, steps, walkers = posterior.log_l.shape

    def draw(figure: "Figure") -> None:
        grid = figure.subplots(len(names), 2, sharey="row", squeeze=False, width_ratios=(5, 1))
        for name, (trace, side) in zip(names, grid, strict=True):
            chains = posterior.aligned_chains[posterior.names.index(name)]
            edges = _compute_bin_edges(chains)
            for index, group in enumerate(np.array_split(chains, min(TRACED_CHAINS, ensembles))):
                style = get_line_style(index)
                trace.plot(np.arange(1, steps + 1), group[0, :, 0], linewidth=0.8, **style)
                fractions = np.histogram(group, edges)[0] / group.size
                side.stairs(fractions, edges, orientation="horizontal", **style)
            trace.set_ylabel(_format_label(run, name))
            trace.margins(x=0.01)
            trace.tick_params(labelbottom=name == names[-1])
            side.set_xticks([])
        grid[-1, 0].set_xlabel("stored step")
        grid[-1, 1].set_xlabel("density")
        figure.align_ylabels()

    shown = (
        f"Left: one walker from each of {min(TRACED_CHAINS, ensembles)} independent ensembles. "
        "Right: all draws of each ensemble."
        if walkers > 1
        else f"Left: {min(TRACED_CHAINS, ensembles)} of the {ensembles} chains. "
        "Right: all draws, in as many groups of chains."
    )
    caption = f"Traces. {shown} In a good run the colours overlap and none drifts.{choice}"
    return Plot("traces", caption, draw, (7.0, 1.0 + 1.35 * len(names)))


def build_corner_plot(run: Run, parameters: Sequence[str] | None = None) -> Plot:
    """Of `parameters`, or else of all, or of the most correlated when there are many."""
    posterior = run.posterior
    aligned = posterior.aligned_chains.reshape(len(posterior), -1)
    draws = dict(zip(posterior.names, aligned, strict=True))
    with np.errstate(all="ignore"):
        correlations = np.atleast_2d(np.corrcoef(aligned)) - np.eye(len(posterior))
    strongest = np.nan_to_num(np.abs(correlations)).max(axis=0)
    names, choice = _select_parameters(
        run, parameters, MAX_CORNER, strongest, "most correlated with another"
    )

    def draw(figure: "Figure") -> None:
        grid = figure.add_gridspec(len(names), len(names))
        edges = {name: _compute_bin_edges(draws[name]) for name in names}
        for row, column in np.transpose(np.tril_indices(len(names))).tolist():
            axes, x, y = figure.add_subplot(grid[row, column]), names[column], names[row]
            if row == column:
                _draw_marginal(axes, draws[x], edges[x])
            else:
                _draw_pair(axes, draws[x], draws[y], edges[x], edges[y])
                axes.set_ylim(edges[y][0], edges[y][-1])
            axes.set_xlim(edges[x][0], edges[x][-1])
            axes.locator_params("x" if row == column else "both", nbins=4)
            axes.tick_params(labelsize=8, labelleft=column == 0, labelbottom=row == len(names) - 1)
            axes.tick_params("x", labelrotation=45 if len(names) > 1 else 0)
            if row == len(names) - 1:
                axes.set_xlabel(_format_label(run, x))
            if column == 0:
                axes.set_ylabel(_format_label(run, y) if row else "density")
        figure.align_labels()

    caption = "The posterior of each parameter, with its 16, 50 and 84% points and its mean ± sd."
    if len(names) > 1:
        caption += " Contours hold about 68 and 95% of the draws of each pair."
    side = max(5.0, 1.0 + 1.45 * len(names))
    return Plot("corner", caption + choice, draw, (side, side if len(names) > 1 else 3.4))


def _select_parameters(
    run: Run, asked: Sequence[str] | None, limit: int, scores: Array, reason: str
) -> tuple[Sequence[str], str]:
    """The parameters to draw, and a sentence on why, if some were left out."""
    names = run.posterior.names
    if asked or len(names) <= limit:
        return asked or names, ""
    kept = np.sort(np.argsort(-scores, kind="stable")[:limit])
    return [names[i] for i in kept], f" Of {len(names)} parameters, these are the {limit} {reason}."


def _format_label(run: Run, name: str) -> str:
    return textwrap.fill(format_label(run, name), 18, max_lines=2, placeholder="…")


def _compute_bin_edges(draws: Array) -> Array:
    """Bins for all but the farthest draws, which in a heavy tail would squeeze the rest."""
    low, q1, q3, high = np.quantile(draws, [0.001, 0.025, 0.975, 0.999])
    low, high = max(low, q1 - (q3 - q1)), min(high, q3 + (q3 - q1))
    margin = max(0.03 * (high - low), 1e-12 * abs(high)) or 1.0
    return np.linspace(low - margin, high + margin, BINS + 1)


def _draw_marginal(axes: "Axes", draws: Array, edges: Array) -> None:
    axes.stairs(np.histogram(draws, edges)[0], edges, fill=True, color=COLOURS[0], alpha=0.6)
    for point in np.quantile(draws, [0.16, 0.5, 0.84]):
        axes.axvline(point, color="black", linestyle="--", linewidth=0.7)
    axes.set_title(
        format_with_uncertainty(float(draws.mean()), float(draws.std(ddof=1))), fontsize=9
    )
    axes.set_yticks([])


def _draw_pair(axes: "Axes", x: Array, y: Array, x_edges: Array, y_edges: Array) -> None:
    from scipy.ndimage import gaussian_filter

    some = np.linspace(0, len(x) - 1, min(len(x), SCATTERED_DRAWS)).astype(int)
    axes.plot(x[some], y[some], ".", color=GREY, markersize=1.5, alpha=0.3, rasterized=True)
    density = gaussian_filter(np.histogram2d(y, x, [y_edges, x_edges])[0], 0.8, mode="constant")
    heights = np.sort(density, axis=None)[::-1]
    held = np.searchsorted(heights.cumsum(), np.multiply(CONTOUR_MASSES, heights.sum()))
    centres = [(edges[1:] + edges[:-1]) / 2 for edges in (x_edges, y_edges)]
    levels = np.unique(heights[held])
    axes.contour(*centres, density, levels, colors=COLOURS[0], linewidths=1.2, zorder=3)
