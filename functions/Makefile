# `sam build` runs this for each function. They all get the same bundle.
build-%:
	@python3.13 -c '' || { echo "sam build needs python3.13 on PATH. See docs/deploy.md." >&2; exit 1; }
	@python3.13 bundle.py "$(ARTIFACTS_DIR)" $(BUNDLE_ARCHITECTURE)
