"""The five steps of the workflow in words, tables and figures."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bayesfactor.fitting.model_fit import FIT_P_THRESHOLD
from bayesfactor.formatting import format_with_uncertainty, join_names
from bayesfactor.model.data import Dataset
from bayesfactor.option_names import format_option
from bayesfactor.report.document import Section
from bayesfactor.report.plot import Plot
from bayesfactor.report.runs.tables import build_priors_table, format_label
from bayesfactor.report.table import Table, format_csv
from bayesfactor.report.validation.parameter_figures import (
    build_posterior_plot,
    build_prior_plot,
    build_rank_plot,
)
from bayesfactor.report.validation.predictive_figures import (
    build_prior_predictive_plot,
    build_pseudodata_plot,
    build_violin_plot,
)
from bayesfactor.study.definition import Study
from bayesfactor.validation.calibration import FAMILYWISE_ALPHA, INTERVALS
from bayesfactor.validation.predictive_checks import PRIOR_RANGE
from bayesfactor.validation.steps import (
    CheckedRun,
    Designs,
    ProblemRuns,
    StepResults,
    needs_noisy_pseudodata,
)

# In the order of the steps, which is that of Figures 1 to 7 in Heffernan's paper.
FIGURES = (
    "figure1_prior",
    "figure2_prior_predictive",
    "figure3_pseudodata",
    "figure4_validation_posterior",
    "figure5_validation_predictive",
    "figure6_posterior",
    "figure7_posterior_predictive",
)
SAVED_REPLICATES = 100

AllSteps = Mapping[str, StepResults]


def build_prior_section(steps: AllSteps) -> Section:
    fits = _collect_runs({model: step.on_data for model, step in steps.items()})
    used = (p for problem, _ in fits.values() for p in problem.parameters.values())
    table = build_priors_table({model: run for model, (_, run) in fits.items()})
    table = replace(table, caption="Step 1. The priors", name="priors")
    return Section(
        "Step 1: the prior", [table, build_prior_plot(FIGURES[0], list(dict.fromkeys(used)))]
    )


def build_prior_check_section(study: Study, designs: Designs, steps: AllSteps) -> Section:
    quantity, measured = study.quantities[study.observed], designs.data.columns[study.observed]
    checks = {model: step.prior_check for model, step in steps.items()}
    table = Table(
        f"Step 2. What the priors predict: {quantity.axis_label}",
        ["model", f"central {PRIOR_RANGE:.0%}", "rows outside it", "prior without a prediction"],
        [
            [model, f"{c.low:.3g} to {c.high:.3g}", f"{c.unexpected:.0%}", f"{c.undefined:.0%}"]
            for model, c in checks.items()
        ],
        f"The data run from {measured.value.min():.4g} to {measured.value.max():.4g}.",
        "prior_check",
    )
    plot = build_prior_predictive_plot(FIGURES[1], study, designs, steps)
    return Section("Step 2: the prior predictive check", [table, plot])


def build_validation_section(study: Study, designs: Designs, steps: AllSteps) -> Section:
    trials = {model: step.on_pseudodata for model, step in steps.items()}
    truths = {model: step.truth for model, step in steps.items()}
    noisy = any(needs_noisy_pseudodata(trial.problem.likelihood) for trial in trials.values())
    note = f"The pseudodata are {'noisy' if noisy else 'noise-free'}."
    parameters = [(m, p) for m, trial in trials.items() for p in trial.problem.parameters.values()]
    if any(parameter.truth != truths[model][parameter.name] for model, parameter in parameters):
        note += " Where the study states no truth, the fitted value is used."
    if len(designs.kept) < designs.data.row_count:
        note += f" Validation uses {len(designs.kept)} rows, picked at random."
    rows = [
        [
            model,
            format_label(trial.run, name),
            f"{truths[model][name]:.6g}",
            _format_estimate(trial, name),
        ]
        for model, trial in trials.items()
        for name in trial.run.posterior
    ]
    header = ["model", "parameter", "truth", "recovered"]
    caption = "Data replicated from the posterior, and the pseudodata (points)."
    items: list[Table | Plot] = [
        Table("Step 3. Each model on its own pseudodata", header, rows, note, "pseudodata"),
        build_pseudodata_plot(FIGURES[2], study, designs.validation, steps),
        build_posterior_plot(
            FIGURES[3], "Posteriors from pseudodata.", _collect_runs(trials), truths, "the truth"
        ),
        build_violin_plot(FIGURES[4], caption, study, designs.validation, trials),
        _build_calibration_table(steps),
        build_rank_plot({model: step.calibration for model, step in steps.items()}),
    ]
    return Section("Step 3: validation", items)


def build_inference_section(steps: AllSteps, own_data: bool) -> Section:
    """The first model's true values are marked, but only beside the study's own data."""
    inferences = {model: step.on_data for model, step in steps.items()}
    rows = [
        [model, format_label(inference.run, name), _format_estimate(inference, name)]
        for model, inference in inferences.items()
        for name in inference.run.posterior
    ]
    first = next(iter(inferences.values())).problem
    known = {
        name: parameter.truth
        for name, parameter in first.parameters.items()
        if own_data and parameter.truth is not None and name in first.study.parameters
    }
    references = dict.fromkeys(steps, known)
    caption, reference = "Posteriors from the data.", "the study's reference value"
    items: list[Table | Plot] = [
        Table(
            "Step 4. Each model on the data",
            ["model", "parameter", "mean ± sd"],
            rows,
            "",
            "inference",
        ),
        build_posterior_plot(FIGURES[5], caption, _collect_runs(inferences), references, reference),
    ]
    return Section("Step 4: inference", items)


def build_posterior_check_section(
    study: Study, designs: Designs, steps: AllSteps, residuals: Plot
) -> Section:
    inferences = {model: step.on_data for model, step in steps.items()}
    rows = []
    for model, inference in inferences.items():
        check = inference.check
        p_values = (check.size, check.trend, check.worst_row, check.probability)
        fits = "too few rows" if inference.is_untested else "yes" if check.fits else "NO"
        rows.append([model, *map(_format_p_value, p_values), fits])
    note = (
        "Each is the chance that replicated data have worse residuals than the real ones. "
        f"A model fits if the overall probability is at least {FIT_P_THRESHOLD:g}."
    )
    if any(inference.problem.likelihood.noise.scatter for inference in inferences.values()):
        note += " Inferred noise grows to cover a misfit, so a poor model can pass on few rows."
    header = ["model", "size", "trend", "worst row", "overall", "fits"]
    caption = "Data replicated from the posterior, and the real data (points)."
    if len(designs.kept) < designs.data.row_count:
        caption += f" {len(designs.kept)} rows are drawn, and all are tested."
    items: list[Table | Plot] = [
        Table("Step 5. Goodness of fit", header, rows, note, "goodness_of_fit"),
        build_violin_plot(FIGURES[6], caption, study, designs.replicated, inferences),
        replace(residuals, name="residuals"),
    ]
    return Section("Step 5: the posterior predictive check", items)


def list_step_warnings(steps: AllSteps) -> Iterator[str]:
    for model, step in steps.items():
        calibration = step.calibration
        if step.prior_check.conflicts_with_data:
            yield (
                f"The priors of {model} don't expect {step.prior_check.unexpected:.0%} of the "
                "rows. Check the data's units and the priors."
            )
        if calibration.failures:
            yield (
                f"{model} fails validation in {join_names(calibration.failures)}, so its error "
                f"bars may be wrong. Sound models do so in about {FAMILYWISE_ALPHA:.0%} of runs: "
                f"try more {format_option('simulations')}."
            )
        for message in step.on_pseudodata.run.problems:
            yield f"{model}, on pseudodata: {message}"


def describe_checks(steps: AllSteps) -> str:
    failed = [model for model, step in steps.items() if step.calibration.failures]
    counts = [step.calibration.simulations for step in steps.values()]
    count = " to ".join(map(str, sorted({min(counts), max(counts)})))
    outcome = f"failed for {join_names(failed)}" if failed else "found no fault"
    fits = [f"{model} {_describe_check(step.on_data)}" for model, step in steps.items()]
    return (
        f"Validation on {count} simulated data sets {outcome}. In the posterior predictive check, "
        f"{join_names(fits)}."
    )


def format_replicates_csv(study: Study, rows: Dataset, steps: AllSteps) -> str:
    """One line for each model, replicate and row, with the row's inputs and what was measured."""
    shown = {name: column.value for name, column in rows.columns.items() if column.value.ndim}
    given = np.column_stack([rows.lines, *shown.values()]).tolist()
    lines: Iterator[list[str | float]] = (
        [model, number, *row, value]
        for model, step in steps.items()
        for number, values in enumerate(step.on_data.check.replicates.T[:SAVED_REPLICATES], 1)
        for row, value in zip(given, values.tolist(), strict=True)
    )
    return format_csv(["model", "replicate", "line", *shown, f"{study.observed}_rep"], lines)


