PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# The tests run one process a core already.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest

.PHONY: demo test test-integration test-slow test-lowest bench evidence docs

demo: .venv/.local
	@$(BIN)/judgekit demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/python -m compileall -q judgekit  # for the tests that start the command anew
	$(PYTEST) --numprocesses auto --maxprocesses 4 --dist worksteal

test-integration: .venv/.dev .venv/.mlflow
	$(PYTEST) --numprocesses 2 --dist loadfile -m 'integration and not slow'

test-slow: .venv/.dev .venv/.phoenix
	$(BIN)/pytest -m slow

# In an environment of its own, with the lowest version that pyproject.toml allows of each package.
LOWEST ?= .venv/lowest
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv pytest
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --requirement pyproject.toml
	$(LOWEST)/bin/python -m pytest tests/test_structure.py tests/test_cases.py \
		tests/jobs/audit/test_hosted.py tests/judging/backends/hosted/test_providers.py

bench: .venv/.peers
	$(BIN)/python -m benchmarks

evidence: .venv/.peers
	$(BIN)/python -m benchmarks.evidence
	$(BIN)/python -m benchmarks.evidence.improving

docs: .venv/.dev
	$(BIN)/python -m tests.support.reference

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "judgekit needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.local: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing judgekit and PyTorch into .venv. This takes a few minutes, once."
	$(INSTALL) ".[local]"
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[local,dask,dev]"
	$(BIN)/python -m tests.support.models
	@touch $@

# MLflow and its database layer, apart, so that the other tests have only the light client.
.venv/.mlflow: tests/data/platforms/mlflow.txt | $(BIN)/python
	rm -rf .venv/mlflow
	$(BIN)/python -m pip install --quiet --no-deps --target .venv/mlflow --requirement $<
	@touch $@

.venv/.phoenix: tests/data/platforms/phoenix.txt | $(BIN)/python
	$(PYTHON) -m venv --clear .venv/phoenix
	.venv/phoenix/bin/python -m pip install --quiet --no-deps --requirement $<
	@touch $@

.venv/.peers: .venv/.dev
	$(INSTALL) ".[peers]"
	@touch $@
