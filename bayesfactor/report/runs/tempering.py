"""The tempering of a run: the integrand against β, the ladder and the swap rates."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.inference.convergence import MIN_SWAP_RATE
from bayesfactor.inference.diagnostics import estimate_sum_error
from bayesfactor.inference.result import Ladder
from bayesfactor.report.document import Section
from bayesfactor.report.plot import COLOURS, GREY, Plot
from bayesfactor.report.table import Table
from bayesfactor.runs.run import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

CURVE_POINTS = 60
# Reweighting takes a number for each pair of a rung and a draw, so long ladders are thinned.
MAX_REWEIGHTED = 5_000_000
# A ladder with a rung below this is drawn on logarithmic axes.
CROWDED_BETA = 0.02


def build_tempering_section(run: Run) -> Section:
    ladder = run.ladder
    if ladder is None:
        words = "emcee sampled only the posterior, so this run has no ladder and no evidence."
        return Section("Tempering", [words, build_log_l_plot(run)])
    if ladder.path == "prior":
        words = "The ladder runs from the prior (β = 0) to the posterior: ln Z = ∫ ⟨ln L⟩ dβ."
        extra = []
    else:
        words = (
            "The ladder runs from a fitted reference q (β = 0) to the posterior, so the integrand "
            "is not ln L but ℓ = ln L + ln prior − ln q, and ln Z = ∫ ⟨ℓ⟩ dβ."
        )
        extra = [build_log_l_plot(run)] if len(run.annealing) else []
    if forbidden := np.isneginf(ladder.ell[0]).mean():
        words += (
            f" At β = 0, {forbidden:.1%} of the draws are forbidden, or too remote to compute. The "
            "means leave them out, and ln Z also holds the logarithm of the share that remains."
        )
    return Section(
        "Tempering",
        [
            words,
            build_integrand_plot(ladder),
            build_ladder_table(ladder),
            build_swap_plot(ladder),
            *extra,
        ],
    )


def build_ladder_table(ladder: Ladder) -> Table:
    swaps = ["", *(f"{rate:.2f}" for rate in ladder.swap_rates), ""]
    rows = [
        [f"{beta:.3g}", f"{mean:.3f}" if beta and abs(mean) < 1e7 else f"{mean:.4g}", swap]
        for beta, mean, swap in zip(ladder.betas, _compute_rung_means(ladder), swaps, strict=True)
    ]
    header = ["β", _name_integrand(ladder), "swap rate with the next rung"]
    return Table("Ladder", header, rows, "The draws at β = 0 are independent, and need no swaps.")


def build_integrand_plot(ladder: Ladder) -> Plot:
    def draw(figure: "Figure") -> None:
        axes, first = figure.subplots(), ladder.betas[1]
        means = np.array(_compute_rung_means(ladder))
        betas = np.geomspace(first if first < CROWDED_BETA else first / 4, 1, CURVE_POINTS)
        _set_beta_axis(axes, first)
        _set_log_l_axis(axes, means[1:])
        stride = math.ceil(len(ladder.betas) * ladder.ell.size / MAX_REWEIGHTED)
        curve = replace(ladder, ell=ladder.ell[:, ::stride]).mean_ell(betas)
        axes.plot(betas, curve, color=COLOURS[0], label="all rungs, reweighted")
        errors = estimate_sum_error(ladder.ell[1:].mean(axis=-1, dtype=float).swapaxes(1, 2))
        errors /= ladder.ell[0, ..., 0].size
        axes.errorbar(
            ladder.betas[1:], means[1:], errors, fmt="o", color=COLOURS[1], label="each rung alone"
        )
        axes.axhline(ladder.estimates.log_z, color=GREY, linestyle=":", label="ln Z")
        axes.set_ylabel(_name_integrand(ladder))
        figure.legend(loc="outside upper center", ncols=3)

    caption = (
        f"{_name_integrand(ladder)} against β. The points should lie on the curve, within their "
        "errors. Its steep fall towards β = 0 counts in ln Z, but is not drawn."
    )
    return Plot("integrand", caption, draw, (7.0, 3.6))


def build_swap_plot(ladder: Ladder) -> Plot:
    def draw(figure: "Figure") -> None:
        axes, betas = figure.subplots(), ladder.betas[1:]
        axes.stairs(ladder.swap_rates, betas, baseline=None, color=COLOURS[0], linewidth=2)
        axes.vlines(betas, 0, 1, color=GREY, linewidth=0.5)
        axes.axhline(MIN_SWAP_RATE, color=COLOURS[1], linestyle="--")
        _set_beta_axis(axes, betas[0])
        axes.set(ylabel="swap rate", ylim=(0, 1.02))

    caption = (
        "The rungs (vertical lines), and how often neighbours swap walkers. Below the dashed line "
        "a run counts as not converged."
    )
    return Plot("swaps", caption, draw, (7.0, 2.4))


def build_log_l_plot(run: Run) -> Plot:
    def draw(figure: "Figure") -> None:
        axes, first = figure.subplots(), run.annealing[1, 0]
        # A logarithmic axis has no place for β = 0.
        betas, means = run.annealing[int(first < CROWDED_BETA) :].T
        _set_beta_axis(axes, first)
        _set_log_l_axis(axes, means)
        axes.plot(betas, means, "o-", color=COLOURS[0], label="stages of the exploration")
        axes.plot(1, run.posterior.log_l.mean(), "x", color=COLOURS[1], label="posterior draws")
        axes.set_ylabel("⟨ln L⟩")
        figure.legend(loc="outside upper center", ncols=2)

    caption = (
        "⟨ln L⟩ under prior × L^β, on the way from the prior to the posterior. A jump marks a "
        "phase transition. If the cross lies off the last point, the mode search found new mass."
    )
    return Plot("log_l", caption, draw, (7.0, 3.0))


def _set_log_l_axis(axes: "Axes", means: Array) -> None:
    # Near the prior, ln L can be many powers of ten below its posterior value.
    if np.ptp(means) > 10 * (scale := max(10, abs(means[-1]))):
        axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(scale)))


def _set_beta_axis(axes: "Axes", first: float) -> None:
    if first < CROWDED_BETA:
        axes.set_xscale("log")
    else:
        axes.set_xlim(0, 1.02)
    axes.set_xlabel("inverse temperature β")


def _name_integrand(ladder: Ladder) -> str:
    return "⟨ln L⟩" if ladder.path == "prior" else "⟨ℓ⟩"


def _compute_rung_means(ladder: Ladder) -> list[float]:
    """Over the draws that the likelihood allows."""
    allowed = (ell[ell > -np.inf] for ell in ladder.ell)
    return [ell.mean(dtype=float) + ladder.ell_offset if ell.size else -np.inf for ell in allowed]