def _describe_check(inference: CheckedRun) -> str:
    check = inference.check
    if inference.is_untested:
        return "has too few rows to be tested"
    return f"{'passes' if check.fits else 'fails'} (p {_format_p_value(check.probability, '= ')})"


def _build_calibration_table(steps: AllSteps) -> Table:
    rows, notes = [], ["p is the chance of so large a departure if the analysis is sound."]
    for model, step in steps.items():
        calibration = step.calibration
        count, failures = calibration.simulations, calibration.failures
        for name, ranks in calibration.ranks.items():
            *coverage, uniformity = ranks.p_values
            cells = [
                f"{ranks.count_covered(interval) / count:.0%} (p {_format_p_value(p_value, '= ')})"
                for interval, p_value in zip(INTERVALS, coverage, strict=True)
            ]
            passes = "NO" if name in failures else "yes"
            rows.append(
                [model, name, str(count), *cells, f"p {_format_p_value(uniformity, '= ')}", passes]
            )
        if calibration.unconverged:
            notes.append(f"{calibration.unconverged} runs of {model} did not converge; they count.")
    notes.append("Passing allows for the number of tests.")
    intervals = [f"in {interval:.0%} interval" for interval in INTERVALS]
    return Table(
        "How often the truth is found, in data sets simulated from the prior",
        ["model", "truth of", "sets", *intervals, "uniform ranks", "passes"],
        rows,
        " ".join(notes),
        "validation",
    )


def _collect_runs(inferences: Mapping[str, CheckedRun]) -> ProblemRuns:
    return {model: (inference.problem, inference.run) for model, inference in inferences.items()}


def _format_estimate(inference: CheckedRun, name: str) -> str:
    summary = inference.run.posterior.summary[name]
    return format_with_uncertainty(summary.mean, summary.sd)


def _format_p_value(probability: float, equals: str = "") -> str:
    return "< 0.0001" if probability < 1e-4 else f"{equals}{probability:.2g}"
