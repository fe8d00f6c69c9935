PYTHON ?= python3
BIN := .venv/bin
BENCHMARK := $(BIN)/python scripts/benchmarks

.PHONY: sweep test lint check-wheel check-lowest check-interop benchmark

sweep: .venv/installed
	$(BIN)/python scripts/run_threshold_sweep.py

test: .venv/installed-test
	$(BIN)/python -m pytest -n 2

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check-wheel:
	PYTHON=$(PYTHON) .ci/check-install newest

check-lowest:
	PYTHON=$(PYTHON) .ci/check-install lowest

check-interop:
	PYTHON=$(PYTHON) .ci/check-interop

# One recipe, so that even under make -j no two of them share the machine.
benchmark: .venv/installed
	$(BENCHMARK)/entry_points.py --publish
	$(BENCHMARK)/sweep_speed.py --scaling --publish
	$(BENCHMARK)/replicate_speed.py --publish
	$(BENCHMARK)/compare_speed.py --publish
	$(BENCHMARK)/calibration.py --publish
	$(BENCHMARK)/input_errors.py --publish
	$(BENCHMARK)/mode_search.py families --publish
	$(BENCHMARK)/ablation.py --publish

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
