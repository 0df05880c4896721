# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test compatibility lint bench arm system models

demo: .venv/demo.installed  ## a simulated bearing, from healthy to alarm
	$(BIN)/bearingd demo $(ARGS)

test: .venv/dev.installed  ## in more processes than a small machine has cores, since many tests wait on real time
	$(BIN)/pytest --numprocesses=4 --dist=worksteal $(ARGS)

compatibility: .venv/uv.installed  ## some of the gateway's tests, on the oldest libraries allowed and on Python 3.13
	.ci/compatibility oldest install test
	.ci/compatibility 3.13 install test

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/dev.installed .venv/bench.installed
	$(BIN)/python -m tests.benchmarks $(ARGS)

arm: .venv/dev.installed  ## the kernels and shipped models on aarch64, under qemu-user
	tests/arm/run.sh

system: .venv/dev.installed  ## install and upgrade on an emulated gateway; needs what tests/system/__main__.py lists
	$(BIN)/python -m tests.system $(ARGS)

models: .venv/train.installed  ## the shipped models, from the simulator and the recordings in BEARINGD_DATA
	$(BIN)/bearingd-train shipped -o models/bearingd_models \
		$(foreach list,records more_records runs more_runs,"$${BEARINGD_DATA:?see docs/development.md}/$(list).csv")

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/uv.installed: | $(BIN)/python
	$(INSTALL) uv
	@touch $@

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	@# The tests use only its Sparkplug decoder; its own pin on paho is too old for us.
	$(if $(filter dev,$*),$(INSTALL) --no-deps pysparkplug)
	@touch $@
