"""The keys of the HDF5, JSON and TOML formats, which no rename may change."""

import json

import h5py
import pytest

import bayesfactor as bf
from bayesfactor.study import loader

METADATA_KEYS = "priors seed tol model units fingerprint version"
SUMMARY_KEYS = "mean mcse sd mad q5 q50 q95 ess_bulk ess_tail r_hat"


def assert_keys(mapping, expected):
    assert sorted(mapping) == sorted(expected.split())


@pytest.fixture(scope="module")
def comparison():
    return bf.compare(study="water-clock", jobs=1)


def test_chain_file_keeps_its_keys(comparison, tmp_path):
    comparison.runs[comparison.best].save(tmp_path / "run.h5")
    with h5py.File(tmp_path / "run.h5") as file:
        assert_keys(file, "posterior sample_stats ladder observed_data log_likelihood")
        assert_keys(file.attrs, "format format_version run modes")
        assert_keys(
            json.loads(file.attrs["run"]),
            f"{METADATA_KEYS} data n_evals problems annealing crc32 pointwise derived_crc32",
        )
        assert_keys(json.loads(file.attrs["modes"]), "modes search periods exchangeable")
        assert_keys(file["ladder"], "rung step ensemble walker ell beta")
        assert_keys(
            file["ladder"].attrs,
            "path ell_offset thinning swap_rates pareto_shape "
            "log_z log_z_err stepping_stone disagreement trapezoid r_hat",
        )


def test_compare_json_keeps_its_keys(comparison):
    document = comparison.to_dict()
    assert_keys(
        document,
        "best log_b log_b_err strength converged conclusion rows notes warnings outlier_lines "
        "noise input_errors models superseded command sensitivity",
    )
    assert_keys(document["sensitivity"], "widths log_b summary")
    for parameter in document["models"][comparison.best]["parameters"].values():
        assert_keys(parameter, f"{SUMMARY_KEYS} unit prior")


def test_inspect_json_keeps_its_keys(comparison):
    document = bf.inspect(comparison.runs[comparison.best]).to_dict()
    assert_keys(
        document,
        f"{METADATA_KEYS} converged warnings n_evals parameters diagnostics modes search "
        "log_z log_z_err path betas swap_rates",
    )
    assert_keys(document["modes"][0], "location mass log_l")
    assert_keys(document["search"], "min_basin min_basin_by_parameter labelling_count")
    assert_keys(next(iter(document["parameters"].values())), SUMMARY_KEYS)


def test_workflow_json_keeps_its_keys():
    steps = bf.workflow(models="exact", simulations=20, jobs=1).to_dict()["steps"]["exact"]
    assert_keys(steps, "prior_check pseudodata validation inference posterior_check")
    assert_keys(steps["prior_check"], "low high unexpected undefined")
    assert_keys(steps["validation"], "simulations unconverged failures ranks")
    assert_keys(steps["posterior_check"], "size trend worst_row probability fits")


def test_sweep_json_keeps_its_keys():
    result = bf.sweep(timers={"gate": 0.02}, step=20, precision_map=False, jobs=1, progress=False)
    document = result.to_dict()
    assert_keys(document, "conclusion warnings reused required_repeats curves power precision_map")
    (curve,) = document["curves"]
    assert_keys(curve, "convention instrument largest log_b log_b_err thresholds recommended")
    assert_keys(curve["thresholds"]["strong"], "value minus plus at_start")


def test_study_file_keeps_its_keys():
    assert_keys(
        loader.STUDY_KEYS,
        "observed quantities parameters models format title default_models noise scatter "
        "definitions example sweep alternatives",
    )
    assert_keys(
        loader.QUANTITY_KEYS,
        "unit label aliases above below timed value error any_unit zero_at_start",
    )
    assert_keys(loader.PARAMETER_KEYS, "unit label truth expected switch fixed_width")
    assert_keys(
        loader.SWEEP_KEYS,
        "design first last step precisions instrument points periods set per_row "
        "precision_factors inflate_errors ignored_errors first_order note",
    )
