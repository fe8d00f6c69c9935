"""One unit of a sweep's work, and the key under which its result is cached."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.design.grid import SweepCell
from bayesfactor.inference.prior_transform import draw_stratified_prior
from bayesfactor.study.digest import list_code_digests

PROBE_COUNT = 64


@dataclass(frozen=True)
class JobResult:
    """The fields are cached as JSON. A record with other fields is computed again."""

    problems: Sequence[str]
    evidence_count: int = 0
    # How many of the evidences the sampler computed.
    sampled_count: int = 0
    # As in `EvidenceBatch`.
    checks: Sequence[tuple[float, float]] = ()
    exact_inputs: Sequence[str] = ()


# A job's result, and the content of its files by name.
JobOutput = tuple[JobResult, dict[str, bytes]]


@dataclass(frozen=True, eq=False)
class Job:
    """Work on one cell."""

    kind: ClassVar[str]
    result_type: ClassVar[type[JobResult]]
    cell: SweepCell
    seed: int

    @property
    def record_name(self) -> str:
        return f"cells/{self.kind}/{self.cell.file_stem}.json"

    def list_files(self) -> list[str]:
        return []

    def get_cache_settings(self) -> object:
        """Whatever decides the result, besides the seed and the noise-free problems."""
        raise NotImplementedError

    def compute_result(self, with_files: bool) -> JobOutput:
        raise NotImplementedError

    def compute_key(self) -> str:
        cell = self.cell
        data = cell.build_noise_free_data(cell.config.models[0])
        settings = (
            cell.derive_seed(self.seed, self.kind),
            cell.config.models,
            self.get_cache_settings(),
        )
        code_digests = list_code_digests(cell.config.study, cell.config.models)
        digest = hashlib.sha256(repr((settings, code_digests)).encode())
        for model in cell.config.models:
            problem = cell.build_problem(model, data)
            # A Python function can also depend on state outside its code.
            probes = problem.prior_transform.to_parameters(
                _draw_probe_points(len(problem.parameters))
            )
            digest.update(
                problem.compute_fingerprint().encode() + problem.likelihood(probes).tobytes()
            )
        return digest.hexdigest()


def compute_cache_key(job: Job) -> str:
    """Return "" if the model raises. The job is then run, and its failure is reported."""
    try:
        return job.compute_key()
    except Exception:
        return ""


@cache
def _draw_probe_points(dim: int) -> Array:
    return draw_stratified_prior(np.random.default_rng(0), PROBE_COUNT, dim)
