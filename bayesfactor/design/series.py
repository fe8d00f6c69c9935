"""The results of one kind of job along the designs of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from bayesfactor.arrays import Array
from bayesfactor.design.grid import SweepConfig
from bayesfactor.design.job import JobResult

Result = TypeVar("Result", bound=JobResult, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class DesignSeries(Generic[Result]):
    """The results of one kind of job at each design, for one convention and instrument."""

    config: SweepConfig
    instrument: str
    cells: Sequence[Result]

    @property
    def convention(self) -> str:
        return self.config.convention

    @cached_property
    def designs(self) -> Array:
        return self.config.design_values

    @cached_property
    def problems(self) -> list[str]:
        return [
            f"{self.instrument} at {self.config.design.format_value(design)}, {message}"
            for design, cell in zip(self.designs, self.cells, strict=True)
            for message in cell.problems
        ]

    @property
    def checks(self) -> list[tuple[float, float]]:
        return [check for cell in self.cells for check in cell.checks]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.convention}, {self.instrument})"
