"""`estimate_evidence_from_samples`, for a posterior that another sampler has drawn from."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesfactor.api.evidence import finalize_run, validate_precision_options
from bayesfactor.api.likelihood_runner import open_likelihood_runner, validate_call_options
from bayesfactor.arguments import DEFAULT_TOL, resolve_seed
from bayesfactor.errors import InputError
from bayesfactor.inference.batch_likelihood import UserLikelihood
from bayesfactor.inference.parameter_layout import ParameterLayout
from bayesfactor.inference.samples.driver import describe_bounds, sample_evidence_from_draws
from bayesfactor.inference.samples.parsing import Bounds, parse_samples
from bayesfactor.inference.target import UndefinedLikelihoodError
from bayesfactor.inference.tempering.driver import DEFAULT_MAX_EVALS
from bayesfactor.runs.run import Run
from bayesfactor.storage.chains import RunMetadata


def estimate_evidence_from_samples(
    log_density: Callable[[Any], Any],
    samples: Any,
    bounds: Bounds | None = None,
    *,
    names: Sequence[str] | None = None,
    vectorized: bool = False,
    pass_dict: bool = False,
    batch_size: int | None = None,
    tol: float = DEFAULT_TOL,
    seed: int | None = None,
    max_evals: int = DEFAULT_MAX_EVALS,
    n_jobs: int = 1,
    pool: Any = None,
    progress: bool = True,
) -> Run:
    """Estimate ln Z from existing posterior draws. The other arguments are those of `evidence`.

    Args:
        log_density: ln(likelihood × prior), with all constants, as a function of a vector that is
            ordered like the samples.
        samples: Equally weighted draws: a dict of arrays, an (n, d) array or ArviZ data.
        bounds: Names mapped to (low, high), outside which the density is not called. Either end
            may be None.
        names: The variables of `samples` to use, in order, or the names of an array's columns.

    Returns:
        A `Run` with new draws. If it has not converged, or if `samples` disagree with
        `log_density`, a `ConvergenceWarning` is also issued.

    Raises:
        InputError: An argument is invalid, or the density is NaN or +inf, or -inf at a draw.
    """
    given = parse_samples(samples, names, {} if bounds is None else bounds)
    layout = ParameterLayout(given.shapes, pass_dict=bool(pass_dict))
    likelihood = UserLikelihood(log_density, bool(vectorized), layout, batch_size)
    validate_call_options(likelihood, n_jobs, pool)
    validate_precision_options(tol, max_evals, len(given.names))
    origin = RunMetadata(describe_bounds(given), resolve_seed(seed), float(tol))
    rng = np.random.default_rng(origin.seed)
    try:
        with open_likelihood_runner(likelihood, n_jobs, pool, progress) as runner:
            sampled = sample_evidence_from_draws(
                runner.compute_log_likelihood, given, rng, tol, int(max_evals), runner.report_total
            )
            sampled = runner.attach_blobs(sampled)
    except UndefinedLikelihoodError as error:
        raise InputError(
            f"log_density is NaN or +inf at {error.location}. Return -inf where parameters are "
            "impossible, or exclude them with bounds"
        ) from None
    return finalize_run(sampled, origin, origin.priors)
