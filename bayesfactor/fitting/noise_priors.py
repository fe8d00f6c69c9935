"""The default prior of an inferred scatter, which follows the scale of the data."""

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.model.data import Measurement
from bayesfactor.model.noise import NoiseKind
from bayesfactor.model.priors import build_prior
from bayesfactor.study.definition import Parameter, Study

# Inferred noise lies between these fractions of the observed values' root mean square.
SCATTER_RANGE = (1e-6, 1.0)
# The negative binomial's relative scatter runs from this fraction of the largest count's relative
# Poisson error, where the two distributions are the same, to a scatter well above the mean.
MIN_COUNT_SCATTER_FRACTION, MAX_COUNT_SCATTER = 0.01, 3.0
MAX_STEPS_PER_GAP = 1000


def build_scatter_parameter(study: Study, observed: Measurement, noise: NoiseKind) -> Parameter:
    if noise.is_count:
        if study.noise == noise and study.scatter in study.parameters:
            return study.parameters[study.scatter]
        low = MIN_COUNT_SCATTER_FRACTION / float(np.sqrt(max(observed.value.max(), 1)))
        prior = build_prior("log-uniform", low=low, high=MAX_COUNT_SCATTER)
        return Parameter(study.scatter, prior, "", "relative scatter")
    relative = noise == NoiseKind.LOGNORMAL
    if study.scatter in study.parameters and not relative:
        return study.parameters[study.scatter]
    scale = 1.0 if relative else float(np.sqrt(np.mean(observed.value**2))) or 1.0
    low, high = (fraction * scale for fraction in SCATTER_RANGE)
    min_stated_error = 0.0 if observed.error is None else observed.error.min()
    rounding = np.sqrt(
        max(0, _find_reading_resolution(observed.value) ** 2 / 12 - min_stated_error**2)
    )
    if relative and rounding:
        rounding /= np.abs(observed.value).max()
    low = float(np.clip(rounding, low, high / 10))
    unit = "" if relative else study.get_unit(study.observed)
    label = "relative scatter" if relative else "scatter"
    return Parameter(study.scatter, build_prior("log-uniform", low=low, high=high), unit, label)


def _find_reading_resolution(values: Array) -> float:
    """The resolution of readings that repeat exactly, else 0.

    A flat curve through equal readings would otherwise win by claiming that there is no noise.
    """
    gaps = np.diff(np.sort(values, axis=None))
    distinct = gaps[gaps > 1e-9 * np.abs(values).max()]
    if len(distinct) in (0, len(gaps)):
        return 0.0
    steps = distinct.min() / np.arange(1, MAX_STEPS_PER_GAP + 1)
    multiples = distinct[:200, None] / steps
    is_divisor = (np.abs(multiples - multiples.round()) < 1e-3).all(axis=0)
    return float(steps[is_divisor][0]) if is_divisor.any() else 0.0
