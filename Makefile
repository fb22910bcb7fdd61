PYTHON ?= python3
ENV_FILE ?= .env
BIN := .venv/bin
READY := .venv/.installed
FRAMEWORKS := .venv-frameworks
OPERATIONS := deploy settings destroy key rotate-key retire-keys sam-stores

.PHONY: install demo dev test test-slow test-pooled test-deploy test-frameworks soak bench lint format $(OPERATIONS)

demo: $(READY)  ## Play a first and a second visit against the local stack, then exit
	@$(BIN)/twotier demo $(ARGS)

dev: $(READY)  ## Serve the local stack until stopped
	@$(BIN)/twotier dev $(ARGS)

test: lint  ## Run every quick check
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"
	$(MAKE) -C clients/typescript test

test-slow: $(READY)  ## Run the tests of faults, of the whole local stack and of heavy users
	$(BIN)/pytest -n 3 --dist loadfile -m slow $(ARGS)

test-pooled: $(READY)  ## Run the tests that use Postgres through pgbouncer in transaction mode
	$(BIN)/pytest -n 2 --dist loadfile --pooled -k "not slow or faults" tests/integration $(ARGS)

test-deploy: $(READY)  ## Build the bundle, run it, and deploy it into an emulator
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder tests/deploy $(ARGS)

test-frameworks: $(FRAMEWORKS)/.installed  ## Check the adapters' types, and run them in the real frameworks
	$(FRAMEWORKS)/bin/mypy --config-file tests/frameworks/mypy.ini & types=$$!; \
	$(FRAMEWORKS)/bin/pytest tests/frameworks $(ARGS); tests=$$?; \
	wait $$types && exit $$tests

soak: $(READY)  ## Play many turns under faults, then look for anything lost or leaked
	$(BIN)/python -m tests.soak $(ARGS)

bench: $(READY)  ## Measure recall and speed: make bench DATA="locomo.json assistant-chats.json.gz"
	$(BIN)/python -m tests.bench $(DATA) $(ARGS)

$(OPERATIONS): $(READY)  ## Work on the stack that $(ENV_FILE) describes. See docs/deploy.md
	@$(BIN)/python -m infra.deploy --env-file "$(ENV_FILE)" $@ $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

install: $(READY)

$(READY): pyproject.toml functions/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "twotier needs Python 3.11 or later. Run: make PYTHON=/path/to/python3.11")'
	@echo "Installing Python packages into .venv (a few minutes, the first time)" >&2
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r functions/requirements.txt -e '.[dev]'
	@touch $@

# Apart from .venv, so that the frameworks' pins and the server's need not agree.
$(FRAMEWORKS)/.installed: $(READY) tests/frameworks/requirements.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FRAMEWORKS)
	$(BIN)/uv pip install --quiet --python $(FRAMEWORKS) -r tests/frameworks/requirements.txt
	@touch $@
