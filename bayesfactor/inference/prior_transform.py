"""Coordinates u without bounds, in which every prior is a standard normal."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.parameter_layout import ParameterLayout, list_component_names
from bayesfactor.inference.quantiles import FLOAT_LIMIT_Z, QuantileStack, build_quantile_function
from bayesfactor.inference.vector_priors import expand_prior

MAX_PARAMETERS = 100
# Φ(u) rounds to 1 just above this.
CUBE_LIMIT_Z = 8.0
# Narrows the range of u to 1e-14.
BISECTION_STEPS = 53


@dataclass(frozen=True)
class UnitCube:
    """Dependent priors, given as a map from the unit cube to the parameters.

    `transform` takes one point or, with `vectorized=True`, an (n, d) array.
    """

    transform: Callable[[Array], Any]
    names: Sequence[str]
    vectorized: bool = False

    def __call__(self, u: Array) -> Array:
        cube = special.ndtr(u)
        # Each result is copied at once, because the transform may overwrite it in its next call.
        copies = (np.array(self.transform(point), dtype=float) for point in cube)
        results = self.transform(cube) if self.vectorized else list(copies)
        parameters = np.array(results, dtype=float)
        if parameters.shape != cube.shape:
            raise InputError(
                f"the prior transform must return {len(self.names)} numbers, one for "
                f"each name; for {len(cube)} points it gave shape {parameters.shape}"
            )
        return parameters


Priors = Mapping[str, Any] | UnitCube


@dataclass(frozen=True)
class PriorTransform:
    # Each parameter's prior in words, in the order that the likelihood expects.
    priors: dict[str, str]
    to_parameters: Callable[[Array], Array]
    # Lowest and highest u, shaped (2, d), that floating point can turn into parameters.
    representable_bounds: Array
    # Whether each prior has a finite range. The unit cube counts as one.
    is_bounded: Array
    layout: ParameterLayout = field(default_factory=ParameterLayout)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.priors)

    @property
    def may_have_tails(self) -> Array:
        return ~self.is_bounded | isinstance(self.to_parameters, UnitCube)

    def find_range(self, index: int) -> tuple[float, float]:
        """Return the ends of a bounded parameter's prior."""
        u = np.zeros((2, len(self.names)))
        u[:, index] = -CUBE_LIMIT_Z, CUBE_LIMIT_Z
        low, high = sorted(self.to_parameters(u)[:, index].tolist())
        return low, high

    def find_coordinates(self, parameters: Array) -> Array:
        """Invert the transform at (n, d) parameters, by bisection in one coordinate at a time.

        One sweep is exact for independent priors, and d sweeps for a triangular transform.
        """
        u = np.zeros(parameters.shape)
        bounds = np.clip(self.representable_bounds, -FLOAT_LIMIT_Z, FLOAT_LIMIT_Z)
        for _ in range(2 * len(self.names) + 1):
            previous = u.copy()
            for index in range(len(self.names)):
                u[:, index] = self._bisect_coordinate(u, index, parameters[:, index], bounds)
            if np.abs(u - previous).max() < 1e-9:
                break
        return u

    def _bisect_coordinate(self, u: Array, index: int, expected: Array, bounds: Array) -> Array:
        def evaluate_parameter(values: Array | float) -> Array:
            trial = u.copy()
            trial[:, index] = values
            return self.to_parameters(trial)[:, index]

        direction = np.sign(evaluate_parameter(1.0) - evaluate_parameter(-1.0))
        low, high = np.repeat(bounds[:, index, None], len(u), axis=1)
        for _ in range(BISECTION_STEPS):
            middle = (low + high) / 2
            below = direction * (evaluate_parameter(middle) - expected) < 0
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        # A coordinate without effect, such as the last of a Dirichlet prior, takes its median.
        return np.where(direction == 0, 0, middle)


def build_prior_transform(priors: Priors) -> PriorTransform:
    if not isinstance(priors, Mapping | UnitCube):
        raise InputError(
            "priors must be a dict from names to SciPy distributions, or "
            "bayesfactor.UnitCube(transform, names)"
        )
    if not isinstance(priors, UnitCube):
        return _combine_priors(priors)
    _validate_names(names := list(priors.names))
    bounds = np.tile([[-FLOAT_LIMIT_Z], [CUBE_LIMIT_Z]], len(names))
    descriptions = dict.fromkeys(names, "unit-cube transform")
    layout = ParameterLayout(dict.fromkeys(names, ()))
    return PriorTransform(descriptions, priors, bounds, np.ones(len(names), dtype=bool), layout)


def _validate_names(names: list[str]) -> None:
    if not 1 <= len(names) <= MAX_PARAMETERS:
        raise InputError(
            f"a model needs 1 to {MAX_PARAMETERS} parameters that are not fixed, not {len(names)}"
        )
    if len(set(names)) < len(names) or not all(isinstance(n, str) and n for n in names):
        raise InputError(f"parameter names must be distinct, non-empty strings, not {names}")


def _combine_priors(priors: Mapping[str, Any]) -> PriorTransform:
    names: list[str] = []
    shapes: dict[str, tuple[int, ...]] = {}
    quantiles: list[Any] = []
    fixed, descriptions, couplings = {}, [], []
    for name, prior in priors.items():
        if isinstance(prior, Real) and math.isfinite(prior):
            shapes[name], fixed[name] = (), float(prior)
            continue
        try:
            expanded = expand_prior(prior)
            quantiles += map(build_quantile_function, expanded.components)
        except InputError as error:
            raise InputError(f"the prior of {name} can't be used: {error}") from None
        if expanded.couple:
            couplings.append((slice(len(names), len(quantiles)), expanded.couple))
        shapes[name] = expanded.shape
        names += list_component_names(name, expanded.shape)
        descriptions += expanded.descriptions
    _validate_names(names)
    stack = QuantileStack(quantiles)
    return PriorTransform(
        dict(zip(names, descriptions, strict=True)),
        partial(_apply_couplings, stack, couplings) if couplings else stack,
        np.array([quantile.representable_bounds for quantile in quantiles]).T,
        np.array([quantile.is_bounded for quantile in quantiles]),
        ParameterLayout(shapes, fixed),
    )


def _apply_couplings(
    stack: QuantileStack, couplings: list[tuple[slice, Callable[[Array], Array]]], u: Array
) -> Array:
    parameters = stack(u)
    for columns, couple in couplings:
        parameters[:, columns] = couple(parameters[:, columns])
    return parameters


def compute_log_prior(u: Array) -> Array:
    return -0.5 * (np.einsum("...i,...i->...", u, u) + u.shape[-1] * math.log(2 * math.pi))


def draw_stratified_prior(rng: np.random.Generator, count: int, dim: int) -> Array:
    """A Latin hypercube, which leaves smaller gaps than independent draws."""
    strata = rng.permuted(np.tile(np.arange(count), (dim, 1)), axis=1).T
    return special.ndtri((strata + rng.uniform(1e-12, 1, (count, dim))) / count)
