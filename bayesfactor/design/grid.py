"""The cells of a sweep: one simulated experiment for each convention, instrument and design."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bayesfactor.arguments import require_choice
from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.fitting.problem import PLACEHOLDER, InferenceProblem, build_problem
from bayesfactor.model.data import Dataset, Measurement, Quantity
from bayesfactor.model.noise import NoiseKind
from bayesfactor.model.priors import build_prior
from bayesfactor.option_names import format_option
from bayesfactor.storage.output_directory import sanitize_filename
from bayesfactor.study.definition import Study, SweepSettings
from bayesfactor.study.overrides import Setting, parse_settings

MAX_CELLS = 100_000
MAX_POINTS = 10_000
MAX_REPEATS = 10_000
MIN_ERRORS_FROM_LIMIT = 3
# The relative width of the prior that holds a negative binomial's scatter at its truth.
KNOWN_SCATTER_WIDTH = 1e-3


@dataclass(frozen=True)
class SweepConfig:
    """A sweep's settings under one convention, checked and with the user's changes made."""

    study: Study
    convention: str
    settings: SweepSettings
    # The first makes the data, and ln B is for it over the second.
    models: tuple[str, ...]
    input_settings: Mapping[str, Setting]
    # Stated, or a kind for counts.
    noise: NoiseKind = NoiseKind.STATED
    # Readings of each value. A row holds their mean, except that each count is a row of its own.
    repeats: int = 1

    @property
    def has_count_noise(self) -> bool:
        """Whether the noise follows from the counts, so that no instrument has a precision."""
        return self.noise.is_count

    @property
    def first_order(self) -> bool:
        """Whether the convention prescribes first-order propagation of input errors."""
        settings = self.settings
        return settings.first_order or settings.inflate_errors or bool(settings.ignored_errors)

    @property
    def design(self) -> Quantity:
        return self.study.quantities[self.settings.design]

    @property
    def design_values(self) -> Array:
        first, last, step = self.settings.first, self.settings.last, self.settings.step
        values = np.minimum(first + step * np.arange(1, _count_steps(first, last, step) + 1), last)
        return np.array([float(f"{value:.12g}") for value in values])

    def get_reading_error(self, instrument: str) -> float:
        factor = self.settings.precision_factors.get(instrument, 1)
        return factor * self.settings.precisions[instrument]

    def count_points(self, max_design_value: float) -> int:
        """Return how many values an experiment measures. The step limits their spacing."""
        step_count = _count_steps(self.settings.first, max_design_value, self.settings.step)
        return min(self.settings.points, step_count + 1)

    def list_cells(self, instrument: str) -> list["SweepCell"]:
        error = self.get_reading_error(instrument)
        return [SweepCell(self, instrument, error, value) for value in self.design_values.tolist()]

    @property
    def widest_cell(self) -> "SweepCell":
        instrument = next(iter(self.settings.precisions))
        return SweepCell(self, instrument, self.get_reading_error(instrument), self.settings.last)


@dataclass(frozen=True)
class SweepCell:
    config: SweepConfig
    instrument: str
    reading_error: float
    max_design_value: float

    def derive_seed(self, sweep_seed: int, purpose: str) -> int:
        """From the cell's identity, so that no change to the rest of the grid moves it."""
        identity = (
            sweep_seed,
            self.config.convention,
            self.instrument,
            self.max_design_value,
            purpose,
        )
        return int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()[:6])

    @property
    def file_stem(self) -> str:
        directory = (
            f"{sanitize_filename(self.config.convention)}/{sanitize_filename(self.instrument)}"
        )
        return f"{directory}/{self.max_design_value:.12g}"

    def build_true_problem(self, truth: str) -> InferenceProblem:
        """The model that makes the data, with every error as it really is."""
        return build_problem(self.config.study, truth, self._blank_dataset, self.config.noise)

    def build_noise_free_data(self, truth: str) -> Dataset:
        study, settings = self.config.study, self.config.settings
        source, layout = self.build_true_problem(truth), self._blank_dataset
        with np.errstate(all="ignore"):
            prediction = source.likelihood.predict(get_true_point(source))
        if not np.isfinite(prediction.mean).all():
            raise InputError(
                f"the {truth} model has no value somewhere between {settings.design} = "
                f"{settings.first:g} and {self.max_design_value:g}"
            )
        blank = layout.columns[study.observed]
        error = np.sqrt(prediction.variance) if settings.inflate_errors else blank.error
        observed = Measurement(
            prediction.mean + blank.value, None if self.config.has_count_noise else error
        )
        return layout.replace_columns({study.observed: observed})

    @property
    def _blank_dataset(self) -> Dataset:
        """The experiment's inputs and errors, with zeros where its readings will go."""
        study, settings = self.config.study, self.config.settings
        point_count = self.config.count_points(self.max_design_value)
        values = np.linspace(settings.first, self.max_design_value, point_count)
        if self.config.has_count_noise:
            values = np.repeat(values, self.config.repeats)
        row_count, columns = len(values), {settings.design: Measurement(values)}
        for name, given in self.config.input_settings.items():
            error = None if given.error is None else np.array(given.error)
            if name == settings.design:
                columns[name] = replace(columns[name], error=error)
            elif given.value is not None:
                columns[name] = Measurement(
                    np.array(given.value), error, name not in settings.per_row
                )
        timed = study.quantities[study.observed].timed
        mean_error = self.reading_error / math.sqrt(self.config.repeats)
        error = np.full(row_count, mean_error / (settings.periods if timed else 1))
        columns[study.observed] = Measurement(np.zeros(row_count), error)
        return Dataset(columns, np.arange(1, row_count + 1))

    def build_problem(
        self, model: str, data: Dataset, noise: str | None = None
    ) -> InferenceProblem:
        config = self.config
        return build_problem(
            config.study,
            model,
            data,
            noise or config.noise,
            ignored_errors=config.settings.ignored_errors.get(model, ()),
            first_order=config.first_order,
        )


