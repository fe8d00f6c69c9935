"""The keys under which dataclasses appear in JSON and HDF5.

The keys are file formats. They are listed, not read from the classes, so that adding or renaming
a field cannot change a format unnoticed.
"""

from collections.abc import Iterable
from typing import Any

METADATA_KEYS = ("priors", "seed", "tol", "model", "data", "units", "fingerprint", "version")
# The order enters the checksum of a chain file.
ESTIMATES_KEYS = ("log_z", "log_z_err", "stepping_stone", "disagreement", "trapezoid", "r_hat")
MODE_KEYS = ("location", "mass", "log_l")
SEARCH_KEYS = ("min_basin", "min_basin_by_parameter", "labelling_count")
SUMMARY_KEYS = ("mean", "mcse", "sd", "mad", "q5", "q50", "q95", "ess_bulk", "ess_tail", "r_hat")
THRESHOLD_KEYS = ("value", "minus", "plus", "at_start")
PRIOR_CHECK_KEYS = ("low", "high", "unexpected", "undefined")
POSTERIOR_CHECK_KEYS = ("size", "trend", "worst_row", "probability", "fits")


def encode_fields(instance: object, keys: Iterable[str]) -> dict[str, Any]:
    """Return the attributes of `instance` that `keys` name, in that order."""
    return {key: getattr(instance, key) for key in keys}
