PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable

.PHONY: install demo test lint wheel-check test-bigwig

install: .venv/installed

.venv/runs: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) .
	touch $@

.venv/installed: .venv/runs
	$(INSTALL) ".[dev]"
	touch $@

demo: .venv/runs
	$(BIN)/annofdr demo --out demo

# Three at a time, since the tests of clusters mostly wait.
test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations 25

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Installs the built wheel as a stranger would, and runs it away from the checkout.
# WHEEL_PYTHON names another Python.
wheel-check: install
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/uv build --quiet --wheel --python $(BIN)/python --out-dir "$$scratch" && \
	$(BIN)/uv venv --quiet --python $(or $(WHEEL_PYTHON),$(BIN)/python) "$$scratch/env" && \
	$(BIN)/uv pip install --quiet --python "$$scratch/env/bin/python" "$$scratch"/*.whl && \
	cd "$$scratch" && env/bin/annofdr run --help >/dev/null && \
	env/bin/annofdr demo && env/bin/annofdr finemap demo && env/bin/annofdr enrich demo && \
	! grep -q "could not be drawn" demo/report.html

# pybigtools has no wheel beyond Python 3.13, which WHEEL_PYTHON must name.
test-bigwig: install
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/uv venv --quiet --python $(or $(WHEEL_PYTHON),python3.13) "$$scratch" && \
	$(BIN)/uv pip install --quiet --python "$$scratch/bin/python" ".[dev]" pybigtools && \
	"$$scratch/bin/pytest" -p no:cacheprovider -m bigwig $$(grep -rl --include "*.py" mark.bigwig tests)
