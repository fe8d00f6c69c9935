"""The sampler that `bilby.run_sampler(..., sampler="bayesfactor")` finds by its entry point."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from bilby.core.likelihood import _safe_likelihood_call
from bilby.core.prior import JointPrior
from bilby.core.sampler.base_sampler import NestedSampler, signal_wrapper

from bayesfactor.api.evidence import evidence
from bayesfactor.arguments import DEFAULT_TOL
from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.prior_transform import UnitCube
from bayesfactor.inference.tempering.driver import DEFAULT_MAX_EVALS
from bayesfactor.runs.run import Run

# The prior's mass within its constraints is measured to this fraction of `tol`, in batches.
CONSTRAINT_ERROR_FRACTION = 0.1
CONSTRAINT_BATCH_SIZE = 100_000
MAX_CONSTRAINT_BATCH_COUNT = 200


@dataclass(frozen=True)
class BilbyLikelihood:
    """Holds no sampler, so that a pool can pickle it."""

    likelihood: Any
    priors: Any
    fixed: dict[str, Any]
    use_ratio: bool

    def __call__(self, sampled: dict[str, float]) -> float:
        parameters = self.fixed | sampled
        # A copy, because a conversion function may add to its argument.
        if self.priors.constraint_keys and not self.priors.evaluate_constraints(dict(parameters)):
            return -np.inf
        return _safe_likelihood_call(self.likelihood, parameters, self.use_ratio)


class Bayesfactor(NestedSampler):
    """Takes the options of `bayesfactor.evidence` that `default_kwargs` lists, and `resume`."""

    sampler_name = "bayesfactor"
    sampling_seed_key = "seed"
    default_kwargs: ClassVar[dict[str, Any]] = {
        "tol": DEFAULT_TOL,
        "seed": None,
        "max_evals": DEFAULT_MAX_EVALS,
        "search_effort": 1.0,
        "initial_points": None,
        "pool": None,
        "progress": True,
        "resume": True,
    }

    @classmethod
    def get_expected_outputs(cls, outdir: str = "", label: str = "") -> tuple[list[str], list[str]]:
        stem = Path(outdir) / f"{label}_{cls.sampler_name}"
        return [f"{stem}.checkpoint", f"{stem}.h5"], []

    @signal_wrapper
    def run_sampler(self) -> Any:
        # bilby writes the options to its result file, where a pool can't go.
        pool, self.kwargs["pool"] = self.kwargs["pool"], None
        options, names = self.kwargs | {"pool": pool}, self.search_parameter_keys
        checkpoint, chain_file = map(Path, self.get_expected_outputs(self.outdir, self.label)[0])
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        if not options.pop("resume"):
            checkpoint.unlink(missing_ok=True)
        run = evidence(
            BilbyLikelihood(self.likelihood, self.priors, self.parameters, bool(self.use_ratio)),
            UnitCube(self._transform_cube, names, vectorized=True),
            pass_dict=True,
            periodic=[name for name in names if self.priors[name].boundary == "periodic"],
            n_jobs=(self.npool or 1) if pool is None else 1,
            checkpoint=checkpoint,
            **options,
        )
        if self.priors.constraint_keys:
            run = self._normalize_constraints(run)
        run.save(chain_file)
        result = self.result
        result.samples = run.posterior.points
        result.log_likelihood_evaluations = run.posterior.log_l.ravel()
        result.log_evidence, result.log_evidence_err = run.log_z, run.log_z_err
        result.num_likelihood_evaluations = run.n_evals
        result.meta_data["bayesfactor"] = {"converged": run.converged, "problems": [*run.problems]}
        return result

    def write_current_state_and_exit(self, signum: int | None = None, frame: Any = None) -> None:
        """The checkpoint commits its last values as the exception passes through the run."""
        self._log_interruption(signum)
        raise SystemExit(self.exit_code)

    def _transform_cube(self, cube: Array) -> Array:
        names = self.search_parameter_keys
        if not any(isinstance(self.priors[name], JointPrior) for name in names):
            try:
                return np.column_stack(self.priors.rescale(names, cube.T))
            except (TypeError, ValueError):
                pass  # bilby's other samplers pass one point, so a user's prior may take no array.
        return np.array([np.hstack(self.priors.rescale(names, point)) for point in cube])

    def _normalize_constraints(self, run: Run) -> Run:
        """Divide Z by the prior's mass within the constraints, as a normalised prior requires."""
        rng, names = np.random.default_rng([run.origin.seed, 1]), self.search_parameter_keys
        allowed_count, draw_count, error = 0, 0, math.inf
        for _ in range(MAX_CONSTRAINT_BATCH_COUNT):
            points = self._transform_cube(rng.random((CONSTRAINT_BATCH_SIZE, len(names))))
            columns = dict(zip(names, points.T, strict=True))
            columns |= {n: np.full(len(points), value) for n, value in self.parameters.items()}
            allowed_count += int(np.count_nonzero(self.priors.evaluate_constraints(columns)))
            draw_count += len(points)
            error = math.sqrt(1 / allowed_count - 1 / draw_count) if allowed_count else math.inf
            if error < CONSTRAINT_ERROR_FRACTION * self.kwargs["tol"]:
                break
        if not allowed_count:
            raise InputError(f"none of {draw_count:,} draws from the prior meets its constraints")
        assert run.ladder
        estimates = run.ladder.estimates.shift_log_z(math.log(draw_count / allowed_count))
        return replace(run, ladder=replace(run.ladder, estimates=estimates.add_error(error)))
