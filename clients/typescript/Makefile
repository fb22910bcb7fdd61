VENV_BIN := ../../.venv/bin
BIN := node_modules/.bin
READY := node_modules/.installed
OPENAPI := $(VENV_BIN)/python -c 'from twotier.handlers.http.app import openapi_json; print(openapi_json())'
FORMATTED := src scripts test examples '!src/schema.ts'
NODE_22 := $(shell node -p 'parseInt(process.versions.node) >= 22' 2>/dev/null)

.PHONY: test lint check-types check-schema check-format schema format

ifeq ($(NODE_22),true)
test: lint  ## Run every check, in an edge runtime against the local stack
	node scripts/test.mjs $(VENV_BIN)/twotier
else ifdef CI
test:
	@echo "The TypeScript client's tests need Node 22 or later on PATH, and CI never skips them." >&2; exit 1
else
test:
	@echo "SKIPPED: the TypeScript client's tests need Node 22 or later on PATH."
endif

lint: $(READY)
	@$(MAKE) --no-print-directory --jobs 2 check-types check-schema check-format

# The tests and the examples import the built package, as an app does.
check-types:
	$(BIN)/tsc --project tsconfig.build.json
	$(BIN)/tsc --incremental --tsBuildInfoFile node_modules/.cache/tsbuildinfo

check-schema:
	$(OPENAPI) | node scripts/schema.mjs --check

check-format:
	$(BIN)/prettier --cache --log-level warn --check $(FORMATTED)

schema: $(READY)  ## Generate the types again, after a change to the API
	$(OPENAPI) | node scripts/schema.mjs

format: $(READY)
	$(BIN)/prettier --log-level warn --write $(FORMATTED)

$(READY): package.json package-lock.json
	npm ci --include=dev --ignore-scripts
	@touch $@
