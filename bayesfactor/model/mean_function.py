"""A model's prediction of the observed quantity."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.model.formula import NamedArrays


class Expression(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def names(self) -> tuple[str, ...]: ...
    def __call__(self, values: NamedArrays) -> Array: ...


@dataclass(frozen=True)
class MeanFunction:
    """Takes and returns declared units. Inside it, angles are in radians."""

    # Named intermediate results, in order, and last the observed quantity.
    steps: tuple[tuple[str, Expression], ...]
    inputs: tuple[str, ...]
    parameters: tuple[str, ...]
    in_degrees: frozenset[str]

    def __call__(self, values: Mapping[str, Array]) -> Array:
        namespace = dict(values)
        for name in self.in_degrees & namespace.keys():
            namespace[name] = np.radians(namespace[name])
        for name, expression in self.steps:
            namespace[name] = expression(namespace)
        return np.degrees(namespace[name]) if name in self.in_degrees else namespace[name]
