"""The report of `inspect`."""

from bayesfactor.formatting import format_numerical_estimate
from bayesfactor.report.document import Report, Section
from bayesfactor.report.runs.figures import build_corner_plot, build_trace_plot
from bayesfactor.report.runs.modes import build_mode_sections
from bayesfactor.report.runs.tables import (
    build_diagnostics_table,
    build_priors_table,
    build_summary_table,
)
from bayesfactor.report.runs.tempering import build_tempering_section
from bayesfactor.report.table import Table
from bayesfactor.runs.run import Run

MAX_IN_CONCLUSION = 4


def build_run_report(run: Run, plotted: list[str] | None, command: str) -> Report:
    runs = {run.origin.model or "this run": run}
    return Report(
        title=f"Chains of {run.origin.model}" if run.origin.model else "Chains",
        conclusion=_format_conclusion(run),
        sections=[
            Section(
                "Posterior",
                [
                    build_summary_table(run),
                    build_corner_plot(run, plotted),
                    build_trace_plot(run, plotted),
                ],
            ),
            *build_mode_sections(run),
            build_tempering_section(run),
            Section("Diagnostics", [build_diagnostics_table(runs, in_terminal=True)]),
            Section("Priors and settings", [build_priors_table(runs), _build_settings_table(run)]),
        ],
        command=command,
        warnings=run.problems,
    )


def _format_conclusion(run: Run) -> list[str]:
    if not run.converged:
        return ["This run has not converged, so don't rely on its numbers."]
    document = (
        [f"ln Z = {format_numerical_estimate(run.log_z, run.log_z_err)}"] if run.ladder else []
    )
    if len(run.posterior) <= MAX_IN_CONCLUSION:
        document += [run.estimate(name) for name in run.posterior]
    return [
        f"This run converged, with {', '.join(document)}." if document else "This run converged."
    ]


def _build_settings_table(run: Run) -> Table:
    origin, (ensembles, steps, walkers) = run.origin, run.posterior.log_l.shape
    settings = {
        "sampler": f"ptemcee, from the {run.ladder.path}" if run.ladder else "emcee",
        "stored draws": f"{ensembles} ensembles × {walkers} walkers × {steps} steps"
        if walkers > 1
        else f"{ensembles} chains × {steps} steps",
        "error asked of ln Z": f"{origin.tol:g}" if origin.tol else "",
        "seed": str(origin.seed),
        "data": ", ".join(origin.data),
        "made by": f"bayesfactor {origin.version}",
        "fingerprint": origin.fingerprint[:16],
    }
    return Table("Settings", ["setting", "value"], [row for row in settings.items() if row[1]])
