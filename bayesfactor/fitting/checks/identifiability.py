"""Parameters that the data fix only in combination, such as r²/g.

They show as directions in which no prediction moves: the null space of the model's Jacobian.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.model.likelihood import Likelihood
from bayesfactor.runs.run import Run

# Of a posterior standard deviation, for central differences.
FINITE_DIFFERENCE_STEP = 1e-3
# Relative sizes below this are rounding error.
RELATIVE_TOLERANCE = 1e-5
MAX_ROWS = 2000
# A quantity that was measured once is as good as a parameter if its relative error reaches this.
MIN_RELATIVE_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class Degeneracy:
    """Parameters that the data fix only together, or a single one that they don't constrain."""

    names: list[str]
    # The `names` that are measured inputs, and have no posterior draws.
    unsampled: list[str]
    # The combination is a product of powers, a weighted sum, or neither.
    powers: Array | None = None
    coefficients: Array | None = None
    # Of the combination, if it has such a form and every name is sampled.
    draws: Array | None = None


def find_degeneracies(problem: InferenceProblem, run: Run) -> list[Degeneracy]:
    """Return each unconstrained parameter, and then each combination."""
    free_names = [
        name
        for name in problem.mean_parameters
        if name not in problem.nuisance_inputs and not problem.parameters[name].switch
    ]
    if not free_names:
        return []
    imprecise = _find_imprecise_inputs(problem)
    names = list(dict.fromkeys([*free_names, *imprecise]))
    draws, likelihood = run.posterior.points, problem.thin_likelihood(MAX_ROWS)
    # A second point shows whether the combination keeps its form.
    points = np.array([run.posterior.best_point, draws[len(draws) // 2]])
    sds = draws.std(axis=0)
    for name, (value, error) in imprecise.items():
        if name not in likelihood.names:
            likelihood = replace(likelihood, names=(*likelihood.names, name))
            points = np.column_stack([points, [value, value + error]])
            sds = np.append(sds, error)
    indices = [likelihood.names.index(name) for name in names]
    jacobians = [_compute_jacobian(likelihood, point, indices, sds) for point in points]
    if not np.isfinite(jacobians).all():
        return []
    directions, check_directions = (_compute_row_echelon_form(jacobian) for jacobian in jacobians)
    if directions.keys() != check_directions.keys():
        return []
    degeneracies = [
        Degeneracy([name], [])
        for column, name in enumerate(free_names)
        if not any(jacobian[:, column].any() for jacobian in jacobians)
    ]
    for pivot, slopes in directions.items():
        if pivot < len(free_names) and len(used := np.flatnonzero(slopes)) > 1:
            both = np.array([slopes[used], check_directions[pivot][used]])
            values = points[:, indices][:, used]
            degeneracies.append(
                _identify_combination([names[column] for column in used], both, values, run)
            )
    return degeneracies


def _find_imprecise_inputs(problem: InferenceProblem) -> dict[str, tuple[float, float]]:
    """Each such quantity's value and error."""
    return {
        name: (float(column.value), float(column.error))
        for name, column in problem.likelihood.columns.items()
        if column.shared
        and column.error is not None
        and column.error >= MIN_RELATIVE_ERROR * abs(column.value)
    }


def _compute_jacobian(
    likelihood: Likelihood, point: Array, indices: list[int], sds: Array
) -> Array:
    # In a wide posterior, a step must also be small beside the value.
    steps = FINITE_DIFFERENCE_STEP * np.where(point == 0, sds, np.minimum(sds, np.abs(point) / 10))
    offsets = np.diag(steps)[indices]
    with np.errstate(all="ignore"):
        mean = likelihood.predict(np.concatenate([point + offsets, point - offsets])).mean
        return (mean[:, : len(indices)] - mean[:, len(indices) :]) / (2 * steps[indices])


def _compute_row_echelon_form(jacobian: Array) -> dict[int, Array]:
    """The Jacobian in reduced row echelon form: each independent column, with its dependants."""
    norms = np.linalg.norm(jacobian, axis=0)
    columns = jacobian / np.where(norms, norms, 1)
    pivots: list[int] = []
    for column in range(len(norms)):
        if np.linalg.matrix_rank(columns[:, [*pivots, column]], RELATIVE_TOLERANCE / 100) > len(
            pivots
        ):
            pivots.append(column)
    coefficients = np.linalg.lstsq(columns[:, pivots], columns)[0]
    coefficients[np.abs(coefficients) < RELATIVE_TOLERANCE] = 0
    return {
        pivot: row * norms / norms[pivot] for pivot, row in zip(pivots, coefficients, strict=True)
    }


def _identify_combination(names: list[str], slopes: Array, values: Array, run: Run) -> Degeneracy:
    """`slopes` and `values` have a row for each of two points."""
    unsampled = [name for name in names if name not in run.posterior.names]
    draws = np.array([run.posterior[name] for name in names if name not in unsampled]).T
    powers = slopes * values / (slopes * values)[:, :1]
    exponents = [Fraction(power).limit_denominator(6) for power in powers[0]]
    if all(exponents) and np.allclose(
        powers, np.array(exponents, dtype=float), RELATIVE_TOLERANCE, 0
    ):
        whole = np.array(exponents) * int(np.lcm.reduce([e.denominator for e in exponents]))
        whole = whole.astype(int) * (1 if max(whole, key=abs) > 0 else -1)
        combined = None if unsampled else (draws**whole).prod(axis=1)
        return Degeneracy(names, unsampled, powers=whole, draws=combined)
    if np.allclose(slopes[0], slopes[1], RELATIVE_TOLERANCE, 0):
        combined = None if unsampled else draws @ slopes[0]
        return Degeneracy(names, unsampled, coefficients=slopes[0], draws=combined)
    return Degeneracy(names, unsampled)
