PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo check test lint

demo: .venv/installed
	$(BIN)/unitgloss demo

# The quick loop: only the tests that have no marker.
check: lint
	$(PYTEST) -m "not (slow or ray or triton or browser or gpu)"

test: lint
	$(PYTEST)

# mypy needs the checkout under its package's name, so it is given a link called that.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/mypy && ln -sfn "$(CURDIR)" .venv/mypy/unitgloss
	cd .venv/mypy && ../bin/mypy --config-file ../../pyproject.toml -m unitgloss \
		$(patsubst %/__init__.py,-p unitgloss.%,$(wildcard */__init__.py))

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

# PyTorch goes in first, at the tested version, so that nothing else chooses one. The oldest
# DuckDB that must open a run gets a folder of its own.
.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable ".[dev]"
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv/duckdb-1.4 "duckdb==1.4.*"
	touch $@ .venv/installed
