"""How the evidence of each model changes with the width of its priors.

Z′/Z is the posterior mean of the ratio of the priors, so the draws at hand usually give it. Where
they can't, as the new posterior would lie where they don't, the model is run again. The draws say
nothing about modes that the stated prior suppresses, so each extreme width is screened for them.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayesfactor.arrays import Array
from bayesfactor.fitting.checks.mode_screening import ModeScreening, screen_for_modes
from bayesfactor.fitting.input_errors.surrogate import sample_with_surrogate
from bayesfactor.fitting.model_fit import ModelFit
from bayesfactor.fitting.problem import InferenceProblem
from bayesfactor.inference.importance_weights import (
    compute_ess,
    compute_log_mean_exp,
    normalize_log_weights,
)
from bayesfactor.model.priors import Prior
from bayesfactor.runs.ranking import INCONCLUSIVE, classify_evidence
from bayesfactor.runs.run import Run

WIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0, 10.0)
MAX_DRAWS = 2000
# Reweighting must leave this fraction of the draws effective, for an error of about DIRECT_TOL.
MIN_ESS_FRACTION = 0.15
# If the draws span more of a prior's mass than this, the posterior is prior-dominated.
MAX_PRIOR_MASS = 0.5
DIRECT_TOL = 0.05
DIRECT_EVALS = 1_000_000
# The draws miss about 0.1% of a posterior's mass, which reweighting can multiply by this at most.
MAX_UNSAMPLED_WEIGHT = 20.0
# Where the ratio of a prior to a wider one is searched for its maximum.
RATIO_QUANTILES = np.linspace(0.02, 0.98, 25)
# A mode holds at most its likelihood, so one this far below ln Z adds under 2% to Z.
NEGLIGIBLE_LOG_LIKELIHOOD = 4.0
# Two estimates of ln Z agree within this many standard errors.
AGREEMENT_STANDARD_ERRORS = 4.0
# An estimate with a larger standard error rests on a few draws, and is reported as not known.
MAX_ERROR = 0.2


@dataclass(frozen=True)
class Sensitivity:
    # The priors that are varied: those of the formulas, not of the noise or of measurements.
    parameters: tuple[str, ...]
    # For each model, best first, at each of WIDTHS. NaN where it is not known.
    log_z: Mapping[str, Array]

    @property
    def log_b(self) -> Array:
        """Of the model that is best at the stated widths, over its strongest rival at each."""
        best, *others = self.log_z.values()
        return best - np.max(others, axis=0)

    @property
    def verdicts(self) -> dict[float, tuple[str, str | None]]:
        """At each width where it is known: the strength, and the model that it favours."""
        verdicts: dict[float, tuple[str, str | None]] = {}
        for width, values in zip(WIDTHS, np.array([*self.log_z.values()]).T, strict=True):
            if not np.isnan(values).any():
                second, first = np.argsort(values)[-2:]
                level = classify_evidence(values[first] - values[second])
                verdicts[width] = level, None if level == INCONCLUSIVE else list(self.log_z)[first]
        return verdicts


def compute_prior_sensitivity(fits: Mapping[str, ModelFit]) -> Sensitivity:
    """`fits` are in order of evidence."""
    log_z: dict[str, Array] = {}
    for model, fit in fits.items():
        estimator = _WidthEstimator(fit)
        # Beyond the first two, a model matters only if it could be among the best two somewhere.
        if len(log_z) < 2 or estimator.can_reach(np.nanmin(np.sort([*log_z.values()], axis=0)[-2])):
            log_z[model] = estimator.estimate_evidences()
    names = (name for model in log_z for name in _list_varied_parameters(fits[model]))
    return Sensitivity(tuple(dict.fromkeys(names)), log_z)


def scale_prior_widths(fit: ModelFit, width: float) -> InferenceProblem:
    parameters = dict(fit.problem.parameters)
    for name in _list_varied_parameters(fit):
        parameters[name] = replace(
            parameters[name], prior=parameters[name].prior.scale_width(width)
        )
    return replace(fit.problem, parameters=parameters)


def _list_varied_parameters(fit: ModelFit) -> tuple[str, ...]:
    """A switch has no width, and that of a periodic parameter is its period."""
    parameters, periodic = fit.problem.parameters, fit.run.posterior.periods
    return tuple(
        name
        for name in fit.problem.likelihood.curve.parameters
        if not (parameters[name].switch or parameters[name].fixed_width or name in periodic)
    )


@dataclass(frozen=True)
class _Estimate:
    log_z: float
    error: float
    # Of the draws, if it comes from reweighting.
    ess_fraction: float = 1.0

    def exceeds(self, other: "_Estimate") -> bool:
        margin = AGREEMENT_STANDARD_ERRORS * math.hypot(self.error, other.error)
        return self.log_z > other.log_z + max(margin, DIRECT_TOL)


class _WidthEstimator:
    """ln Z of one model at each of WIDTHS."""

    def __init__(self, fit: ModelFit) -> None:
        self.fit = fit
        self.priors = {
            name: fit.problem.parameters[name].prior for name in _list_varied_parameters(fit)
        }
        # The converged runs so far, by width.
        self.runs = {1.0: fit.run}
        self._direct_runs: dict[float, Run] = {}

    def can_reach(self, log_z: float) -> bool:
        """Return whether ln Z, which is below the maximum of ln L, can be `log_z` at some width."""
        max_log_l = self.fit.run.posterior.log_l.max()
        if max_log_l >= log_z or not self.priors:
            return bool(max_log_l >= log_z)
        screening = self._screenings[WIDTHS[-1]]
        # The screening holds a scatter at its fitted value, which understates any better fit.
        has_scatter = self.fit.problem.likelihood.noise.scatter
        min_log_l = min(log_z, max_log_l + 1) if has_scatter else log_z
        if not screening.is_multimodal and screening.log_likelihoods.max() < min_log_l:
            return False
        return bool(self._run_directly(WIDTHS[-1]).posterior.log_l.max() >= log_z)

    def estimate_evidences(self) -> Array:
        run = self.fit.run
        if not self.priors:
            return np.full(len(WIDTHS), run.log_z)
        if not run.converged:
            return np.where(np.array(WIDTHS) == 1, run.log_z, math.nan)
        estimates = {1.0: _Estimate(run.log_z, run.log_z_err)}
        estimates |= self._estimate_widths([width for width in WIDTHS if width < 1])
        estimates |= self._estimate_widths([width for width in WIDTHS[::-1] if width > 1])
        return np.array(
            [self._cross_check(w, estimates[w]) if w in estimates else math.nan for w in WIDTHS]
        )

    @cached_property
    def _screenings(self) -> dict[float, ModeScreening]:
        return {
            width: screen_for_modes(
                self.fit, {n: p.scale_width(width) for n, p in self.priors.items()}
            )
            for width in (WIDTHS[0], WIDTHS[-1])
        }

    def _estimate_widths(self, widths: list[float]) -> dict[float, _Estimate]:
        """Return ln Z where it is known. `widths` run from an extreme towards 1."""
        run, estimates = self.fit.run, {}
        may_have_other_modes = self._screenings[widths[0]].is_multimodal
        is_prior_dominated = widths[0] > 1 and any(
            _is_prior_dominated(self.priors[name], values)
            for name, values in self._thin_draws(run).items()
        )
        for width in widths:
            # Priors that rule out every fitted value are not a plausible alternative.
            if (reweighted := self._reweight(1, width)) is None:
                continue
            if covered := self._reweight_from_wider_run(width):
                estimates[width] = covered
                continue
            is_reliable = reweighted.ess_fraction >= MIN_ESS_FRACTION and not is_prior_dominated
            if is_reliable and not (
                may_have_other_modes or self._has_new_mode(width, reweighted.log_z)
            ):
                estimates[width] = reweighted
                continue
            direct = self._run_directly(width)
            if direct.converged:
                self.runs[width] = direct
                estimates[width] = _Estimate(direct.log_z, direct.log_z_err)
                # A mode that is negligible at this width and at 1 is negligible between them.
                may_have_other_modes &= estimates[width].exceeds(reweighted)
        return estimates

    def _run_directly(self, width: float) -> Run:
        if width not in self._direct_runs:
            seed = self.fit.run.origin.seed
            self._direct_runs[width] = sample_with_surrogate(
                scale_prior_widths(self.fit, width),
                lambda problem: problem.sample_evidence(seed, DIRECT_TOL, DIRECT_EVALS),
            )
        return self._direct_runs[width]

    def _reweight_from_wider_run(self, width: float) -> _Estimate | None:
        """Return ln Z from the nearest wider run, if its draws cover the posterior at `width`."""
        run_width = min((other for other in self.runs if other > width), default=None)
        if run_width is None or not (estimate := self._reweight(run_width, width)):
            return None
        max_log_ratio = 0.0
        for prior in self.priors.values():
            narrower, wider = prior.scale_width(width), prior.scale_width(run_width)
            values = narrower.distribution.ppf(RATIO_QUANTILES)
            max_log_ratio += np.max(
                narrower.compute_log_density(values) - wider.compute_log_density(values)
            )
        mean_log_ratio = estimate.log_z - self.runs[run_width].log_z
        is_covered = max_log_ratio - mean_log_ratio < math.log(MAX_UNSAMPLED_WEIGHT)
        return estimate if is_covered and estimate.ess_fraction >= MIN_ESS_FRACTION else None

    def _cross_check(self, width: float, estimate: _Estimate) -> float:
        """Return ln Z at `width`, taken from another run if that has a mode that `estimate` lacks.

        A missed mode only lowers ln Z, so the higher of two estimates is used.
        """
        for run_width in self.runs.keys() - {width}:
            if (other := self._reweight(run_width, width)) and other.exceeds(estimate):
                estimate = other
        return estimate.log_z if estimate.error < MAX_ERROR or width == 1 else math.nan

    def _reweight(self, run_width: float, width: float) -> _Estimate | None:
        """Return None if the priors at `width` exclude every draw of the run at `run_width`."""
        run = self.runs[run_width]
        log_weights = self._compute_log_ratios(self._thin_draws(run), width, run_width)
        if not np.isfinite(log_weights.max()):
            return None
        ess_fraction = compute_ess(normalize_log_weights(log_weights)) / len(log_weights)
        draw_count = min(len(log_weights), run.posterior.mixing.ess_bulk.min())
        error = math.sqrt(run.log_z_err**2 + max(0, 1 / ess_fraction - 1) / draw_count)
        return _Estimate(run.log_z + compute_log_mean_exp(log_weights), error, ess_fraction)

    def _thin_draws(self, run: Run) -> dict[str, Array]:
        stride = -(-run.posterior.log_l.size // MAX_DRAWS)
        return {name: run.posterior[name][::stride] for name in self.priors}

    def _has_new_mode(self, width: float, reweighted_log_z: float) -> bool:
        """Return whether a screened point may hold mass at `width` that the draws lack."""
        max_log_ratio = reweighted_log_z - self.fit.run.log_z + math.log(MAX_UNSAMPLED_WEIGHT)
        return any(
            np.any(
                (self._compute_log_ratios(screening.points, width) > max_log_ratio)
                & (screening.log_likelihoods > reweighted_log_z - NEGLIGIBLE_LOG_LIKELIHOOD)
            )
            for screening in self._screenings.values()
        )

    def _compute_log_ratios(
        self, points: Mapping[str, Array], width: float, base_width: float = 1
    ) -> Array:
        """Return ln of the prior at `width` over that at `base_width`; NaN outside both."""
        numerator, denominator = (
            sum(
                p.scale_width(factor).compute_log_density(points[name])
                for name, p in self.priors.items()
            )
            for factor in (width, base_width)
        )
        with np.errstate(invalid="ignore"):
            return np.subtract(numerator, denominator)


def _is_prior_dominated(prior: Prior, draws: Array) -> bool:
    """Whether a wider prior may add posterior mass outside the range of the draws."""
    low, high = draws.min(), draws.max()
    if np.ptp(prior.distribution.cdf([low, high])) > MAX_PRIOR_MASS:
        return True
    edges, wider = prior.distribution.support(), prior.scale_width(2).distribution.support()
    margin = draws.std() / 2
    return any(
        edge != moved and abs(edge - nearest) < margin
        for edge, moved, nearest in zip(edges, wider, (low, high), strict=True)
    )
