PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4

# uv compiles nothing, so without the cache every subprocess of a test compiles its frameworks anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test conformance lint integrations frameworks versions wheel

demo: $(VENV)/.demo
	@PATH="$(BIN):$$PATH" examples/toy_shop/demo.sh

test: $(VENV)/.test
	$(PYTEST) --dist worksteal

conformance: $(VENV)/.test
	$(PYTEST) --dist worksteal --combinations rest tests/conformance tests/faults

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The next four make environments of their own, under .envs/ or a temporary folder.
integrations: $(VENV)/.test
	$(PYTEST) --dist loadgroup integrations $(addprefix --ignore integrations/,frameworks versions wheel ray)

frameworks: $(VENV)/.test
	$(BIN)/pytest -q integrations/frameworks

versions: $(VENV)/.test
	$(BIN)/pytest -q --capture no -o faulthandler_timeout=0 integrations/versions

wheel: $(VENV)/.test
	$(BIN)/pytest -q integrations/wheel

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

# Each stamp stands for the dependency group of its name.
$(VENV)/.demo $(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable '.[otlp,phoenix,prices]' --group $*
	@touch $@
