"""`evidence`, for any likelihood and priors."""

import hashlib
import json
import math
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesfactor.api.likelihood_runner import open_likelihood_runner, validate_call_options
from bayesfactor.arguments import DEFAULT_TOL, require_tol, resolve_seed
from bayesfactor.errors import ConvergenceWarning, InputError
from bayesfactor.inference.batch_likelihood import UserLikelihood
from bayesfactor.inference.exploration.options import build_exploration_config
from bayesfactor.inference.prior_transform import Priors, build_prior_transform
from bayesfactor.inference.result import SamplerResult
from bayesfactor.inference.target import Target
from bayesfactor.inference.tempering.driver import DEFAULT_MAX_EVALS, PATHS, sample_evidence
from bayesfactor.runs.run import Run
from bayesfactor.storage.chains import RunMetadata
from bayesfactor.storage.checkpoint import Checkpoint
from bayesfactor.version import VERSION

MIN_EVALS_PER_PARAMETER = 1000


def evidence(
    log_likelihood: Callable[[Any], Any],
    priors: Priors,
    *,
    vectorized: bool = False,
    pass_dict: bool = False,
    batch_size: int | None = None,
    tol: float = DEFAULT_TOL,
    seed: int | None = None,
    max_evals: int = DEFAULT_MAX_EVALS,
    path: str = "reference",
    search_effort: float = 1.0,
    initial_points: ArrayLike | None = None,
    periodic: Sequence[str] = (),
    n_jobs: int = 1,
    pool: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Run:
    """Estimate ln Z of a model, with its standard error and posterior draws.

    Args:
        log_likelihood: Takes a vector ordered like `priors`, and returns ln L, or -inf. It may
            return `(log_l, blobs)`, and `run.blobs` then holds the blobs of each draw.
        priors: Names mapped to frozen SciPy distributions or to fixed numbers, or a `UnitCube`.
        vectorized: The likelihood takes an (n, d) array and returns n values. Much faster.
        pass_dict: The likelihood takes a dict from the names in `priors` to their values.
        batch_size: A vectorized likelihood always gets this many points, so it compiles once.
        tol: The target standard error of ln Z. It has no effect on the mode search.
        seed: Makes the run repeatable. Without it one is drawn, and kept in `run.origin.seed`.
        max_evals: The run ends, as not converged, rather than evaluate more points than this.
        path: "reference" tempers from a fitted mixture; "prior" from the prior, at a higher cost.
        search_effort: Scales the number of draws in the mode search.
        initial_points: An (n, d) array of parameters at or near known modes.
        periodic: Names of parameters whose priors span one period. Most are detected anyway.
        n_jobs: Processes that share the calls of a slow likelihood; -1 for one per core.
        pool: An object with a `map` method that shares the calls, such as an executor.
        checkpoint: A file that keeps the work so far. The same call resumes from it, and so does
            one with another `tol`, a larger `max_evals` or a larger `search_effort`.
        progress: Show a bar once the run has taken a few seconds.

    Returns:
        The `Run`. If it has not converged, a `ConvergenceWarning` is also issued.

    Raises:
        InputError: An argument or the checkpoint is invalid, or ln L is NaN or +inf.
    """
    transform = build_prior_transform(priors)
    layout = replace(transform.layout, pass_dict=bool(pass_dict))
    likelihood = UserLikelihood(log_likelihood, bool(vectorized), layout, batch_size)
    validate_call_options(likelihood, n_jobs, pool)
    validate_precision_options(tol, max_evals, len(transform.names))
    if path not in PATHS:
        raise InputError(f"path must be {' or '.join(map(repr, PATHS))}, not {path!r}")
    config = build_exploration_config(transform, search_effort, periodic, initial_points)
    chosen_seed = resolve_seed(seed)
    settings = {
        "priors": list(map(list, [*transform.priors.items(), *layout.fixed.items()])),
        "path": path,
        "vectorized": bool(vectorized),
        "version": VERSION,
        "periodic": list(config.periodic),
        "initial_points": np.asarray(config.initial_points).tolist(),
    }
    # Each one's successive values. A run that extends a checkpoint replays the earlier ones first.
    limits: dict[str, list[Any]] = {
        "max_evals": [int(max_evals)],
        "search_effort": [config.search_effort],
    }
    with ExitStack() as stack:
        store = None
        if checkpoint is not None:
            store = Checkpoint(Path(checkpoint), settings, limits, chosen_seed, seed is None)
            stack.enter_context(closing(store))
            chosen_seed, limits = store.seed, store.limits
        first_effort, *later_efforts = limits["search_effort"]
        config = replace(config, search_effort=first_effort, later_efforts=tuple(later_efforts))
        with open_likelihood_runner(likelihood, n_jobs, pool, progress, store) as runner:
            target = Target(runner.compute_log_likelihood, transform, *limits["max_evals"])
            rng = np.random.default_rng(chosen_seed)
            sampled = sample_evidence(target, rng, tol, path, runner.report_total, config)
            sampled = runner.attach_blobs(sampled)
    origin = RunMetadata(transform.priors, chosen_seed, float(tol), fixed=layout.fixed)
    return finalize_run(sampled, origin, settings | {"search_effort": limits["search_effort"]})


def validate_precision_options(tol: float, max_evals: int, dim: int) -> None:
    require_tol(tol)
    min_evals = MIN_EVALS_PER_PARAMETER * max(2, dim)
    if not (isinstance(max_evals, Real) and min_evals <= max_evals < math.inf):
        raise InputError(
            f"max_evals must be at least {min_evals} for this model, not {max_evals!r}"
        )


def finalize_run(sampled: SamplerResult, origin: RunMetadata, settings: Mapping[str, Any]) -> Run:
    """Add the fingerprint, and warn the public function's caller if the run has not converged."""
    # A function's code and data can't be hashed reliably, so its values are hashed instead.
    digest = hashlib.sha256(json.dumps([settings, origin.tol, origin.seed]).encode())
    digest.update(sampled.posterior.log_l[:, -1].tobytes())
    if sampled.problems:
        message = "\n".join(["ln Z has not converged, so don't rely on it.", *sampled.problems])
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return Run(**vars(sampled), origin=replace(origin, fingerprint=digest.hexdigest()))
