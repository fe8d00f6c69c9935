"""Validation of the arguments that several public functions share."""

import math
import secrets
from collections.abc import Collection
from numbers import Integral, Real

from bayesfactor.errors import InputError
from bayesfactor.formatting import format_suggestion

DEFAULT_TOL = 0.01


def resolve_seed(seed: int | None) -> int:
    if seed is None:
        return secrets.randbits(32)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    return int(seed)


def require_tol(tol: float) -> None:
    if not (isinstance(tol, Real) and 0 < tol < math.inf):
        raise InputError(f"tol must be a positive number, not {tol!r}")


def require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InputError(
            f"unknown {kind} {name!r}.{format_suggestion(name, choices)} Choose from "
            f"{', '.join(choices)}"
        )
