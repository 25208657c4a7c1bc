PYTHON ?= python3
BIN := .venv/bin

.PHONY: install run test wheel-check

install: .venv/.installed

.venv/.installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@

run: install
	$(BIN)/d2cnn

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest

wheel-check: install
	$(BIN)/python -m tools.check_install wheel
