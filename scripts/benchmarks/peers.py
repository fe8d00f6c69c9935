"""Other evidence codes at their default settings, batched where they allow it."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from problems import Problem
from scipy import special

from bayesfactor.arrays import Array
from bayesfactor.inference.quantiles import QuantileStack, build_quantile_function

# UltraNest's manual advises a step sampler from about this many parameters.
STEP_SAMPLER_DIM = 10


class UnitCubeLikelihood:
    """A problem as a likelihood on the unit cube, with a fast prior transform and a counter."""

    def __init__(self, problem: Problem, least_dim: int = 1) -> None:
        self.problem, self.n_evals = problem, 0
        priors = list(problem.priors.values())
        self.used, self.dim = len(priors), max(len(priors), least_dim)
        self._maps = [
            (np.flatnonzero([other is prior for other in priors]), _build_cube_transform(prior))
            for prior in dict.fromkeys(priors)
        ]

    def __call__(self, cube: Array) -> Array:
        self.n_evals += len(cube)
        parameters = np.empty((len(cube), self.used))
        for columns, transform in self._maps:
            parameters[:, columns] = transform(cube[:, columns])
        return np.maximum(self.problem.log_likelihood(parameters), -1e100)


def _build_cube_transform(prior: Any) -> Callable[[Array], Array]:
    if prior.dist.name == "uniform":
        low, high = prior.support()
        return lambda cube: low + (high - low) * cube
    quantile = QuantileStack([build_quantile_function(prior)])
    return lambda cube: quantile(special.ndtri(cube).reshape(-1, 1)).reshape(cube.shape)


def run_dynesty(problem: Problem, seed: int) -> tuple[float, int]:
    import dynesty

    cube = UnitCubeLikelihood(problem)
    sampler = dynesty.NestedSampler(
        lambda x: cube(x[None])[0], lambda x: x, cube.dim, rstate=np.random.default_rng(seed)
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1], cube.n_evals


def run_ultranest(problem: Problem, seed: int) -> tuple[float, int]:
    import ultranest
    from ultranest import stepsampler

    logging.disable(logging.WARNING)
    np.random.seed(seed)  # noqa: NPY002 (UltraNest uses the global state)
    cube = UnitCubeLikelihood(problem)
    sampler = ultranest.ReactiveNestedSampler(list(problem.priors), cube, vectorized=True)
    if cube.dim >= STEP_SAMPLER_DIM:
        sampler.stepsampler = stepsampler.SliceSampler(
            2 * cube.dim, generate_direction=stepsampler.generate_mixture_random_direction
        )
    return sampler.run(show_status=False, viz_callback=False)["logz"], cube.n_evals


def run_nautilus(problem: Problem, seed: int) -> tuple[float, int]:
    import nautilus

    # It needs two dimensions, so a problem with one gets an idle second parameter.
    cube = UnitCubeLikelihood(problem, least_dim=2)
    sampler = nautilus.Sampler(lambda x: x, cube, n_dim=cube.dim, vectorized=True, seed=seed)
    sampler.run()
    return sampler.log_z, cube.n_evals


def run_reddemcee(problem: Problem, seed: int) -> tuple[float, int]:
    """It has no default size, so: 20 rungs, 32 walkers or 2d + 2, and 1000 steps, half kept."""
    import reddemcee

    np.random.seed(seed)  # noqa: NPY002 (reddemcee uses the global state)
    cube = UnitCubeLikelihood(problem)
    walkers = max(32, 2 * cube.dim + 2)
    sampler = reddemcee.PTSampler(
        walkers,
        cube.dim,
        lambda x: cube(x[None])[0],
        lambda x: 0.0 if x.min() > 0 and x.max() < 1 else -np.inf,
        ntemps=20,
    )
    start = np.random.default_rng(seed).random((20, walkers, cube.dim))
    sampler.run_mcmc(start, nsweeps=500, nsteps=1)
    sampler.select_adjustment("NONE")
    sampler.run_mcmc(None, nsweeps=500, nsteps=1)
    return sampler.get_evidence_hybrid(discard=500)[0], cube.n_evals


PEERS = {
    "dynesty": run_dynesty,
    "ultranest": run_ultranest,
    "nautilus": run_nautilus,
    "reddemcee": run_reddemcee,
}
