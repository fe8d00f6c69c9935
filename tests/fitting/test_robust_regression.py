"""The robust regression, against least squares on the rows without outliers."""

import numpy as np
import pytest

import bayesfactor as bf
from bayesfactor.datasets.loader import load_dataset
from bayesfactor.fitting.problem import build_problem
from bayesfactor.fitting.robust_regression import fit_robust_regression

ERROR = 0.1
STUDY = {
    "observed": "y",
    "quantities": {"x": {}, "y": {}},
    "parameters": {name: {"prior": {"mean": 0, "sd": 10}} for name in "ab"},
    "models": {"line": "a + b * x"},
}


@pytest.mark.parametrize("outliers", [[], [7], [0, 11, 12, 25, 39]])
def test_fit_robust_regression_finds_outliers_and_inlier_fit(outliers):
    rng, x = np.random.default_rng(0), np.linspace(0, 5, 40)
    y = 1 + 2 * x + rng.normal(0, ERROR, len(x))
    y[outliers] += 30 * ERROR
    study = bf.load_study(STUDY)
    problem = build_problem(study, "line", load_dataset(study, {"x": x, "y": y, "y_err": ERROR}))
    design = np.vander(x, 2, increasing=True)
    inliers = np.delete(np.arange(len(x)), outliers)
    expected = np.linalg.lstsq(design[inliers], y[inliers])[0]
    sds = ERROR * np.sqrt(np.diag(np.linalg.inv(design[inliers].T @ design[inliers])))

    start = np.linalg.lstsq(design, y)[0]
    fit = fit_robust_regression(problem, start, rng.normal(start, sds, (256, 2)))
    assert fit.outliers.tolist() == outliers
    # At 95% efficiency the two estimates differ by about 0.23 sd.
    assert (np.abs(fit.point - expected) < sds).all()
    assert fit.errors == pytest.approx(sds, rel=0.25)
