"""The axis along which data vary, and a test of residuals for a trend along an axis."""

import math

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.model.data import Dataset
from bayesfactor.study.definition import Study

MIN_ROW_COUNT = 8
# A later axis replaces an earlier one only if the data are this many times smoother along it.
SMOOTHNESS_RATIO = 2.0


def list_axes(study: Study, data: Dataset) -> dict[str | None, Array]:
    """Return each input that varies, and under None the line, unless just one input varies.

    Several inputs may be parts of one variable, as hours, minutes and seconds are.
    """
    columns = {name: data.columns.get(name) for name in study.quantities if name != study.observed}
    axes: dict[str | None, Array] = {
        name: column.value for name, column in columns.items() if column and np.ptp(column.value)
    }
    return axes if len(axes) == 1 else axes | {None: data.lines}


def choose_axis(study: Study, data: Dataset) -> str | None:
    """Return the key in `list_axes` along which the observed values are smoothest."""
    axes, observed = list_axes(study, data), data.columns[study.observed].value
    roughness = {name: _sum_squared_steps(observed[sort_rows(x)]) for name, x in axes.items()}
    return next(n for n in axes if roughness[n] <= SMOOTHNESS_RATIO * min(roughness.values()))


def sort_rows(axis: Array) -> Array:
    """Return the rows' indices in order of `axis`."""
    # Ties are shuffled, since a drift within repeated trials is no fault of the curve.
    return np.lexsort((np.random.default_rng(0).random(len(axis)), axis))


def compute_trend_p_value(residuals: Array) -> float:
    """Return the probability that noise makes successive `residuals` this similar.

    The statistic is von Neumann's (1941) ratio.
    """
    count = len(residuals)
    if count < MIN_ROW_COUNT or not residuals.var() > 1e-6:
        return 1.0
    ratio = _sum_squared_steps(residuals) / (count * residuals.var())
    return float(special.ndtr((ratio - 2) / math.sqrt(4 * (count - 2) / (count**2 - 1))))


def _sum_squared_steps(values: Array) -> float:
    return float((np.diff(values) ** 2).sum())
