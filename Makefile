PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# The newest for which every dependency has a wheel.
NEWEST_PYTHON := 3.14
NEWEST := $(VENV)-$(NEWEST_PYTHON)
PICTURE_TESTS := $(addprefix tests/engine/pictures/test_,decoding.py decoders.py plain_jpeg.py tiff.py headers.py)
KERNEL_TESTS := $(filter-out %/test_kernel_cache.py %/test_kernel_trust.py,$(wildcard tests/engine/kernels/*.py))
FORGERY_TESTS := tests/engine/collection/test_forged_descriptions.py
CHECKS := check-style check-types check-imports check-generated

.PHONY: install install-models kernels wheel test test-bounds test-newest demo cluster dataset lint generate $(CHECKS)

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("palettedb needs Python 3.11 or later: try make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# With these, `make test` also runs the tests of models, which download 0.9 GB of them.
# PyPI's builds of torch for Linux take several GB, so pip may be given another source of this version.
install-models: $(INSTALLED)
	$(BIN)/python -m pip install --quiet torch==2.13.0 --editable '.[models]'

# Compiles once what each test process would otherwise compile for itself.
kernels: $(INSTALLED)
	$(BIN)/palettedb compile --native

# Into dist/, with the kernels for every family of processors. It takes minutes.
wheel: $(INSTALLED)
	$(BIN)/python scripts/build_wheel.py

# A file's tests share fixtures, so they stay in one process.
test: kernels
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# An index past an array's end raises here, where it would otherwise read or write other memory.
test-bounds: $(INSTALLED)
	NUMBA_BOUNDSCHECK=1 PALETTEDB_CORES=1 $(BIN)/python -m pytest $(KERNEL_TESTS) $(FORGERY_TESTS)

$(NEWEST)/.installed: pyproject.toml
	@command -v micromamba >/dev/null || { echo "Python $(NEWEST_PYTHON) is installed with micromamba, which is not on PATH" >&2; exit 1; }
	test -x $(NEWEST)/bin/pip || micromamba create --quiet --yes --prefix $(abspath $(NEWEST)) \
		--override-channels --channel conda-forge python=$(NEWEST_PYTHON) pip
	$(NEWEST)/bin/python -m pip install --quiet --only-binary :all: --editable '.[demo]' hypothesis pytest
	touch $@

# A newer Python gets newer decoders. With one core, only the kernels that these tests call are compiled.
test-newest: $(NEWEST)/.installed
	PALETTEDB_CORES=1 $(NEWEST)/bin/python -m pytest $(PICTURE_TESTS)

demo: $(INSTALLED)
	$(BIN)/palettedb demo

# PostgreSQL and three servers on loopback, for one query.
cluster: kernels
	$(BIN)/python scripts/local_cluster.py

# A small Parquet set, whose leaks two Ray nodes find.
dataset: kernels
	$(BIN)/python scripts/local_ray.py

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
