"""Whether observed values are counts, with no error bars other than those of counting."""

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.model.data import Measurement, Quantity

# Counts that went through a unit conversion are whole only to this relative precision.
WHOLE_NUMBER_TOLERANCE = 1e-9
# √N rounded to two significant figures is off by at most this fraction.
SQUARE_ROOT_TOLERANCE = 0.05


def is_valid_count(values: Array) -> Array:
    """Return a mask of the `values` that are whole and not negative."""
    return (values >= 0) & (np.abs(values - values.round()) <= WHOLE_NUMBER_TOLERANCE * values)


def is_poisson_data(quantity: Quantity, observed: Measurement) -> bool:
    if not (quantity.is_count and is_valid_count(observed.value).all()):
        return False
    if (errors := observed.error) is None:
        return True
    # √(N + 1) and max(√N, 1) are the usual ways to avoid an error bar of 0.
    low, high = np.sqrt(observed.value), np.sqrt(observed.value + 1)
    rounding = 0.5 if is_valid_count(errors).all() else 0.0
    tolerance = np.maximum(SQUARE_ROOT_TOLERANCE * high, rounding)
    return bool(((errors >= low - tolerance) & (errors <= high + tolerance)).all())
