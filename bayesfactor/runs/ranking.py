"""The Jeffreys scale (as given by Trotta 2008), and the comparison of evidences on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Generic, TypeVar

import numpy as np
from scipy import special

from bayesfactor.arguments import resolve_seed
from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.formatting import adapt_to_stdout, format_numerical_estimate
from bayesfactor.runs.run import Run

# The minimum |ln B| that reaches each level.
JEFFREYS_THRESHOLDS = {"weak": 1.0, "moderate": 2.5, "strong": 5.0}
INCONCLUSIVE = "inconclusive"
# A verdict is in doubt when a threshold lies within this many standard errors.
MARGIN_STANDARD_ERRORS = 2.0
MODEL_KEY = "model"


def classify_evidence(log_b: float) -> str:
    return next(
        (
            level
            for level in reversed(JEFFREYS_THRESHOLDS)
            if abs(log_b) >= JEFFREYS_THRESHOLDS[level]
        ),
        INCONCLUSIVE,
    )


@dataclass(frozen=True)
class Evidence:
    """An evidence without draws: from another code, or from `reweight_evidence`."""

    log_z: float
    log_z_err: float
    problems: tuple[str, ...] = ()

    @property
    def converged(self) -> bool:
        return not self.problems


Ranked = TypeVar("Ranked", bound=Run | Evidence)


@dataclass(frozen=True, repr=False)
class Ranking(Generic[Ranked]):
    """Models in order of evidence, best first. Prior probabilities enter only `probabilities`."""

    runs: Mapping[str, Ranked]
    # Relative weights by model, or None for even odds.
    prior_probabilities: Mapping[str, float] | None = None

    @property
    def best(self) -> str:
        return next(iter(self.runs))

    @property
    def runner_up(self) -> str:
        return list(self.runs)[1]

    @property
    def log_b(self) -> float:
        return self.runs[self.best].log_z - self.runs[self.runner_up].log_z

    @property
    def log_b_err(self) -> float:
        return math.hypot(self.runs[self.best].log_z_err, self.runs[self.runner_up].log_z_err)

    @property
    def strength(self) -> str:
        return classify_evidence(self.log_b)

    @property
    def ambiguous_levels(self) -> tuple[str, str] | None:
        """The verdicts at the two ends of the error bar, if they differ."""
        margin = MARGIN_STANDARD_ERRORS * self.log_b_err
        low, high = (
            classify_evidence(max(0, self.log_b - margin)),
            classify_evidence(self.log_b + margin),
        )
        return None if low == high else (low, high)

    @property
    def converged(self) -> bool:
        return all(run.converged for run in self.runs.values())

    @property
    def probabilities(self) -> dict[str, float]:
        log_weights = np.array([run.log_z for run in self.runs.values()])
        if self.prior_probabilities:
            log_weights += special.xlogy(1, [self.prior_probabilities[name] for name in self.runs])
        probabilities = special.softmax(log_weights)
        return dict(zip(self.runs, probabilities.tolist(), strict=True))

    @property
    def verdict(self) -> str:
        log_b_text = f"ln B = {format_numerical_estimate(self.log_b, self.log_b_err)}"
        if not self.converged:
            failed = " and ".join(name for name, run in self.runs.items() if not run.converged)
            return f"No verdict: the evidence of {failed} has not converged ({log_b_text})."
        if self.strength == INCONCLUSIVE:
            text = f"The evidence between {self.best} and {self.runner_up} is inconclusive"
        else:
            text = f"There is {self.strength} evidence for {self.best} over {self.runner_up}"
        if self.ambiguous_levels:
            low, high = self.ambiguous_levels
            log_b_text += (
                f"; the error bar straddles {low} and {high}, which a smaller tol may settle"
            )
        text = f"{text} ({log_b_text})."
        if self.prior_probabilities:
            name, probability = max(self.probabilities.items(), key=lambda item: item[1])
            text += f" With the prior probabilities, {name} is most probable ({probability:.3g})."
        return text

    def draw_averaged(
        self, names: Sequence[str] | None = None, count: int = 4000, seed: int | None = None
    ) -> dict[str, Array]:
        """Draw from the mixture of the models' posteriors, weighted by `probabilities`.

        Args:
            names: Parameters, fixed parameters or blobs. By default, those that all models have.
            count: The number of draws.
            seed: Makes the draws repeatable.

        Returns:
            The draws by name and, under "model", the name of each one's model.

        Raises:
            InputError: A model has no draws, has not converged, or lacks one of `names`.
        """
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"count must be a positive integer, not {count!r}")
        tables = {model: _collect_draws(model, run) for model, run in self.runs.items()}
        if names is None:
            names = [n for n in tables[self.best] if all(n in table for table in tables.values())]
        names = [names] if isinstance(names, str) else names
        if not names or MODEL_KEY in names:
            raise InputError(f"the models must share a quantity, and none named {MODEL_KEY!r}")
        rng = np.random.default_rng(resolve_seed(seed))
        counts = rng.multinomial(count, list(self.probabilities.values()))
        parts: dict[str, list[Array]] = {name: [] for name in [*names, MODEL_KEY]}
        for (model, table), model_count in zip(tables.items(), counts, strict=True):
            rows = rng.integers(len(next(iter(table.values()))), size=model_count)
            parts[MODEL_KEY].append(np.full(model_count, model))
            for name in names:
                if name not in table:
                    raise InputError(
                        f"{model} has no {name!r}, only {', '.join(table)}. Fix it with a number "
                        "in priors, or return it as a blob"
                    )
                parts[name].append(table[name][rows])
        order = rng.permutation(count)
        return {name: np.concatenate(arrays)[order] for name, arrays in parts.items()}

    def __repr__(self) -> str:
        rows = [
            f"  {name}: ln Z = {format_numerical_estimate(run.log_z, run.log_z_err)}, "
            f"probability {self.probabilities[name]:.3g}"
            for name, run in self.runs.items()
        ]
        return adapt_to_stdout("\n".join([self.verdict, *rows]))


def rank(
    runs: Mapping[str, Run | Evidence | tuple[float, float]],
    prior_probabilities: Mapping[str, float] | None = None,
) -> Ranking[Any]:
    """Order rival models by their evidence on the same data.

    Args:
        runs: Each model's `Run`, or `(log_z, log_z_err)` from another code, by name.
        prior_probabilities: Each model's, or any multiple of them. By default they are equal.

    Returns:
        A `Ranking`, with `best`, `log_b`, `probabilities` and `verdict`.

    Raises:
        InputError: `runs` is not a mapping of at least two evidences, or a probability is invalid.
    """
    if not isinstance(runs, Mapping) or len(runs) < 2:
        raise InputError("a comparison needs a dict of two or more runs, keyed by model name")
    if prior_probabilities is not None and not (
        isinstance(prior_probabilities, Mapping)
        and set(prior_probabilities) == set(runs)
        and all(isinstance(p, Real) and 0 <= p < math.inf for p in prior_probabilities.values())
        and any(prior_probabilities.values())
    ):
        raise InputError(
            f"prior_probabilities must map each of {', '.join(runs)} to a number of 0 or more, and "
            f"not all to 0, but it is {prior_probabilities!r}"
        )
    converted = [(name, _convert_evidence(name, value)) for name, value in runs.items()]
    return Ranking(dict(sorted(converted, key=lambda item: -item[1].log_z)), prior_probabilities)


def _convert_evidence(name: str, value: Any) -> Run | Evidence:
    if isinstance(value, Run) and value.ladder is None:
        raise InputError(f"the run of {name} sampled only the posterior, so it has no evidence")
    if hasattr(value, "log_z"):
        return value
    try:
        log_z, log_z_err = map(float, value)
    except (TypeError, ValueError):
        log_z = log_z_err = math.nan
    if not (math.isfinite(log_z) and 0 <= log_z_err < math.inf):
        raise InputError(
            f"{name} must be a run, or finite (log_z, log_z_err) with log_z_err ≥ 0, not {value!r}"
        )
    return Evidence(log_z, log_z_err)


def _collect_draws(model: str, run: Run | Evidence) -> dict[str, Array]:
    if not isinstance(run, Run):
        raise InputError(f"{model} has only an evidence, so it has no draws to average")
    if not run.converged:
        raise InputError(f"the evidence of {model} has not converged, so its weight is unknown")
    count = run.posterior.log_l.size
    fixed = {name: np.full(count, value) for name, value in run.origin.fixed.items()}
    stems = {name.partition("[")[0] for name in run.posterior if name.endswith("]")}
    vectors = {stem: run.posterior[stem] for stem in sorted(stems) if stem in run.posterior}
    return {**run.blobs, **run.posterior, **vectors, **fixed}
