"""One model set against one data set: its likelihood, its priors, and runs of the sampler."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.noise_priors import (
    build_scatter_parameter,
)
from bayesfactor.inference.exploration.config import ExplorationConfig
from bayesfactor.inference.prior_transform import PriorTransform, build_prior_transform
from bayesfactor.inference.result import SamplerResult
from bayesfactor.inference.target import Target
from bayesfactor.inference.tempering.driver import DEFAULT_MAX_EVALS, sample_evidence
from bayesfactor.model.data import ERROR_SUFFIX, Dataset, Measurement
from bayesfactor.model.likelihood import Likelihood, Noise
from bayesfactor.model.noise import NoiseKind
from bayesfactor.model.priors import build_prior
from bayesfactor.runs.run import Run
from bayesfactor.storage.chains import RunMetadata
from bayesfactor.study.definition import Parameter, Study
from bayesfactor.version import VERSION

# Student-t noise infers its degrees of freedom. Any fixed ν gives way once more than 1/(ν + 1) of
# the rows are outliers, and a small one would waste clean data.
DOF = "noise_dof"
DOF_RANGE = (1.0, 30.0)
EXACT_TREATMENTS = ("parameter", "integrated")
PLACEHOLDER = "(none)"


@dataclass(frozen=True, eq=False)
class InferenceProblem:
    study: Study
    model: str
    likelihood: Likelihood
    # In the likelihood's order.
    parameters: Mapping[str, Parameter]
    # Quantities that are parameters only so that their errors are treated exactly.
    nuisance_inputs: frozenset[str] = frozenset()
    # Input errors stay at first order even where that changes ln Z, as in the pendulum paper.
    first_order: bool = False

    @property
    def mean_parameters(self) -> tuple[str, ...]:
        """The parameters that move the prediction, as opposed to those of the noise."""
        curve = self.likelihood.curve
        return tuple(name for name in self.parameters if name in curve.parameters + curve.inputs)

    @property
    def fitted_parameter_count(self) -> int:
        """The number of the formula's parameters that use up a degree of freedom."""
        return sum(not self.parameters[name].switch for name in self.likelihood.curve.parameters)

    @property
    def can_infer_noise(self) -> bool:
        """Whether the rows outnumber the parameters, or the study gives the scatter a prior."""
        likelihood = self.likelihood
        has_prior = self.study.scatter in self.study.parameters and not likelihood.noise.logarithmic
        return has_prior or likelihood.row_count > self.fitted_parameter_count

    def describe_input_treatments(self) -> dict[str, str]:
        """Return how the error of each input that has one enters the likelihood."""
        likelihood = self.likelihood
        exact = dict.fromkeys(likelihood.names, "parameter")
        exact |= dict.fromkeys(likelihood.integrated, "integrated")
        default = "negligible" if likelihood.noise.counts else "first-order"
        return {
            name: exact.get(name, default)
            for name in likelihood.curve.inputs
            if likelihood.columns[name].error is not None
        }

    def list_linearized_inputs(self, *, shared: bool) -> list[str]:
        """Return the shared, or else the per-row, inputs whose errors are not treated exactly."""
        return [
            name
            for name, treatment in self.describe_input_treatments().items()
            if treatment not in EXACT_TREATMENTS and self.likelihood.columns[name].shared == shared
        ]

    def is_scale(self, name: str) -> bool:
        """Whether the parameter is positive, so that its logarithm can be taken."""
        return bool(self.priors[name].support()[0] >= 0)

    @cached_property
    def priors(self) -> dict[str, Any]:
        return {name: parameter.prior.distribution for name, parameter in self.parameters.items()}

    @cached_property
    def prior_transform(self) -> PriorTransform:
        return build_prior_transform(self.priors)

    @cached_property
    def data(self) -> dict[str, Array]:
        """Each column and its errors, by name."""
        arrays = {}
        for name, column in self.likelihood.columns.items():
            arrays[name] = column.value
            if column.error is not None:
                arrays[name + ERROR_SUFFIX] = column.error
        return arrays

    def thin_likelihood(self, max_row_count: int) -> Likelihood:
        """Return the likelihood of at most `max_row_count` evenly spaced rows."""
        rows = slice(None, None, -(-self.likelihood.row_count // max_row_count))
        columns = {name: c.select_rows(rows) for name, c in self.likelihood.columns.items()}
        return self.likelihood.replace_columns(columns)

    def compute_fingerprint(self, *settings: object) -> str:
        """Changes with everything that decides a run: data, formulas, priors, settings, version."""
        likelihood = self.likelihood
        description = (
            VERSION,
            [(name, expression.text) for name, expression in likelihood.curve.steps],
            [(name, parameter.prior) for name, parameter in self.parameters.items()],
            [(name, column.shared) for name, column in likelihood.columns.items()],
            [
                (name, hashlib.sha256(values.tobytes()).digest())
                for name, values in self.data.items()
            ],
            sorted(likelihood.curve.in_degrees),
            likelihood.noise,
            dict(likelihood.integrated),
            self.first_order,
            settings,
        )
        return hashlib.sha256(repr(description).encode()).hexdigest()

    def build_target(self, max_evals: int = DEFAULT_MAX_EVALS) -> Target:
        return Target(self.likelihood, self.prior_transform, max_evals)

    def sample_evidence(self, seed: int, tol: float, max_evals: int = DEFAULT_MAX_EVALS) -> Run:
        rng = np.random.default_rng(seed)
        config = self._build_exploration_config()
        sampled = sample_evidence(
            self.build_target(max_evals), rng, tol, "reference", lambda total: None, config
        )
        return self.build_run(sampled, seed, tol)

    def sample_posterior(self, seed: int) -> Run:
        """By emcee, without the evidence."""
        from bayesfactor.inference.emcee_sampler import sample_posterior

        rng, config = np.random.default_rng(seed), self._build_exploration_config()
        return self.build_run(sample_posterior(self.build_target(), rng, config=config), seed)

    def _build_exploration_config(self) -> ExplorationConfig:
        """A model without parameters has a constant ln L, which needs no search for a peak."""
        if PLACEHOLDER in self.parameters:
            return ExplorationConfig(max_prior_draw_count=0)
        return ExplorationConfig()

    def build_run(self, sampled: SamplerResult, seed: int, tol: float | None = None) -> Run:
        units = {name: self.study.get_unit(name) for name in self.likelihood.columns}
        units |= {name: parameter.unit for name, parameter in self.parameters.items()}
        priors = {name: str(parameter.prior) for name, parameter in self.parameters.items()}
        origin = RunMetadata(
            priors, seed, tol, self.model, self.data, units, self.compute_fingerprint(seed, tol)
        )
        return Run(**vars(sampled), origin=origin)


def build_problem(
    study: Study,
    model: str,
    data: Dataset,
    noise: str = NoiseKind.STATED,
    *,
    ignored_errors: Collection[str] = (),
    inferred: Collection[str] = (),
    first_order: bool = False,
) -> InferenceProblem:
    """`inferred` names quantities, measured once, that become parameters with that as their prior.

    Student-t and count noise infer every such quantity, as its error has no closed-form integral.
    """
    noise, curve = NoiseKind(noise), study.build_mean_function(model, data.columns)
    columns = {name: data.columns[name] for name in (*curve.inputs, study.observed)}
    is_counts = noise.is_count
    ignored_errors = [*ignored_errors, *[study.observed] * is_counts]
    for name, column in columns.items():
        if name in ignored_errors or column.error is None or not column.error.any():
            columns[name] = replace(column, error=None)
    parameters = {name: study.parameters[name] for name in curve.parameters}
    if not noise.is_fixed:
        parameters[study.scatter] = build_scatter_parameter(study, columns[study.observed], noise)
    if noise == NoiseKind.STUDENT_T:
        prior = build_prior("log-uniform", low=DOF_RANGE[0], high=DOF_RANGE[1])
        parameters[DOF] = study.parameters.get(DOF, Parameter(DOF, prior, "", "Student-t ν"))
    if not parameters:
        # Samplers need a parameter. One that the likelihood ignores leaves the evidence unchanged.
        prior = build_prior("uniform", low=0, high=1)
        parameters[PLACEHOLDER] = Parameter(PLACEHOLDER, prior)
    noise_model = Noise(
        scatter=None if noise.is_fixed else study.scatter,
        dof=DOF if noise == NoiseKind.STUDENT_T else None,
        logarithmic=noise == NoiseKind.LOGNORMAL,
        counts=is_counts,
    )
    likelihood = Likelihood(curve, columns, study.observed, tuple(parameters), noise_model)
    problem = InferenceProblem(study, model, likelihood, parameters, first_order=first_order)
    shared = problem.list_linearized_inputs(shared=True)
    infer_all = is_counts or noise == NoiseKind.STUDENT_T
    problem = infer_shared_inputs(problem, [n for n in shared if infer_all or n in inferred])
    return replace(problem, nuisance_inputs=problem.nuisance_inputs - set(inferred))


def infer_shared_inputs(problem: InferenceProblem, names: Collection[str]) -> InferenceProblem:
    """Make each of `names` a parameter, with its measurement as the prior."""
    if not names:
        return problem
    likelihood = problem.likelihood
    added = {n: _build_input_parameter(problem.study, n, likelihood.columns[n]) for n in names}
    parameters = {name: problem.parameters[name] for name in problem.mean_parameters} | added
    parameters |= {n: p for n, p in problem.parameters.items() if n != PLACEHOLDER}
    return replace(
        problem,
        likelihood=replace(likelihood, names=tuple(parameters)),
        parameters=parameters,
        nuisance_inputs=problem.nuisance_inputs | added.keys(),
    )


def _build_input_parameter(study: Study, name: str, column: Measurement) -> Parameter:
    quantity = study.quantities[name]
    limits = {"above": quantity.above, "below": quantity.below}
    finite = {side: limit for side, limit in limits.items() if np.isfinite(limit)}
    value = float(column.value)
    prior = build_prior("normal", mean=value, sd=float(np.asarray(column.error)), **finite)
    return Parameter(name, prior, quantity.unit, quantity.label, value)
