"""The choices behind the figures and tables of Heffernan's pendulum paper (arXiv:2104.08621)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bayesfactor.design.grid import build_sweep_config
from bayesfactor.design.plan import SweepPlan
from bayesfactor.fitting.problem import build_problem
from bayesfactor.model.data import Dataset, Measurement
from bayesfactor.study.definition import Study
from bayesfactor.study.loader import StudySource, find_built_in_name, load_study
from bayesfactor.validation.steps import Designs, ProblemRuns, choose_designs

CONVENTIONS = ("published", "as-written", "shared-length")
STUDY = "pendulum"
PAPER_G = {"exact": "9.818 ± 0.003", "small-angle": "9.715 ± 0.001"}
FIRST_FIVE, ALL_SIX, SHARED_LENGTH = "first five rows", "all six rows", "shared length"
PRIOR_CHECK_ANGLES = (0.0, 45.0)
PSEUDODATA_ANGLES = (2.86, 11.46, 20.05, 22.92, 35.98)
# A photodiode's 0.005 s, over ten periods.
PSEUDODATA_ERROR = 0.0005
# The values of g differ in the fourth digit, so they need more draws than ln B does.
TOL = 0.002


def is_paper_study(study: StudySource, models: Collection[str]) -> bool:
    return find_built_in_name(study) == STUDY and set(models) == set(PAPER_G)


def build_paper_plan(seed: int, tol: float) -> SweepPlan:
    study = load_study(STUDY)
    configs = [
        build_sweep_config(study, name, study.default_models, {}, first_order=True)
        for name in CONVENTIONS
    ]
    return SweepPlan(configs, seed, tol, linear_thresholds=True)


def build_paper_designs(study: Study, table: Dataset, seed: int) -> Designs:
    designs = choose_designs(study, _unshare_length_error(table), seed, PRIOR_CHECK_ANGLES)
    count = len(PSEUDODATA_ANGLES)
    trial = designs.data.select_rows(np.arange(count))
    columns = {
        "angle": replace(trial.columns["angle"], value=np.array(PSEUDODATA_ANGLES)),
        "period": Measurement(trial.columns["period"].value, np.full(count, PSEUDODATA_ERROR)),
    }
    return replace(designs, validation=trial.replace_columns(columns))


def fit_paper_variants(study: Study, table: Dataset, seed: int) -> dict[str, ProblemRuns]:
    """Both models with the stated errors, on three readings of the paper's Table 1."""
    per_row = _unshare_length_error(table)
    readings = {
        FIRST_FIVE: per_row.select_rows(np.arange(5)),
        ALL_SIX: per_row,
        SHARED_LENGTH: table,
    }
    fits: dict[str, ProblemRuns] = {}
    for reading, data in readings.items():
        model_problems = {
            model: build_problem(study, model, data, first_order=True) for model in PAPER_G
        }
        fits[reading] = {
            m: (one, one.sample_evidence(seed, TOL)) for m, one in model_problems.items()
        }
    return fits


def _unshare_length_error(data: Dataset) -> Dataset:
    length = replace(data.columns["length"], shared=False)
    return data.replace_columns({"length": length})
