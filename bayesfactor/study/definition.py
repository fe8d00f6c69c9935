"""A study: what is measured, the rival models, their priors, and a sweep over designs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bayesfactor.arguments import require_choice
from bayesfactor.errors import InputError
from bayesfactor.model.data import Quantity
from bayesfactor.model.mean_function import Expression, MeanFunction
from bayesfactor.model.priors import Prior
from bayesfactor.model.unit_spellings import is_degrees
from bayesfactor.option_names import format_entry


@dataclass(frozen=True)
class Parameter:
    name: str
    prior: Prior
    unit: str = ""
    label: str = ""
    # The value that simulated data are made with.
    truth: float | None = None
    # Roughly what real data should give. A fit far from it suggests a mistake in units.
    expected: float | None = None
    # Only selects a branch of a formula, so it is not quoted or counted as a fitted value.
    switch: bool = False
    # The prior spans all that is possible already, so the sensitivity check keeps its width.
    fixed_width: bool = False


@dataclass(frozen=True)
class Model:
    name: str
    expression: Expression
    label: str = ""


@dataclass(frozen=True)
class Example:
    """The data that come with a study. A user's own file inherits nothing from here."""

    file: Path
    settings: Mapping[str, str | float] = field(default_factory=dict)
    credit: str = ""


@dataclass(frozen=True)
class SweepSettings:
    """A sweep under one convention."""

    # The quantity that is varied. Its largest value runs from `first` + `step` to `last`.
    design: str
    first: float
    last: float
    step: float
    # The error of one reading of the observed quantity, for each instrument.
    precisions: Mapping[str, float] = field(default_factory=dict)
    instrument: str = "instrument"
    # An experiment measures at most this many evenly spaced values, from `first` to its largest.
    points: int = 12
    # A timed reading spans this many periods.
    periods: float = 1
    # Values and errors of the other quantities, as in the option `settings`.
    set: Mapping[str, str | float] = field(default_factory=dict)
    # Quantities that are given once, but whose error is taken afresh in each row.
    per_row: tuple[str, ...] = ()
    # Multiplies the named precisions. Precisions that the user gives are taken as they are.
    precision_factors: Mapping[str, float] = field(default_factory=dict)
    # The data's error bars also carry the true model's propagated input errors.
    inflate_errors: bool = False
    # For a model, the quantities whose errors it does not propagate.
    ignored_errors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Propagate input errors to first order even where that changes ln B, as the paper does.
    first_order: bool = False
    note: str = ""


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    observed: str
    quantities: Mapping[str, Quantity]
    parameters: Mapping[str, Parameter]
    # Named parts of formulas. One that is also a parameter is fitted when its inputs are missing,
    # and one that is also a quantity is computed when the data lack it.
    definitions: Mapping[str, Expression]
    models: Mapping[str, Model]
    default_models: tuple[str, ...]
    # None leaves the choice to the data.
    noise: str | None = None
    # The parameter for inferred noise. Unless the study declares it, its prior follows the data.
    scatter: str = "scatter"
    example: Example | None = None
    # By convention. The first is the default.
    sweeps: Mapping[str, SweepSettings] = field(default_factory=dict)
    # Results of the unit check, printed with the data's notes.
    notes: tuple[str, ...] = ()
    # For an input, the built-in study that suits data in which only that input varies.
    alternatives: Mapping[str, str] = field(default_factory=dict)
    # The parsed TOML, and the base of its relative paths.
    table: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    directory: Path = field(default=Path(), compare=False, repr=False)
    # The study file to save with the results, for a study that was built from options.
    saved_text: str = field(default="", compare=False, repr=False)

    def choose_models(self, names: Collection[str] | str | None) -> tuple[str, ...]:
        if isinstance(names, str):
            names = [name.strip() for name in names.split(",")]
        for name in names or ():
            require_choice("model", name, self.models)
        return tuple(dict.fromkeys(names or self.default_models))

    def build_mean_function(self, model: str, available: Collection[str]) -> MeanFunction:
        """The model's prediction, given the quantities that were measured."""
        steps: dict[str, Expression] = {}
        leaves: set[str] = set()

        def collect_steps(expression: Expression) -> None:
            for name in expression.names:
                if name in self.definitions and self._is_computed(name, available):
                    collect_steps(self.definitions[name])
                    steps.setdefault(name, self.definitions[name])
                elif name in available or name in self.parameters:
                    leaves.add(name)
                else:
                    raise InputError(
                        f"the {model} model needs {name}. Give it as a column, with "
                        f"{format_entry('columns', name, 'HEADER')}, or once, with "
                        f"{format_entry('settings', name, 'VALUE±SIGMA UNIT')}"
                    )

        collect_steps(self.models[model].expression)
        inputs = tuple(name for name in self.quantities if name in leaves and name in available)
        return MeanFunction(
            steps=(*steps.items(), (self.observed, self.models[model].expression)),
            inputs=inputs,
            parameters=tuple(name for name in self.parameters if name in leaves - set(inputs)),
            in_degrees=frozenset(
                n for n in (*leaves, self.observed) if is_degrees(self.get_unit(n))
            ),
        )

    def get_unit(self, name: str) -> str:
        return (self.quantities.get(name) or self.parameters[name]).unit

    def _is_computed(self, name: str, available: Collection[str]) -> bool:
        if name in self.quantities and name in available:
            return False
        return name not in self.parameters or self._can_compute(name, available)

    def _can_compute(self, name: str, available: Collection[str]) -> bool:
        if name in available or name not in self.definitions:
            return name in available or name in self.parameters
        return all(
            used in self.parameters or self._can_compute(used, available)
            for used in self.definitions[name].names
        )
