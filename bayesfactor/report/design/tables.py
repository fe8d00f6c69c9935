"""Tables and files that the reports of sweeps share."""

import math
from collections.abc import Sequence

from bayesfactor.design.grid import SweepConfig
from bayesfactor.design.noise_free import EvidenceCurve
from bayesfactor.design.series import DesignSeries
from bayesfactor.design.thresholds import Threshold
from bayesfactor.fitting.problem import PLACEHOLDER
from bayesfactor.formatting import format_unit
from bayesfactor.model.data import Quantity
from bayesfactor.report.table import Table, format_csv
from bayesfactor.runs.ranking import INCONCLUSIVE, JEFFREYS_THRESHOLDS

NOT_REACHED = "not reached"


def describe_instrument(curve: DesignSeries) -> str:
    return f"With the {curve.config.settings.instrument} “{curve.instrument}”"


def format_threshold(threshold: Threshold | None, config: SweepConfig) -> str:
    if threshold is None:
        return NOT_REACHED
    if threshold.at_start:
        return f"≤ {threshold.value:g}"
    decimals = max(0, 2 - math.floor(math.log10(config.settings.step)))
    # Rounded up, so that no error reads as zero.
    minus, plus = (
        f"{math.ceil(error * 10**decimals) / 10**decimals:.{decimals}f}"
        if error < math.inf
        else "?"
        for error in (threshold.minus, threshold.plus)
    )
    errors = f"± {plus}" if plus == minus else f"+{plus} −{minus}"
    return f"{threshold.value:.{decimals}f} {errors}"


def build_jeffreys_table(caption: str = "The Jeffreys scale", in_terminal: bool = False) -> Table:
    levels = [
        ("< 1", "< ", 1.0, INCONCLUSIVE),
        *((f"{v:g}", "", v, k) for k, v in JEFFREYS_THRESHOLDS.items()),
    ]
    rows = [
        [label, f"{bound}{math.exp(v):.3g} : 1", f"{bound}{1 / (1 + math.exp(-v)):.3f}", level_name]
        for label, bound, v, level_name in levels
    ]
    header = ["|ln B₀₁|", "odds", "probability", "evidence"]
    return Table(caption, header, rows, in_terminal=in_terminal)


def build_settings_table(configs: Sequence[SweepConfig], in_terminal: bool = True) -> Table:
    columns = [_describe_settings(config) for config in configs]
    return Table(
        "Settings and priors, defaults included",
        ["convention", *(config.convention for config in configs)],
        [[key, *(column[key] for column in columns)] for key in columns[0]],
        "\n".join(f"{a.convention}: {a.settings.note}" for a in configs if a.settings.note),
        in_terminal=in_terminal,
    )


def build_curve_files(curves: Sequence[EvidenceCurve]) -> dict[str, str | bytes]:
    where, measures = (
        list_design_columns(curves[0].config),
        list_threshold_columns(curves[0].config),
    )
    points = [
        (curve.convention, curve.instrument, *point)
        for curve in curves
        for point in zip(curve.designs, curve.log_b.round(6), curve.log_b_err.round(6), strict=True)
    ]
    thresholds = [
        (curve.convention, curve.instrument, level_name, *list_threshold_cells(threshold))
        for curve in curves
        for level_name, threshold in curve.thresholds.items()
    ]
    return {
        "curves.csv": format_csv([*where, "log_b", "log_b_err"], points),
        "thresholds.csv": format_csv([*where[:2], "evidence", *measures], thresholds),
    }


def list_design_columns(config: SweepConfig) -> list[str]:
    largest = format_column_name(f"max_{config.design.name}", config.design)
    return ["convention", config.settings.instrument, largest]


def list_threshold_columns(config: SweepConfig) -> list[str]:
    design = config.design
    return [format_column_name(name, design) for name in (design.name, "err_minus", "err_plus")]


def list_threshold_cells(threshold: Threshold | None) -> list[float | None]:
    if threshold is None:
        return [None] * 3
    errors = (threshold.minus, threshold.plus)
    return [threshold.value, *(float(f"{e:.3g}") if e < math.inf else None for e in errors)]


def format_column_name(name: str, quantity: Quantity) -> str:
    return f"{name}_{quantity.unit}" if quantity.unit else name


def _describe_settings(config: SweepConfig) -> dict[str, str]:
    study, sweep, design = config.study, config.settings, config.design
    observed = study.quantities[study.observed]
    rows = {
        design.name: f"{sweep.first:g} to {design.format_value(sweep.last)}, "
        f"in steps of {sweep.step:g}",
        "points in an experiment": f"up to {sweep.points}",
    }
    if config.repeats > 1:
        rows["repeats of each value"] = str(config.repeats)
    if observed.timed:
        rows["periods in a timing"] = f"{sweep.periods:g}"
    if config.has_count_noise:
        rows["noise"] = config.noise
    else:
        for name in sweep.precisions:
            rows[f"{sweep.instrument} {name}"] = (
                f"± {observed.format_value(config.get_reading_error(name))}"
            )
    for name, given in config.input_settings.items():
        quantity = study.quantities[name]
        error = f"± {quantity.format_value(given.error or 0)}"
        if given.value is None or name == design.name:
            rows[f"{name} error"] = error
        else:
            sharing = "in each row" if name in sweep.per_row else "shared by all rows"
            rows[name] = f"{given.value:g} {error}, {sharing}"
    cell = config.widest_cell
    data = cell.build_noise_free_data(config.models[0])
    for model in config.models:
        for name, parameter in cell.build_problem(model, data).parameters.items():
            if parameter.truth is not None:
                rows[f"true {name}"] = f"{parameter.truth:g} {format_unit(parameter.unit)}"
            if name != PLACEHOLDER:
                rows[f"prior on {name}"] = f"{parameter.prior} {format_unit(parameter.unit)}"
    return rows
