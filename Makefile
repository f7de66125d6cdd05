PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: verify test test-torch lint proofs benchmarks

verify: $(VENV)/.installed
	$(BIN)/pgdefer verify

test: $(VENV)/.installed
	$(BIN)/pytest -q -n 2

# TORCH names the build to install, if the newest is not the one that you want.
TORCH ?= torch
test-torch: $(VENV)/.installed
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[torch]"
	$(BIN)/python -c "import torch"
	$(BIN)/pytest -q tests/test_neural*.py

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

proofs: $(VENV)/.installed
	$(BIN)/python -m proofs_checks

benchmarks: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/python -m benchmarks

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
