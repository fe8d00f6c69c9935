"""The priors that a study file can state."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion

# Each family's own numbers. All but the uniform ones may be given `low` and `high` instead.
FAMILIES = {
    "normal": ("mean", "sd"),
    "half-normal": ("sd",),
    "log-normal": ("median", "log_sd"),
    "gamma": ("shape", "scale"),
    "inverse-gamma": ("shape", "scale"),
    "uniform": ("low", "high"),
    "log-uniform": ("low", "high"),
}
QUANTILE_FAMILIES = ("normal", "log-normal", "gamma", "inverse-gamma")
DEFAULT_TAIL = 0.01
_MAX_MAGNITUDE = 1e50
_POSITIVE_KEYS = ("sd", "median", "log_sd", "shape", "scale")


@dataclass(frozen=True)
class Prior:
    family: str
    numbers: tuple[tuple[str, float], ...]

    @property
    def distribution(self) -> Any:
        """The frozen SciPy distribution."""
        return _build_distribution(self)

    def compute_log_density(self, values: Array) -> Array:
        return self.distribution.logpdf(values)

    def scale_width(self, factor: float) -> "Prior":
        """The same family, `factor` times as wide: in the logarithm, if it is a prior on a scale.

        A limit that `above` or `below` sets stays where it is, and so does a lower limit of 0.
        """
        return self if factor == 1 else _scale_prior_width(self, factor)

    def __str__(self) -> str:
        numbers = dict(self.numbers)
        if self.family in QUANTILE_FAMILIES and "low" in numbers:
            tail = f"{100 * numbers.get('tail', DEFAULT_TAIL):g}%"
            low, high = numbers["low"], numbers["high"]
            return f"{self.family}, {tail} below {low:g} and {tail} above {high:g}"
        return f"{self.family}({', '.join(f'{key} {value:g}' for key, value in self.numbers)})"


def build_prior(family: str, **numbers: float) -> Prior:
    """Checks the numbers. `tail` is the probability below `low`, and again above `high`."""
    if family not in FAMILIES:
        raise InputError(
            f"unknown prior {family!r}.{format_suggestion(family, FAMILIES)} Choose from "
            + ", ".join(FAMILIES)
        )
    has_quantiles = family in QUANTILE_FAMILIES and "low" in numbers
    required = {"low", "high"} if has_quantiles else set(FAMILIES[family])
    optional = {"tail"} if has_quantiles else {"above", "below"} if family == "normal" else set()
    if not required <= set(numbers) <= required | optional:
        other = ", or low and high" if family in QUANTILE_FAMILIES else ""
        raise InputError(
            f"a {family} prior takes {' and '.join(FAMILIES[family])}{other}; "
            f"it was given {', '.join(numbers) or 'nothing'}"
        )
    for key, value in numbers.items():
        positive = key in _POSITIVE_KEYS or (key == "low" and family not in ("normal", "uniform"))
        if not math.isfinite(value) or (positive and value <= 0):
            raise InputError(f"{key} must be {'positive' if positive else 'finite'}, not {value:g}")
    for lower, upper in (("low", "high"), ("above", "below")):
        if numbers.get(lower, -math.inf) >= numbers.get(upper, math.inf):
            raise InputError(f"{lower} must be less than {upper}")
    if not 0 < numbers.get("tail", DEFAULT_TAIL) < 0.5:
        raise InputError("tail is the probability on each side, so it lies between 0 and 0.5")
    return Prior(family, tuple(numbers.items()))


@lru_cache(maxsize=256)
def _build_distribution(prior: Prior) -> Any:
    # Slow to import, and a sweep's main process never needs it.
    from scipy import stats

    numbers = dict(prior.numbers)
    if prior.family in QUANTILE_FAMILIES and "low" in numbers:
        numbers = _fit_tail_quantiles(prior.family, **numbers)
    builders: dict[str, Callable[..., Any]] = {
        "normal": _build_normal,
        "half-normal": lambda sd: stats.halfnorm(0, sd),
        "log-normal": lambda median, log_sd: stats.lognorm(log_sd, scale=median),
        "gamma": lambda shape, scale: stats.gamma(shape, scale=scale),
        "inverse-gamma": lambda shape, scale: stats.invgamma(shape, scale=scale),
        "uniform": lambda low, high: stats.uniform(low, high - low),
        "log-uniform": lambda low, high: stats.loguniform(low, high),
    }
    return builders[prior.family](**numbers)


@lru_cache(maxsize=256)
def _scale_prior_width(prior: Prior, factor: float) -> Prior:
    numbers = dict(prior.numbers)
    if "low" not in numbers and prior.family in ("gamma", "inverse-gamma"):
        low, high = prior.distribution.ppf([DEFAULT_TAIL, 1 - DEFAULT_TAIL]).tolist()
        numbers = {"low": max(low, 1 / _MAX_MAGNITUDE), "high": min(high, _MAX_MAGNITUDE)}
    if "low" not in numbers:
        key = "log_sd" if prior.family == "log-normal" else "sd"
        return build_prior(prior.family, **numbers | {key: factor * numbers[key]})
    linear = prior.family in ("normal", "uniform")
    low, high = (numbers[key] if linear else math.log(numbers[key]) for key in ("low", "high"))
    centre = 0 if prior.family == "uniform" and low == 0 else (low + high) / 2
    low, high = (centre + factor * (limit - centre) for limit in (low, high))
    if not linear:
        half_width = min((high - low) / 2, math.log(_MAX_MAGNITUDE))
        low, high = math.exp(centre - half_width), math.exp(centre + half_width)
    elif prior.family == "uniform" and numbers["low"] > 0:
        low = max(low, 0)
    return build_prior(prior.family, **numbers | {"low": low, "high": high})


def _build_normal(mean: float, sd: float, above: float = -math.inf, below: float = math.inf) -> Any:
    from scipy import stats

    limits = (above - mean) / sd, (below - mean) / sd
    # No probability that floating point can hold lies beyond this.
    if limits[0] < -40 and limits[1] > 40:
        return stats.norm(mean, sd)
    return stats.truncnorm(*limits, mean, sd)


def _fit_tail_quantiles(
    family: str, low: float, high: float, tail: float = DEFAULT_TAIL
) -> dict[str, float]:
    from scipy import optimize, special

    span = -2 * special.ndtri(tail)
    if family == "normal":
        return {"mean": (low + high) / 2, "sd": (high - low) / span}
    if family == "log-normal":
        return {"median": math.sqrt(low * high), "log_sd": math.log(high / low) / span}

    # The ratio of two quantiles depends on the shape alone, and is the same for 1/x.
    def compute_ratio_error(log_shape: float) -> float:
        shape = math.exp(log_shape)
        return special.gammaincinv(shape, tail) / special.gammainccinv(shape, tail) - low / high

    shape = math.exp(optimize.brentq(compute_ratio_error, -6, 60, xtol=1e-14))
    lower = special.gammaincinv(shape, tail)
    return {"shape": shape, "scale": low / lower if family == "gamma" else high * lower}
