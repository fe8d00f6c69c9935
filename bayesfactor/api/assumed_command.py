"""The `compare` command that analyses real data as a sweep analysed its simulated data."""

import math

from bayesfactor.api.result import format_command
from bayesfactor.design.grid import SweepConfig
from bayesfactor.model.data import ERROR_SUFFIX


def build_compare_command(config: SweepConfig, instrument: str, study_argument: str) -> str:
    """Return the command for a file with a column of the design and one of the mean readings."""
    study, sweep = config.study, config.settings
    available = [
        sweep.design,
        *(n for n, s in config.input_settings.items() if s.value is not None),
    ]
    inputs = {
        name
        for model in config.models
        for name in study.build_mean_function(model, available).inputs
    }
    settings = {}
    for name, given in config.input_settings.items():
        if name not in inputs:
            continue
        unit = study.get_unit(name)
        if name != sweep.design:
            error = "" if given.error is None else f"±{given.error:.10g}"
            settings[name] = f"{given.value:.10g}{error} {unit}".rstrip()
        elif given.error is not None:
            settings[name + ERROR_SUFFIX] = f"{given.error:.10g} {unit}".rstrip()
    observed = study.quantities[study.observed]
    if not config.has_count_noise:
        settings[observed.name + ERROR_SUFFIX] = observed.format_value(
            config.get_reading_error(instrument) / math.sqrt(config.repeats)
        )
    return format_command(
        "compare",
        "DATA.csv",
        study=study_argument,
        models=config.models,
        periods=f"{sweep.periods:g}" if observed.timed else None,
        set=settings,
        # A sweep keeps its own noise, whatever the study prescribes for real data.
        noise=None if study.noise in (None, config.noise) else config.noise,
    )
