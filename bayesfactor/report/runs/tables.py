"""Tables that describe runs: the posterior, the priors and the diagnostics."""

import math
import re
from collections.abc import Mapping

from bayesfactor.formatting import format_numerical_estimate, format_unit
from bayesfactor.report.table import Table
from bayesfactor.runs.run import Run

_DIAGNOSTICS = {
    "r_hat": ("largest R-hat", ".3f"),
    "r_hat_log_z": ("R-hat of ln Z", ".3f"),
    "ess_bulk": ("smallest bulk ESS", ".0f"),
    "ess_tail": ("smallest tail ESS", ".0f"),
    "autocorrelation_time": ("autocorrelation time (steps)", ".1f"),
    "swap_rate": ("lowest swap rate", ".2f"),
    "pareto_shape": ("Pareto shape of the weights", ".2f"),
    "log_z_stepping_stone": ("ln Z by stepping stones", ".4f"),
    "log_z_trapezoid": ("ln Z by the plain trapezoid (biased)", ".4g"),
}


def build_summary_table(
    run: Run, seconds: float | None = None, caption: str = "Posterior"
) -> Table:
    """In the manner of Stan's summary. `seconds` of sampling adds the ESS per second."""
    header = ["parameter", "mean", "MCSE", "sd", "MAD", "5%", "50%", "95%", "ESS bulk", "ESS tail"]
    header += ["ESS/s", "R-hat"] if seconds else ["R-hat"]
    rows = []
    for name, row in run.posterior.summary.items():
        values = [
            format_to_spread(value, row.sd)
            for value in (row.mean, row.sd, row.mad, row.q5, row.q50, row.q95)
        ]
        sizes = [row.ess_bulk, row.ess_tail, *([row.ess_bulk / seconds] if seconds else [])]
        cells = [values[0], f"{row.mcse:.2g}", *values[1:], *(f"{size:.0f}" for size in sizes)]
        rows.append([format_label(run, name), *cells, f"{row.r_hat:.3f}"])
    return Table(caption, header, rows)


def build_priors_table(runs: Mapping[str, Run]) -> Table:
    users: dict[tuple[str, str], list[str]] = {}
    for model, run in runs.items():
        for name, prior in run.origin.priors.items():
            users.setdefault((format_label(run, name), _round_limits(prior)), []).append(model)
    rows = [[name, prior, ", ".join(models)] for (name, prior), models in users.items()]
    return Table("Priors", ["parameter", "prior", "used by"], rows)


def _round_limits(prior: str) -> str:
    """Limits that span decades, such as those derived for the scatter, need only three digits."""
    match = re.fullmatch(r"log-uniform\(low ([\d.e+-]+), high ([\d.e+-]+)\)", prior)
    if match is None or float(match[2]) < 10 * float(match[1]):
        return prior
    low, high = (float(f"{float(limit):.3g}") for limit in match.groups())
    return f"log-uniform(low {low:g}, high {high:g})"


def build_diagnostics_table(runs: Mapping[str, Run], in_terminal: bool = False) -> Table:
    columns = []
    for run in runs.values():
        column = {"converged": "yes" if run.converged else "NO"}
        if run.ladder:
            column["ln Z"] = format_numerical_estimate(run.log_z, run.log_z_err)
        figures = run.diagnostics
        column |= {
            label: f"{figures[key]:{form}}"
            for key, (label, form) in _DIAGNOSTICS.items()
            if key in figures
        }
        columns.append(column | {"likelihood evaluations": f"{run.n_evals:,}"})
    labels = dict.fromkeys(label for column in columns for label in column)
    rows = [[label, *(column.get(label, "") for column in columns)] for label in labels]
    return Table("Diagnostics", ["", *runs], rows, in_terminal=in_terminal)


def format_label(run: Run, name: str) -> str:
    unit = run.origin.units.get(name)
    return f"{name} ({format_unit(unit)})" if unit else name


def format_to_spread(value: float, spread: float) -> str:
    """To the third significant figure of `spread`."""
    if not (0 < spread < math.inf and value):
        return f"{value:g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(spread)) + 3
    return f"{value:#.{min(max(digits, 1), 15)}g}".rstrip(".")