def get_true_point(problem: InferenceProblem) -> Array:
    for name, parameter in problem.parameters.items():
        if parameter.truth is None and name != PLACEHOLDER:
            raise InputError(f"to simulate data, give parameters.{name} a truth in the study file")
    return np.array([parameter.truth or 0.0 for parameter in problem.parameters.values()])


def build_sweep_config(
    study: Study,
    convention: str | None,
    models: tuple[str, ...],
    settings: Mapping[str, str | float],
    repeats: int = 1,
    **changes: Any,
) -> SweepConfig:
    """`changes` replace fields of the study's `SweepSettings`, unless they are None."""
    if not study.sweeps:
        raise InputError(f"the study {study.name} has no [sweep] section")
    convention = next(iter(study.sweeps)) if convention is None else convention
    require_choice("convention", convention, study.sweeps)
    if len(models) != 2:
        raise InputError(
            f"a sweep compares two models: give {format_option('models', 'TRUE,RIVAL')}"
        )
    changes = {key: value for key, value in changes.items() if value is not None}
    if "precisions" in changes:
        changes["precision_factors"] = {}
    chosen = replace(study.sweeps[convention], **changes)
    if (noise := _choose_noise(study, chosen)).is_count:
        if "precisions" in changes:
            raise InputError(
                f"the study has {noise} noise, so the error of {study.observed} follows from its "
                f"value. Leave out {format_option('timers')}"
            )
        # The kind of noise replaces the one instrument, whose precision is not used.
        chosen = replace(
            chosen, instrument="noise", precisions={str(noise): 1}, precision_factors={}
        )
        study = _fix_scatter(study) if noise == NoiseKind.NEGATIVE_BINOMIAL else study
    _require_valid(study, chosen)
    given = _merge_input_settings(study, chosen, settings)
    max_repeats = MAX_POINTS // chosen.points if noise.is_count else MAX_REPEATS
    if not (isinstance(repeats, Integral) and 1 <= repeats <= max_repeats):
        raise InputError(f"repeats must be from 1 to {max_repeats:,}, not {repeats}")
    config = SweepConfig(study, convention, chosen, models, given, noise, int(repeats))
    widest = config.widest_cell
    data = widest.build_noise_free_data(models[0])
    widest.build_problem(models[1], data)
    return config


