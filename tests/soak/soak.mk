# Tests that take too long for `make test`. PYTEST_FLAGS='-k long_run' or '-k kills' picks one.
SOAK_MINUTES ?= 30
SOAK_STARTS ?= 500
SOAK_SEED ?= 1

.PHONY: soak run-soak

soak:
	@scripts/install-packages test
	@$(MAKE) $(SUBMAKE_FLAGS) all workloads
	@$(MAKE) --no-print-directory run-soak

# The end-to-end tests' conftest is loaded for its hooks.
run-soak: all workloads
	$(SUDO) $(HARNESS_ENV) PYTHONPATH=tests/e2e \
		$(foreach name,SOAK_MINUTES SOAK_STARTS SOAK_SEED,$(name)='$($(name))') \
		$(PYTHON) -m pytest -p tests.e2e.conftest --capture=no tests/soak $(PYTEST_FLAGS)
