PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: verify test test-torch test-lowest lint proofs benchmarks docs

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

# The suite, or just TESTS, with the lowest version of each dependency that pyproject.toml allows.
LOWEST := $(VENV)-lowest
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml >$(LOWEST)/pins.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/pins.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest -q $(TESTS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

proofs: $(VENV)/.installed
	$(BIN)/python -m proofs_checks

benchmarks: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/python -m benchmarks

# The manual as a site, from build/docs/index.html. Any warning fails it.
docs: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[docs]"
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
