"""The maximum a posteriori (MAP) estimate, which under broad priors is the least-squares fit."""

import numpy as np
from scipy import optimize

from bayesfactor.arrays import Array
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.runs.run import Run

# In posterior standard deviations.
FINITE_DIFFERENCE_STEP = 1e-4
# Far beyond any draw, so that the line search backtracks from points outside the support.
OUT_OF_BOUNDS_COST = 1e6
# In the log density. It places the mode to about a thousandth of its local width.
SIMPLEX_TOLERANCE = 1e-7


def find_map_estimate(problem: InferenceProblem, run: Run) -> dict[str, float]:
    """Maximize from the best draw. The density is that of the parameters as they are written."""
    draws = run.posterior.points

    def compute_log_prior(points: Array) -> Array:
        pairs = zip(problem.priors.values(), points.T, strict=True)
        return np.sum([prior.logpdf(values) for prior, values in pairs], axis=0)

    log_densities = run.posterior.log_l.ravel() + compute_log_prior(draws)
    start, max_log_density = draws[log_densities.argmax()], log_densities.max()
    sds = draws.std(axis=0)
    if not (sds > 0).all():
        # Chains that never moved give no step scale. The run reports them as not converged.
        return dict(zip(problem.parameters, start.tolist(), strict=True))
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((draws / sds).T)))
    whitening = (axes * np.sqrt(np.abs(variances))).T * sds
    dim = len(start)
    stencil = FINITE_DIFFERENCE_STEP * np.concatenate(
        [np.zeros((1, dim)), np.eye(dim), -np.eye(dim)]
    )

    out_of_bounds_positions = []

    def compute_costs(points: Array) -> Array:
        return max_log_density - compute_log_prior(points) - problem.likelihood(points)

    def compute_cost_and_gradient(position: Array) -> tuple[float, Array]:
        costs = compute_costs(start + (position + stencil) @ whitening)
        if not np.isfinite(costs).all():
            out_of_bounds_positions.append(position)
            return OUT_OF_BOUNDS_COST, np.zeros(dim)
        return costs[0], (costs[1 : dim + 1] - costs[dim + 1 :]) / (2 * FINITE_DIFFERENCE_STEP)

    optimum = optimize.minimize(compute_cost_and_gradient, np.zeros(dim), jac=True, tol=1e-3)
    mode = start + optimum.x @ whitening if optimum.fun < 0 else start
    if out_of_bounds_positions and not optimum.success:
        # BFGS stalls at a prior's limit, along which the simplex method can still move.
        limits = [prior.support() for prior in problem.priors.values()]
        mode = optimize.minimize(
            lambda point: min(compute_costs(point[None])[0], OUT_OF_BOUNDS_COST),
            mode,
            method="Nelder-Mead",
            bounds=limits,
            options={"xatol": np.inf, "fatol": SIMPLEX_TOLERANCE},
        ).x
    return dict(zip(problem.parameters, mode.tolist(), strict=True))
