"""Poisson and negative binomial noise, against SciPy's distributions and against grids."""

import numpy as np
import pytest
from scipy import special, stats

import bayesfactor as bf
from bayesfactor.model.noise import CountDistribution

SIGMAS = 4
TIMES = np.arange(40.0)
STUDY = {
    "observed": "n",
    "quantities": {"t": {"unit": "s"}, "n": {"unit": "counts"}},
    "parameters": {
        "a": {"prior": {"family": "uniform", "low": 0, "high": 100}, "truth": 50},
        "b": {"prior": {"family": "uniform", "low": 0, "high": 10}, "truth": 2},
    },
    "models": {"background": "a * exp(-t / 8) + b", "pure": "a * exp(-t / 8)"},
}
MEANS = 50 * np.exp(-TIMES / 8) + 0.5
COUNTS = np.random.default_rng(0).poisson(MEANS)
QUICK_SWEEP = {"precision_map": False, "jobs": 1, "progress": False}


def compute_grid_log_b(times, counts):
    """Return ln B of `background` over `pure`, for `counts` shaped (data set, row)."""
    a, b = (np.arange(200) + 0.5) / 2, (np.arange(200) + 0.5) / 20
    pure = a[:, None] * np.exp(-times / 8)
    log_z = []
    for means in ((pure + b[:, None, None]).reshape(-1, len(times)), pure):
        log_l = counts @ np.log(means).T - means.sum(axis=1)
        log_z.append(special.logsumexp(log_l, axis=-1) - np.log(len(means)))
    return log_z[0] - log_z[1]


@pytest.mark.parametrize("scatter", [None, 1e-5, 0.3, 3.0])
def test_distribution_matches_scipy(scatter):
    means, counts = np.array([0.01, 2.5, 2.5, 40, 1e4]), np.array([0, 0, 7, 31, 10_200])
    reference = stats.poisson(means)
    if scatter:
        reference = stats.nbinom(scatter**-2, 1 / (1 + means * scatter**2))
    distribution = CountDistribution(means, scatter and np.array(scatter))
    expected_scores = special.ndtri(reference.cdf(counts) - reference.pmf(counts) / 2)
    assert distribution.compute_log_density(counts) == pytest.approx(
        reference.logpmf(counts), abs=1e-4
    )
    assert distribution.compute_normal_score(counts, 0.5) == pytest.approx(
        expected_scores, abs=1e-3
    )


@pytest.mark.parametrize("scatter", [None, np.array(0.5)])
def test_randomized_scores_of_drawn_counts_are_standard_normal(scatter):
    rng, distribution = np.random.default_rng(0), CountDistribution(np.full(5000, 1.5), scatter)
    scores = distribution.compute_normal_score(
        distribution.draw_values((5000,), rng), rng.random(5000)
    )
    assert stats.kstest(scores, "norm").pvalue > 1e-3


@pytest.mark.parametrize(
    "errors",
    [None, np.sqrt(COUNTS), np.sqrt(COUNTS).round(), np.sqrt(np.maximum(COUNTS, 1)).round(1)],
)
def test_counts_default_to_poisson_noise(errors):
    assert COUNTS.min() == 0
    data = {"t": TIMES, "n": COUNTS} | ({} if errors is None else {"n_err": errors})
    result = bf.compare(data, study=STUDY)
    log_b = result.runs["background"].log_z - result.runs["pure"].log_z
    assert result.comparison.fits.noise == "poisson"
    assert log_b == pytest.approx(compute_grid_log_b(TIMES, COUNTS), abs=SIGMAS * result.log_b_err)
    assert not result.report.warnings


@pytest.mark.parametrize(
    ("columns", "expected_noise"),
    [({"n": COUNTS + 0.5}, "inferred"), ({"n": COUNTS, "n_err": np.full(40, 8.0)}, "stated")],
)
def test_other_readings_keep_gaussian_noise(columns, expected_noise):
    results = bf.fit({"t": TIMES} | columns, study=STUDY).results
    assert (results.superseded or results.fits).noise == expected_noise


def test_poisson_noise_refuses_fractional_count():
    with pytest.raises(bf.InputError, match=r"whole number.* has 2\.5"):
        bf.fit({"t": [0, 1, 2], "n": [4, 2.5, 1]}, study=STUDY, noise="poisson")


def test_overdispersed_counts_get_negative_binomial_noise():
    rng, times = np.random.default_rng(0), np.linspace(0, 10, 200)
    counts = rng.negative_binomial(4, 4 / (4 + 50 * np.exp(-times / 8)))
    result = bf.fit({"t": times, "n": counts}, study=STUDY, models="pure")
    assert result.results.fits.noise == "negative-binomial"
    for name, truth in (("a", 50), ("scatter", 0.5)):
        summary = result.run.posterior.summary[name]
        assert summary.mean == pytest.approx(truth, abs=SIGMAS * summary.sd)
    assert "does not fit within Poisson counting errors" in " ".join(result.report.warnings)


def test_workflow_validates_and_replicates_counts():
    counts = np.random.default_rng(0).poisson(MEANS + 2)
    result = bf.workflow({"t": TIMES, "n": counts}, study=STUDY, simulations=20, jobs=1)
    background, pure = result.steps["background"], result.steps["pure"]
    replicates = background.on_data.check.replicates
    assert not background.calibration.failures
    assert (background.on_data.check.fits, pure.on_data.check.fits) == (True, False)
    assert (replicates == replicates.round()).all()
    assert background.prior_check.unexpected == 0


def test_sweep_of_counts_matches_independent_simulation():
    study = STUDY | {"sweep": {"design": "t", "first": 0, "last": 36, "step": 12}}
    result = bf.sweep(study, replicates=100, **QUICK_SWEEP)
    (curve,), (power,) = result.curves, result.power
    times = np.array([0.0, 12, 24, 36])
    means = 50 * np.exp(-times / 8) + 2
    assert curve.log_b[-1] == pytest.approx(
        compute_grid_log_b(times, means), abs=SIGMAS * curve.log_b_err[-1]
    )
    counts = np.random.default_rng(0).poisson(means, (400, 4))
    expected = (compute_grid_log_b(times, counts) >= 1).mean()
    error = np.sqrt(expected * (1 - expected) * (1 / 100 + 1 / 400))
    assert power.probability("background", "weak")[-1] == pytest.approx(
        expected, abs=SIGMAS * error
    )
    assert power.without_error_bars is None
