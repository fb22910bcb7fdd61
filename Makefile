PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo dev test lint format bench

demo: $(READY)  ## Play a first and a second visit against the local stack, then exit
	@$(BIN)/twotier demo

dev: $(READY)  ## Serve the local stack until stopped
	@$(BIN)/twotier dev

test: lint  ## Run every check
	$(BIN)/pytest -n 2 --dist loadfile

bench: $(READY)  ## Measure recall and speed: make bench DATA=path/to/locomo.json
	$(BIN)/python -m tests.bench $(DATA) $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(READY): pyproject.toml functions/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "twotier needs Python 3.11 or later. Run: make PYTHON=/path/to/python3.11")'
	@echo "Installing Python packages into .venv (a minute or two, the first time)"
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r functions/requirements.txt -e '.[dev]'
	@touch $@
