PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
CHECKS := check-style check-types check-imports check-generated

.PHONY: install test demo lint generate $(CHECKS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("palettedb needs Python 3.11 or later: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

test: $(INSTALLED)
	$(BIN)/python -m pytest

demo: $(INSTALLED)
	$(BIN)/palettedb demo

lint: $(CHECKS)

check-style: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

check-types: $(INSTALLED)
	$(BIN)/mypy --strict

check-imports: $(INSTALLED)
	$(BIN)/lint-imports

check-generated: $(INSTALLED)
	$(BIN)/python scripts/generate.py --check

generate: $(INSTALLED)
	$(BIN)/python scripts/generate.py
