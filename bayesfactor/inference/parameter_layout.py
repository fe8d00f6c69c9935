"""The mapping from the sampler's flat vector to the argument that a user's function takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayesfactor.arrays import Array


@dataclass(frozen=True)
class ParameterLayout:
    # The shape of every parameter, fixed ones included, in the user's order.
    shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    fixed: Mapping[str, float] = field(default_factory=dict)
    pass_dict: bool = False

    def build_arguments(self, points: Array) -> Any:
        """Return (n, d) `points` with the fixed values inserted, as an array or a dict."""
        if not (self.fixed or self.pass_dict):
            return points
        columns, start = {}, 0
        for name, shape in self.shapes.items():
            if name in self.fixed:
                columns[name] = np.full(len(points), self.fixed[name])
            else:
                end = start + math.prod(shape)
                columns[name], start = points[:, start:end].reshape(len(points), *shape), end
        if self.pass_dict:
            return columns
        return np.hstack([column.reshape(len(points), -1) for column in columns.values()])

    def list_point_arguments(self, points: Array) -> Any:
        """Return a sequence with the argument for each row of `points`."""
        arguments = self.build_arguments(points)
        if not self.pass_dict:
            return arguments
        rows = zip(*arguments.values(), strict=True)
        return [dict(zip(arguments, row, strict=True)) for row in rows]


def list_component_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Return `name` for a scalar, and otherwise "name[0]" or "name[0,0]" onwards, in C order."""
    if not shape:
        return [name]
    return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(shape)]


def find_components(name: str, names: tuple[str, ...]) -> tuple[list[int], tuple[int, ...]]:
    """Return the indices in `names` of the components of `name`, if any, and its shape."""
    if name in names:
        return [names.index(name)], ()
    indices = [i for i, other in enumerate(names) if other.startswith(f"{name}[")]
    last = names[indices[-1]][len(name) + 1 : -1].split(",") if indices else []
    shape = tuple(int(text) + 1 for text in last if text.isdecimal())
    is_complete = [names[i] for i in indices] == list_component_names(name, shape)
    return (indices, shape) if is_complete else ([], ())
