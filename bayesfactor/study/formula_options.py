"""The options `observed`, `formulas` and `priors`, which define models without a study file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayesfactor.errors import InputError
from bayesfactor.model.priors import build_prior
from bayesfactor.model.unit_spellings import normalize_unit
from bayesfactor.model.units import convert_unit, parse_measurement

DEFAULT_STUDY = "pendulum"
_PRIOR_SYNTAX = "write MEAN±SD for a normal prior or LOW:HIGH for a uniform one, then any unit"


@dataclass(frozen=True)
class FormulaOptions:
    """Each field is the argument of `compare` with the same name."""

    observed: str | None = None
    formulas: Mapping[str, str] | None = None
    priors: Mapping[str, str] | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.observed or self.formulas or self.priors)


@dataclass(frozen=True)
class PriorOption:
    family: str
    numbers: Mapping[str, float]
    unit: str

    def convert_to(self, unit: str) -> "PriorOption":
        """Return the same prior in `unit`. A prior without a unit is taken to be in `unit`."""
        source = self.unit or unit
        if convert_unit(0.0, source, unit) != 0:
            # 20 degC is 293 K as a temperature, and 20 K as a difference.
            raise InputError(f"{source} and {unit} have different zeros; give the prior in {unit}")
        factor = convert_unit(1.0, source, unit)
        numbers = {key: float(f"{factor * value:.15g}") for key, value in self.numbers.items()}
        return PriorOption(self.family, numbers, unit)

    def to_entry(self) -> dict[str, Any]:
        """Return the keys of `[parameters.NAME]` in a study file."""
        return {"unit": self.unit, "prior": {"family": self.family, **self.numbers}}


def parse_prior(text: str) -> PriorOption:
    """Parse `MEAN±SD UNIT` or `LOW:HIGH UNIT`, in which the unit is optional."""
    try:
        parts = [parse_measurement(part.strip()) for part in str(text).split(":")]
    except InputError as error:
        if not str(error).startswith("can't read"):
            raise
        parts = []
    match parts:
        case [(mean, float() as sd, unit)]:
            family, numbers = "normal", {"mean": mean, "sd": sd}
        case [(low, None, low_unit), (high, None, high_unit)]:
            unit = high_unit or low_unit
            family = "uniform"
            numbers = {"low": convert_unit(low, low_unit or unit, unit), "high": high}
        case _:
            raise InputError(f"can't read {text!r}: {_PRIOR_SYNTAX}")
    build_prior(family, **numbers)
    return PriorOption(family, numbers, normalize_unit(unit))
