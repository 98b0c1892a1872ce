# Tests against a real Slurm and a real Open MPI. Each test starts a cluster of its own in
# namespaces of its own, which takes root.

.PHONY: test-cluster

AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo --preserve-env=CI env)

# The tests mostly wait for Slurm, so more of them run at once than there are cores.
test-cluster: frameworks ## Run the tests that use a real two-node Slurm and Open MPI (needs root)
	@scripts/setup.sh build test cluster
	+@$(SUBMAKE) test-programs
	$(AS_ROOT) RUNNER_TEST_CRIU=$(RUNNER_TEST_CRIU) RUNNER_TEST_FRAMEWORKS=$(FRAMEWORKS) \
	    $(PYTEST) -n 4 tests/cluster
