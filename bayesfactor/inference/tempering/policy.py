"""What the driver does next, as a pure function of the state of the run."""

import math
from dataclasses import dataclass
from enum import Enum, auto

from bayesfactor.inference.tempering.config import MIN_STEP_COUNT, STEP_COUNT

# A run that has reached `tol` doubles in length this often, at most, to pass its other checks.
MAX_DOUBLING_COUNT = 3
# A run that needs this many times its planned steps costs more than a refit and a restart.
REFIT_STEP_RATIO = 4
# A draw that carries this multiple of `tol`, as a fraction of Z, may lie in an unknown mode.
OUTLIER_WEIGHT = 0.2


class Action(Enum):
    OPTIMIZE_OUTLIERS = auto()
    REFIT = auto()
    EXTEND = auto()
    CHECK = auto()
    DOUBLE = auto()
    FINISH = auto()


@dataclass(frozen=True)
class RunState:
    tol: float
    log_z_err: float
    # The fraction of Z that the heaviest independent draw carries.
    max_normalized_weight: float
    step_count: int
    planned_step_count: int
    affordable_step_count: int
    doubling_count: int = 0
    may_refit: bool = True
    # These two describe the present samples, and are reset when the chains advance.
    has_optimized_outliers: bool = False
    passes_checks: bool | None = None

    @property
    def required_step_count(self) -> int:
        """The steps that would bring the error to `tol`, with a margin of a tenth."""
        return max(
            STEP_COUNT, math.ceil(1.1 * self.step_count * min(self.log_z_err / self.tol, 1e3) ** 2)
        )

    @property
    def extended_step_count(self) -> int:
        """At most four times the present length, since the error itself is an estimate."""
        minimum = self.step_count + MIN_STEP_COUNT
        return min(max(self.required_step_count, minimum), 4 * self.step_count)


def choose_next_action(state: RunState) -> Action:
    completed_fraction = min(1, state.step_count / state.planned_step_count)
    has_outlier = state.max_normalized_weight * completed_fraction > OUTLIER_WEIGHT * state.tol
    if state.may_refit and has_outlier and not state.has_optimized_outliers:
        return Action.OPTIMIZE_OUTLIERS
    if state.may_refit and state.required_step_count > REFIT_STEP_RATIO * state.planned_step_count:
        return Action.REFIT
    can_extend = state.affordable_step_count > 0
    if can_extend and (not state.log_z_err <= state.tol or state.step_count < STEP_COUNT):
        return Action.EXTEND
    if state.passes_checks is None:
        return Action.CHECK
    if state.passes_checks or not can_extend or state.doubling_count == MAX_DOUBLING_COUNT:
        return Action.FINISH
    return Action.REFIT if state.may_refit and state.doubling_count else Action.DOUBLE
