"""A sweep's power for data without error bars, and sweeps of a model without parameters."""

import numpy as np
import pytest
from scipy import special, stats

import bayesfactor as bf
from bayesfactor.design.batch_evidence import SAMPLED_TOL, compute_rival_evidences
from bayesfactor.design.grid import build_sweep_config
from bayesfactor.design.unstated_errors import compute_unstated_evidences
from bayesfactor.model.data import Measurement

SIGMAS = 4
QUICK = {"precision_map": False, "jobs": 1, "progress": False}
STUDY = {
    "observed": "y",
    "quantities": {"x": {"unit": ""}, "y": {"unit": ""}, "g": {"value": 9.81, "error": 0.02}},
    "parameters": {"k": {"prior": {"mean": 0, "sd": 5}, "truth": 2}},
    "models": {"free": "k * x", "squared": "k^2 * x / 2", "fixed": "g * x / 5"},
    "sweep": {"design": "x", "first": 1, "last": 3, "step": 1, "precisions": {"ruler": 0.01}},
}


@pytest.mark.parametrize("model", ["free", "squared"])
@pytest.mark.parametrize("row_count", [2, 10])
def test_evidences_match_grid_without_sampling_each(model, row_count):
    config = build_sweep_config(
        bf.load_study(STUDY), None, (model, "fixed"), {}, step=0.1, points=row_count
    )
    cell, x = config.widest_cell, np.linspace(1, 3, row_count)
    data = cell.build_noise_free_data(model)
    values = 2 * x[:, None] + np.random.default_rng(0).normal(0, 0.01, (row_count, 3))
    errors = np.full((row_count, 1), 0.01)
    (batch,) = compute_rival_evidences([cell.build_problem(model, data)], values, errors, [0])
    bare = data.replace_columns({"y": Measurement(values[:, 0])})
    inferred = cell.build_problem(model, bare, "inferred")
    actual = compute_unstated_evidences(batch, inferred, values)

    # The nodes in k are dense near ±2, where the posterior can be very narrow.
    offsets = 1e-3 * np.sinh(np.linspace(-10, 10, 4001))
    k = np.unique(np.abs(2 + offsets))
    k = np.concatenate([-k[::-1], k])
    slopes = k if model == "free" else k**2 / 2
    scatters = inferred.priors["scatter"].ppf((np.arange(200) + 0.5) / 200)[:, None]
    for y, log_z in zip(values.T, actual.log_z, strict=True):
        squares = ((y[:, None] - x[:, None] * slopes) ** 2).sum(axis=0)
        log_l = -squares / (2 * scatters**2) - row_count * np.log(scatters * np.sqrt(2 * np.pi))
        weights = stats.norm.pdf(k, 0, 5) * np.gradient(k) / 200
        assert log_z == pytest.approx(special.logsumexp(log_l, b=weights), abs=SIGMAS * SAMPLED_TOL)
    assert actual.sampled_count == 1 or row_count == 2


def test_power_without_error_bars_is_reported():
    options = {"smallest": 5, "largest": 25, "step": 5, "periods": 10, "replicates": 300}
    result = bf.sweep(
        timers={"phone": 0.03}, settings={"length": "0.8±0.002 m"}, **options, **QUICK
    )
    (power,) = result.power
    for curve, expected in ((power, 0.97), (power.without_error_bars, 0.42)):
        actual = curve.probability("exact", "strong")[-1]
        assert actual == pytest.approx(
            expected, abs=SIGMAS * np.sqrt(expected * (1 - expected) / 300)
        )
    assert f"{actual:.0%} if they state no error bars" in result.report.conclusion[0]


def test_model_without_parameters_makes_replicates():
    result = bf.sweep(STUDY, models="free,fixed", replicates=50, **QUICK)
    assert result.trusted
    assert result.power[0].probability("free", "strong")[-1] == 1
    assert result.power[0].probability("fixed", "weak")[-1] < 0.1
