import csv
import tomllib

import numpy as np
import pytest
from scipy import stats
from sweep_studies import (
    ANGLE_ERR,
    LENGTH,
    LENGTH_ERR,
    SPRING,
    compute_pendulum_log_b,
    compute_period,
    list_angles,
)

import bayesfactor as bf
from bayesfactor.api import sweep as api
from bayesfactor.design import batch_evidence as batched
from bayesfactor.design.grid import build_sweep_config
from bayesfactor.design.power import _summarize_log_b
from bayesfactor.runs.ranking import JEFFREYS_THRESHOLDS

COUNT, ERROR = 4000, 0.0005
QUICK = {"jobs": 1, "progress": False, "precision_map": False}


def compute_reference_log_b(truth, largest):
    rng, theta = np.random.default_rng(largest), list_angles(largest)
    shape = (COUNT, len(theta))
    length = rng.normal(LENGTH, LENGTH_ERR, (COUNT, 1))
    periods = compute_period(truth, rng.normal(theta, ANGLE_ERR, shape), length=length)
    return compute_pendulum_log_b(theta, periods + rng.normal(0, ERROR, shape), ERROR)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    out = tmp_path_factory.mktemp("power")
    return bf.sweep(
        timers={"gate": 10 * ERROR}, largest=10, replicates=COUNT, out=out, **QUICK
    ), out


def test_power_matches_independent_simulation(swept):
    with (swept[1] / "power.csv").open() as file:
        header, *rows = csv.reader(file)
    assert ",".join(header) == "convention,timer,max_angle_deg,truth,evidence,probability"
    actual = {tuple(row[2:5]): float(row[5]) for row in rows}
    assert len(actual) == 9 * 2 * 3
    for truth in ("exact", "small-angle"):
        for largest in (4, 6, 7, 8):
            log_b = compute_reference_log_b(truth, largest)
            for level_name, level in JEFFREYS_THRESHOLDS.items():
                counts = (
                    round(COUNT * actual[str(largest), truth, level_name]),
                    (log_b >= level).sum(),
                )
                assert stats.fisher_exact([[n, COUNT - n] for n in counts]).pvalue > 1e-4


def test_recommended_design_reaches_power_and_median_is_noise_free(swept):
    result, out = swept
    (power,) = result.power
    advised = round(power.recommend_design("strong", 0.8))
    assert f"at least {advised} deg, and 80%" in result.report.conclusion[0]
    shares = [np.mean(compute_reference_log_b("exact", x) >= 5) for x in (advised - 1, advised)]
    margin = 4 * np.sqrt(2 * 0.8 * 0.2 / COUNT)
    assert shares[0] - margin < 0.8 <= shares[1]
    half, noise_free = power.threshold("strong", 0.5), result.curves[0].thresholds["strong"]
    assert half.value == pytest.approx(noise_free.value, abs=half.minus + half.plus)
    written = {path.name for path in out.glob("[!.]*.*")}
    assert written == api.COMMON_FILES | api.SWEEP_FILES | api.POWER_FILES


def test_summarize_log_b_interval_covers_quantile():
    samples = np.random.default_rng(0).normal(size=(400, 200))
    _, low, high = np.transpose([_summarize_log_b(sample)["reached"][1] for sample in samples])
    covered = (low <= stats.norm.ppf(0.2)) & (stats.norm.ppf(0.2) <= high)
    assert stats.binomtest(covered.sum(), 400, 0.95, alternative="less").pvalue > 1e-3
    assert np.mean(high - low) < 0.5


def test_recommend_design_is_none_with_few_replicates():
    result = bf.sweep(timers={"gate": 1e-4}, smallest=20, largest=22, replicates=5, **QUICK)
    assert result.power[0].probability("exact", "strong").tolist() == [1, 1]
    assert result.power[0].recommend_design("strong", 0.8) is None


def compute_spring_batch(formula):
    table = tomllib.loads(SPRING)
    table["models"]["stiffening"] = formula
    table["parameters"]["k"]["prior"]["mean"] = 0.5
    cell = build_sweep_config(bf.load_study(table), None, ("stiffening", "hooke"), {}).widest_cell
    problem = cell.build_problem("stiffening", cell.build_noise_free_data("stiffening"))
    x = np.linspace(0.1, 0.5, 5)[:, None]
    values = 4 * x + np.random.default_rng(0).normal(0, 0.05, (5, 4))
    (actual,) = batched.compute_rival_evidences([problem], values, np.full((5, 1), 0.05), [0])
    k = np.linspace(-40, 40, 200_001)
    mean = problem.likelihood.curve({"k": k, "stretch": x})
    log_l = np.array([stats.norm.logpdf(y[:, None], mean, 0.05).sum(axis=0) for y in values.T])
    exact = np.log(np.trapezoid(np.exp(log_l) * stats.norm.pdf(k, 0.5, 5), k))
    np.testing.assert_allclose(actual.log_z, exact, atol=4 * batched.SAMPLED_TOL, rtol=0)
    return actual


def test_batch_evidence_samples_step_function_but_not_bimodal():
    assert compute_spring_batch("k^2 * stretch").sampled_count == 1
    assert compute_spring_batch("floor(k) * stretch").sampled_count == 4


def test_batch_evidence_falls_back_to_sampler_on_disagreement(monkeypatch):
    original = batched.compute_log_evidences
    monkeypatch.setattr(
        batched, "compute_log_evidences", lambda *arguments: original(*arguments) + 0.3
    )
    assert compute_spring_batch("k * stretch").sampled_count == 4
