# The portable path, cross-compiled for 64-bit Arm and run under qemu-user. It needs Debian, whose
# mirrors serve arm64 too. An emulated runner cannot start itself again, so no run is supervised.

ARM := $(abspath $(BUILD))/arm
ARM_PROGRAMS = runner runner-classifier $(UNIT_TESTS:$(BUILD)/%=%)
# Emulated arithmetic is slow, so the tests get more time and the longest trainings are left out.
ARM_TESTS := --timeout 1200 tests/unit tests/e2e/test_scores_formats.py \
    tests/e2e/test_classifier.py --deselect tests/e2e/test_classifier.py::test_a_signal_saves

.PHONY: test-arm

# The tests find a launcher under each program's name.
$(ARM)/emulated/%:
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s" "$$@"\n' $(ARM)/sysroot $(ARM)/$* >$@
	@chmod +x $@

test-arm: ## Test an aarch64 build under qemu (needs Debian)
	@scripts/setup.sh build demo test arm
	@scripts/arm-sysroot.sh $(ARM)/sysroot
	+@$(SUBMAKE) --silent BUILD=$(ARM) CC='aarch64-linux-gnu-gcc --sysroot=$(ARM)/sysroot' \
	    AR=aarch64-linux-gnu-ar NVCC= CFLAGS=-O1 programs $(ARM_PROGRAMS:%=$(ARM)/%)
	+@$(SUBMAKE) --silent $(ARM_PROGRAMS:%=$(ARM)/emulated/%)
	RUNNER_TEST_BUILD=$(ARM)/emulated $(PYTHON) -m pytest $(PYTEST_ARGS) -n $(JOBS) $(ARM_TESTS)
