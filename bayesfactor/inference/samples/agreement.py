"""Test whether the given draws follow the density, by comparison with the run's own draws."""

import numpy as np
from scipy import special, stats

from bayesfactor.arrays import Array
from bayesfactor.inference.importance_weights import compute_ess

# Errors come from the means of this many consecutive batches, which allows for autocorrelation.
BATCH_COUNT = 20
# The probability that independent draws from the density fail any of the comparisons.
FALSE_ALARM_RATE = 1e-3
# Smaller differences, in standard deviations, are not reported. Shuffled draws hide their
# autocorrelation, and would otherwise fail on its account.
MIN_DIFFERENCE = 0.1
REMEDY = (
    "Either log_density is not what was sampled, as when a prior term, a Jacobian or a bound is "
    "missing, or the draws have not converged, have missed a mode or need their weights."
)


def check_agreement(quantities: list[tuple[str, Array, Array]]) -> list[str]:
    """Each entry has a quantity's name, its given draws and the run's, in their sampling order."""
    tail_probability = FALSE_ALARM_RATE / (4 * len(quantities))
    failures = []
    for name, given, expected in quantities:
        ordered = np.sort(expected)
        given_scores, scores = (_compute_scores(ordered, values) for values in (given, expected))
        for power, scale in ((1, 1), (2, np.sqrt(2))):
            difference = abs(np.mean(given_scores**power) - np.mean(scores**power))
            variances = np.array([_estimate_error(s**power) for s in (given_scores, scores)]) ** 2
            error = np.sqrt(variances.sum())
            # Welch's degrees of freedom.
            threshold = stats.t.isf(tail_probability, (BATCH_COUNT - 1) * compute_ess(variances))
            if difference > max(threshold * error, MIN_DIFFERENCE * scale):
                failures.append((difference / error, name, given, expected))
    if not failures:
        return []
    significance, name, given, expected = max(failures, key=lambda failure: failure[0])
    given_text, expected_text = (
        ", ".join(f"{value:.6g}" for value in np.quantile(values, [0.16, 0.5, 0.84]))
        for values in (given, expected)
    )
    return [
        f"The draws disagree with the density by {significance:.0f} standard errors: the 16%, 50% "
        f"and 84% quantiles of {name} are {given_text} in the draws and {expected_text} under the "
        f"density. {REMEDY}"
    ]


def _compute_scores(ordered: Array, values: Array) -> Array:
    """Return the normal quantiles of the mean ranks of `values` among `ordered`."""
    ranks = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return special.ndtri((ranks + 0.5) / (len(ordered) + 1))


def _estimate_error(values: Array) -> float:
    """Return the error of the mean, which is at least that of independent distinct values."""
    means = [batch.mean() for batch in np.array_split(values, BATCH_COUNT)]
    distinct, counts = np.unique(values, return_counts=True)
    independent = np.linalg.norm(counts * (distinct - values.mean())) / len(values)
    return float(max(np.std(means, ddof=1) / np.sqrt(BATCH_COUNT), independent, 1e-30))
