# Tests against a real Apptainer and a real Podman. They start the engine's daemon and become an
# ordinary user, which takes root. Debian 12 has no Apptainer, so without one on PATH it comes from
# conda-forge. Set RUNNER_TEST_APPTAINER to share one between checkouts.

RUNNER_TEST_APPTAINER ?= $(or $(patsubst %/bin/apptainer,%,$(shell command -v apptainer)),/var/tmp/runner-apptainer)

.PHONY: test-containers

test-containers: ## Run the tests that use real Apptainer and Podman (needs root, and micromamba)
	@scripts/setup.sh build test containers
	@test -x $(RUNNER_TEST_APPTAINER)/bin/apptainer || \
	    micromamba create --yes --quiet --prefix $(RUNNER_TEST_APPTAINER) --channel conda-forge apptainer
	+@$(SUBMAKE) test-programs
	$(AS_ROOT) RUNNER_TEST_APPTAINER=$(RUNNER_TEST_APPTAINER) $(PYTEST) -n 2 tests/containers