def _choose_noise(study: Study, sweep: SweepSettings) -> NoiseKind:
    if study.noise and NoiseKind(study.noise).is_count:
        return NoiseKind(study.noise)
    is_count = study.quantities[study.observed].is_count
    return (
        NoiseKind.POISSON
        if is_count and not (sweep.precisions or study.noise)
        else NoiseKind.STATED
    )


def _fix_scatter(study: Study) -> Study:
    """Take the scatter as known, since noise-free data would imply that there is none."""
    parameter = study.parameters.get(study.scatter)
    if parameter is None or not parameter.truth:
        raise InputError(
            f"to simulate negative binomial noise, give parameters.{study.scatter} a truth above 0"
        )
    prior = build_prior("log-normal", median=parameter.truth, log_sd=KNOWN_SCATTER_WIDTH)
    fixed = {study.scatter: replace(parameter, prior=prior)}
    return replace(study, parameters={**study.parameters, **fixed})


def _count_steps(first: float, last: float, step: float) -> int:
    return max(1, math.ceil((last - first) / step - 1e-9))


def _merge_input_settings(
    study: Study, sweep: SweepSettings, settings: Mapping[str, str | float]
) -> dict[str, Setting]:
    """The user's settings, over the sweep's, over the quantities' own defaults."""
    given = {name: Setting(q.value, q.error) for name, q in study.quantities.items()}
    for layer in (sweep.set, settings):
        for name, new in parse_settings(study.quantities, layer).items():
            if name == study.observed:
                raise InputError(
                    f"a sweep simulates {name}; give its error with {format_option('timers')}"
                )
            if name == sweep.design and new.value is not None:
                raise InputError(f"a sweep varies {name}, so only {name}_err can be set")
            changed = {key: value for key, value in vars(new).items() if value is not None}
            given[name] = replace(given[name], **changed)
    for name, setting in given.items():
        _require_small_error(study.quantities[name], setting)
    return {name: s for name, s in given.items() if s != Setting() and name != study.observed}


def _require_small_error(quantity: Quantity, setting: Setting) -> None:
    """A simulated reading must stay possible."""
    value, error = setting.value, setting.error
    if value is None or not error:
        return
    if quantity.is_out_of_bounds(value + MIN_ERRORS_FROM_LIMIT * error * np.array([-1, 1])).any():
        raise InputError(
            f"the error of {quantity.name} is too large: {value:g} ± "
            f"{quantity.format_value(error)} comes within {MIN_ERRORS_FROM_LIMIT} errors of an "
            "impossible value. Is it in the right unit?"
        )


def _require_valid(study: Study, sweep: SweepSettings) -> None:
    inputs = [name for name in study.quantities if name != study.observed]
    ignored = [name for names in sweep.ignored_errors.values() for name in names]
    for name in (sweep.design, *sweep.per_row, *ignored):
        require_choice("input quantity", name, inputs)
    for name in sweep.ignored_errors:
        require_choice("model", name, study.models)
    for name in sweep.precision_factors:
        require_choice(sweep.instrument, name, sweep.precisions)
    design = study.quantities[sweep.design]
    design.require_in_bounds(sweep.first, "the smallest ")
    design.require_in_bounds(sweep.last, "the largest ")
    if sweep.last <= sweep.first:
        raise InputError(
            f"the largest {design.name} ({design.format_value(sweep.last)}) must be above the "
            f"smallest ({design.format_value(sweep.first)})"
        )
    positive = {
        f"the error of the {sweep.instrument} {n!r}": e for n, e in sweep.precisions.items()
    }
    for description, value in (
        positive | {"the step": sweep.step, "periods": sweep.periods}
    ).items():
        if not 0 < value < math.inf:
            raise InputError(f"{description} must be a positive number, not {value:g}")
    if not sweep.precisions:
        raise InputError(f"a sweep needs at least one {sweep.instrument}")
    if not (isinstance(sweep.points, Integral) and 2 <= sweep.points <= MAX_POINTS):
        raise InputError(f"points must be from 2 to {MAX_POINTS:,}, not {sweep.points}")
    if (cell_count := len(sweep.precisions) * (sweep.last - sweep.first) / sweep.step) > MAX_CELLS:
        raise InputError(f"this grid has {cell_count:,.0f} cells; the limit is {MAX_CELLS:,}")
