"""Our values of g beside those of Heffernan's pendulum paper, and why they differ."""

from collections.abc import Mapping

from bayesfactor.fitting.noise_selection import FitResults
from bayesfactor.formatting import format_with_uncertainty
from bayesfactor.model.data import Dataset
from bayesfactor.paper.analysis import ALL_SIX, FIRST_FIVE, PAPER_G, SHARED_LENGTH
from bayesfactor.report.document import Section
from bayesfactor.report.fitting.figures import build_fit_plot
from bayesfactor.report.table import Table
from bayesfactor.report.validation.parameter_figures import build_posterior_plot
from bayesfactor.report.validation.workflow import Supplement
from bayesfactor.validation.steps import Designs, ProblemRuns

INTRODUCTION = (
    "Steps 1 to 5 redraw the paper's Figures 1 to 7 on its own assumptions: the stated errors, "
    "with the length's error added to each row on its own. The model comparison at the end treats "
    "the same data as it would yours: one length for all rows, and the noise that the data ask for."
)
_READINGS = {
    FIRST_FIVE: ["first five", "per row"],
    ALL_SIX: ["all six", "per row"],
    SHARED_LENGTH: ["all six", "shared"],
}


def build_paper_supplement(
    results: FitResults, designs: Designs, fits: Mapping[str, ProblemRuns]
) -> Supplement:
    """Build the paper's part of the workflow report from `fits` to each reading of its table."""
    return Supplement(
        INTRODUCTION,
        "The five steps took the paper's assumptions, with no extra scatter.",
        build_fit_plot(designs.data, fits[ALL_SIX]),
        _build_g_section(results.data, fits),
        [
            f"{model}, {reading}: {message}"
            for reading, pairs in fits.items()
            for model, (_, run) in pairs.items()
            for message in run.problems
        ],
    )


def _build_g_section(table: Dataset, fits: Mapping[str, ProblemRuns]) -> Section:
    header = ["", "rows", "length's error"]
    header += [cell for model in PAPER_G for cell in (f"{model}: g", "ln Z")]
    rows = [["paper", "", "", *(cell for g in PAPER_G.values() for cell in (g, ""))]]
    for reading, pairs in fits.items():
        cells = ["ours", *_READINGS[reading]]
        for _, run in pairs.values():
            g = run.posterior.summary["g"]
            cells += [format_with_uncertainty(g.mean, g.sd), f"{run.log_z:.2f}"]
        rows.append(cells)
    standard = fits[ALL_SIX]["exact"][0].parameters["g"].truth
    assert standard is not None
    plot = build_posterior_plot(
        "figure6_first_five_rows",
        "Posteriors from the first five rows alone, which have the paper's central values.",
        fits[FIRST_FIVE],
        {model: {"g": standard} for model in PAPER_G},
        "standard gravity",
    )
    values = Table(
        "g (m/s²) beside the paper's, with the stated errors", header, rows, "", "paper_g"
    )
    return Section("The paper's g and ours", [values, *_explain_differences(table, fits), plot])


def _explain_differences(table: Dataset, fits: Mapping[str, ProblemRuns]) -> list[str]:
    problem, run = fits[ALL_SIX]["exact"]
    best = run.posterior.best_point
    # The period goes as g^(-1/2).
    implied = best[0] * (problem.likelihood.predict(best).mean / table.columns["period"].value) ** 2
    length = table.columns["length"]
    assert length.error is not None
    from_length = best[0] * length.error / length.value
    return [
        "The paper's central values are those of the first five rows. That it left out the sixth "
        "is our inference; it does not say so. By the exact model, the row at "
        f"{table.columns['angle'].value[-1]:g}° alone implies g = {implied[-1]:.3f} m/s², and the "
        f"others {implied[:-1].min():.3f} to {implied[:-1].max():.3f}, so including it raises g.",
        f"The length's error alone is worth ± {from_length:.4f} m/s². Added to each row on its "
        "own, it averages down as if the string had been measured anew for each row, and even then "
        "not as far as the paper's ± 0.001. The string was measured once, so the error is shared "
        "and stays whole.",
        "A shared error can't hide differences between rows either. Both models then miss by far "
        "more than the stated ± 0.0001 s, which is why ln Z falls, and why the comparison below "
        "infers extra scatter and gives g a wider error.",
    ]
