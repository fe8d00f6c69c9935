"""Models after their runs, and how well they describe the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.map_estimate import find_map_estimate
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.fitting.robust_regression import OUTLIER_MIN_Z, RobustFit, fit_robust_regression
from bayesfactor.fitting.trend import compute_trend_p_value, sort_rows
from bayesfactor.model.noise import NoiseKind
from bayesfactor.model.simulation import compute_chi_square_p_value, compute_residuals
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS, classify_evidence
from bayesfactor.runs.run import Run

# Best fits that are closer than this many errors in every row are the same curve.
MIN_SEPARATION = 0.02


# Outliers that inflate an inferred noise leave estimates that agree only by being vague.
MAX_SD_RATIO = 2.0


# A model fits within the stated errors when a worse χ² is at least this likely.
FIT_P_THRESHOLD = 0.01


@dataclass(frozen=True, eq=False)
class ModelFit:
    problem: InferenceProblem
    run: Run
    # Spent on sampling.
    seconds: float

    @cached_property
    def best_residuals(self) -> tuple[Array, Array, float]:
        """At the most likely draw: each row's residual and error, and χ²."""
        best = self.run.posterior.best_point[None]
        residuals, scales, chi_square = compute_residuals(self.problem.likelihood, best)
        return residuals[:, 0], scales[:, 0], float(chi_square[0])

    @property
    def chi_square(self) -> float:
        return self.best_residuals[2]

    @property
    def dof(self) -> int:
        """A quantity that is inferred from its own measurement brings its own datum."""
        return max(0, self.problem.likelihood.row_count - self.problem.fitted_parameter_count)

    @property
    def chi_square_p_value(self) -> float:
        """The probability of a worse χ². It means something only if the noise has no parameter."""
        return float(compute_chi_square_p_value(self.chi_square, self.dof))

    @property
    def passes_chi_square(self) -> bool:
        return self.chi_square_p_value >= FIT_P_THRESHOLD

    @cached_property
    def robust_fit(self) -> RobustFit:
        posterior = self.run.posterior
        return fit_robust_regression(self.problem, posterior.best_point, posterior.points)

    @cached_property
    def mode(self) -> dict[str, float]:
        return find_map_estimate(self.problem, self.run)

    @cached_property
    def estimates(self) -> dict[str, tuple[float, float]]:
        """Each parameter's posterior mean and standard deviation."""
        return {name: (row.mean, row.sd) for name, row in self.run.posterior.summary.items()}

    def compute_trend_p_value(self, axis: Array) -> float:
        """Return the p-value of a trend `axis` an axis in the residuals, without outliers."""
        likelihood, scores = self.problem.likelihood, self.robust_fit.residuals
        if likelihood.noise.counts:
            # Small counts repeat, so their scores would follow the curve unless ties are broken.
            fractions = np.random.default_rng(0).random((likelihood.row_count, 1))
            scores = likelihood.compute_normal_scores(self.robust_fit.point[None], fractions)[:, 0]
        order = sort_rows(axis)
        return compute_trend_p_value(
            scores[order][np.abs(self.robust_fit.residuals[order]) < OUTLIER_MIN_Z]
        )


@dataclass(frozen=True, eq=False)
class FitSet:
    """Models under one kind of noise. If they have evidences, the best comes first."""

    noise: NoiseKind
    models: Mapping[str, ModelFit]

    @property
    def best(self) -> ModelFit:
        return next(iter(self.models.values()))

    @property
    def input_treatments(self) -> dict[str, str]:
        """How each input's error enters the likelihoods that use it."""
        treatments = (f.problem.describe_input_treatments() for f in self.models.values())
        return {name: kind for by_input in treatments for name, kind in by_input.items()}

    @property
    def contenders(self) -> list[ModelFit]:
        """The best model, and those that it does not clearly beat."""
        best, *others = self.models.values()
        return [
            best,
            *(f for f in others if best.run.log_z - f.run.log_z < JEFFREYS_THRESHOLDS["moderate"]),
        ]

    @property
    def separation(self) -> float:
        """The largest gap between the two best models' best fits, in errors of one row."""
        best, runner_up, *_ = self.models.values()
        residuals, errors, _ = best.best_residuals
        return float(np.abs((residuals - runner_up.best_residuals[0]) / errors).max())

    @property
    def has_equal_curves(self) -> bool:
        return len(self.models) > 1 and self.separation < MIN_SEPARATION

    @property
    def tied_fits(self) -> list[ModelFit]:
        """The best model, and those that the data can't tell from it."""
        best, *rivals = self.models.values()
        tied_count = sum(best.run.log_z - f.run.log_z < JEFFREYS_THRESHOLDS["weak"] for f in rivals)
        return [best, *rivals[: max(tied_count, self.has_equal_curves)]]

    def agrees_with(self, other: "FitSet") -> bool:
        """The same verdict, and estimates that are within their errors, which are alike too."""
        own_best, other_best = self.best, other.best
        if (
            own_best.problem.model != other_best.problem.model
            or self._evidence_level != other._evidence_level
        ):
            return False
        names = [
            n for n in own_best.problem.mean_parameters if not own_best.problem.parameters[n].switch
        ]
        pairs = [(own_best.estimates[n], other_best.estimates[n]) for n in names]
        return all(
            abs(mean - other_mean) < sd < MAX_SD_RATIO * other_sd
            for (mean, sd), (other_mean, other_sd) in pairs
        )

    @property
    def _evidence_level(self) -> str | None:
        best, *others = self.models.values()
        return classify_evidence(best.run.log_z - others[0].run.log_z) if others else None
