PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# Passed through the environment, so that any folder name arrives as it was typed.
override CAMPAIGN := $(value CAMPAIGN)
export CAMPAIGN

.PHONY: run test lint soak bench drive-standin

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	touch $@

run: $(READY)
	@exec $(BIN)/python examples/demo.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n 4 --dist worksteal

soak: $(READY)
	$(BIN)/pytest -m soak --timeout 0 -s

bench: $(READY)
	$(BIN)/python -m benchmarks

drive-standin: $(READY)
	@exec $(BIN)/python -m tests.drive_standin
