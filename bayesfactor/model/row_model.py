"""The distribution of each row on its own, with chosen input errors integrated numerically.

The methods take arrays by name, which broadcast against each other: the parameters, the inputs,
and the row's own numbers under the keys below.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.model.mean_function import MeanFunction
from bayesfactor.model.noise import (
    ContinuousDistribution,
    CountDistribution,
    Noise,
    RowDistribution,
)
from bayesfactor.model.row_quadrature import integrate_over_error

# No formula can use these names. An input's per-row error is under its name plus ERROR_KEY.
RESPONSE_KEY, VARIANCE_KEY, ERROR_KEY = "<response>", "<variance>", "<error>"
# The tie fraction of a count, and an upper bound on the statistic that is being integrated.
_TIE_KEY, _MAXIMUM_KEY = "<tie>", "<maximum>"
# The fraction of its error that an input is moved by, to differentiate the curve.
FINITE_DIFFERENCE_STEP = 1e-4

Arrays = Mapping[str, Array]
# The logarithm of a density or probability.
_LogStatistic = Callable[[RowDistribution, Arrays], Array]


@dataclass(frozen=True, eq=False)
class RowModel:
    curve: MeanFunction
    noise: Noise
    # Inputs whose error is integrated numerically, and the limits of their true values.
    integrated: Mapping[str, tuple[float, float]]

    def build_distribution(self, values: Arrays) -> RowDistribution:
        """Propagate the per-row errors in `values` to first order. Counts ignore them."""
        mean, variance = self.curve(values), values[VARIANCE_KEY]
        for name in () if self.noise.counts else self.curve.inputs:
            if name + ERROR_KEY in values:
                moved = values[name] + FINITE_DIFFERENCE_STEP * values[name + ERROR_KEY]
                shift = (self.curve({**values, name: moved}) - mean) / FINITE_DIFFERENCE_STEP
                variance = variance + (shift / mean if self.noise.logarithmic else shift) ** 2
        return self._add_noise(np.log(mean) if self.noise.logarithmic else mean, variance, values)

    def compute_moments(self, values: Arrays) -> tuple[Array, Array]:
        """Return the curve's value and a variance about it, which stays finite at a limit.

        An integrated input adds the mean squared change of the curve over ± its error.
        """
        centre = dict(values)
        errors = {name: centre.pop(name + ERROR_KEY) for name in self.integrated}
        centre |= {name: np.clip(values[name], *ends) for name, ends in self.integrated.items()}
        distribution = self.build_distribution(centre)
        variance = distribution.variance
        for name, sign in product(self.integrated, (-1, 1)):
            moved = np.clip(centre[name] + sign * errors[name], *self.integrated[name])
            change = self.build_distribution(centre | {name: moved}).mean - distribution.mean
            variance = variance + 0.5 * np.where(np.isfinite(change), change, 0) ** 2
        return distribution.mean, variance

    def compute_log_densities(self, values: Arrays) -> Array:
        """Return the log density of each response, or −∞ where the curve has no value."""
        noise = self._add_noise(values[RESPONSE_KEY], values[VARIANCE_KEY], values)
        return self._integrate_inputs(
            lambda distribution, arrays: distribution.compute_log_density(arrays[RESPONSE_KEY]),
            {**values, _MAXIMUM_KEY: noise.compute_max_log_density(values[RESPONSE_KEY])},
            tuple(self.integrated),
        )

    def compute_normal_scores(self, values: Arrays, tie_fraction: Array | float) -> Array:
        """Return each response's quantile residual, which is standard normal if the model holds."""
        values = {**values, _TIE_KEY: np.asarray(tie_fraction), _MAXIMUM_KEY: np.zeros(())}

        def compute_score(distribution: RowDistribution, arrays: Arrays) -> Array:
            return distribution.compute_normal_score(arrays[RESPONSE_KEY], arrays[_TIE_KEY])

        def compute_log_tail(sign: int) -> Array:
            return self._integrate_inputs(
                lambda *arguments: special.log_ndtr(sign * compute_score(*arguments)),
                values,
                tuple(self.integrated),
            )

        if not self.integrated:
            return compute_score(self.build_distribution(values), values)
        below, above = compute_log_tail(1), compute_log_tail(-1)
        log_tail = np.minimum(below, above) - np.logaddexp(below, above)
        return np.sign(above - below) * special.ndtri_exp(log_tail)

    def _add_noise(self, mean: Array, variance: Array, values: Arrays) -> RowDistribution:
        scatter = values[self.noise.scatter] if self.noise.scatter else None
        if self.noise.counts:
            return CountDistribution.from_prediction(mean, scatter)
        dof = values[self.noise.dof] if self.noise.dof else None
        return ContinuousDistribution(
            mean, variance if scatter is None else variance + scatter**2, dof
        )

    def _integrate_inputs(
        self, statistic: _LogStatistic, values: Arrays, pending: tuple[str, ...]
    ) -> Array:
        """Return ln of the mean of exp(`statistic`) over the true values of `pending` inputs."""
        if not pending:
            return _replace_nan(statistic(self.build_distribution(values), values))
        name, inner = pending[0], pending[1:]
        shape = np.broadcast_shapes(*(np.shape(array) for array in values.values()))

        def flatten_array(array: Array) -> Array:
            return np.broadcast_to(array, shape).ravel()

        constants = {key: array.reshape(()) for key, array in values.items() if array.size == 1}
        varying = {key: flatten_array(array) for key, array in values.items() if array.size > 1}

        def evaluate_integrand(z: Array, indices: Array) -> tuple[Array, Callable[[], Array]]:
            moved = constants | {key: array[indices] for key, array in varying.items()}
            moved[name] = moved[name] + moved.pop(name + ERROR_KEY) * z
            # The `inner` inputs widen the integrand by about their first-order variance.
            distribution = self.build_distribution(moved)

            def compute_statistic() -> Array:
                if inner:
                    return self._integrate_inputs(statistic, moved, inner)
                return _replace_nan(statistic(distribution, moved))

            return distribution.compute_residual(moved[RESPONSE_KEY]), compute_statistic

        lower, upper = (
            # A row without an error has infinite limits, even if it lies on one.
            np.nan_to_num((limit - values[name]) / values[name + ERROR_KEY], nan=infinity)
            for limit, infinity in zip(self.integrated[name], (-np.inf, np.inf), strict=True)
        )
        limits = np.array([flatten_array(lower), flatten_array(upper)])
        log_integrals = integrate_over_error(
            evaluate_integrand, limits, flatten_array(values[_MAXIMUM_KEY])
        )
        log_mass = np.log(special.ndtr(upper) - special.ndtr(lower))
        return _replace_nan(log_integrals.reshape(shape) - log_mass)


def _replace_nan(log_values: Array) -> Array:
    return np.where(log_values < np.inf, log_values, -np.inf)
