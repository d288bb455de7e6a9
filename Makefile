PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --editable

# Tests and benchmarks start `muse` hundreds of times, and must not recompile it each time.
unexport PYTHONDONTWRITEBYTECODE

# Runs every named benchmark, and then fails if any missed a target.
measure = missed=0; for name in $(1); do $(BIN)/python benchmarks/$$name.py || missed=1; done; exit $$missed

.PHONY: demo install test test-unit lint pytest docs benchmark benchmark-rest gpu

demo: .venv/search-installed
	$(BIN)/muse demo $(ARGS)

install: .venv/all-installed

test: lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

# The quick tests, which start no process.
test-unit: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --ignore tests/integration $(ARGS)

docs: install
	$(BIN)/python docs/generate.py

benchmark: install
	$(BIN)/pip install --quiet --no-deps ml4gw==0.8.5 jaxtyping wadler_lindig
	$(call measure,speed latency)

benchmark-rest: install
	$(call measure,scale slide_speed serving_speed offline_speed false_alarms default_models)

gpu: install
	$(INSTALL) '.[cuda]'
	$(BIN)/pytest tests/integration/gpu
	$(call measure,gpu_speed)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/search-installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/all-installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) '.[test]'
	touch $@ .venv/search-installed
