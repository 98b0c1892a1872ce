# Unit tests (cmocka), end-to-end tests (pytest), and the linters.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
PRELOADED_DOUBLES := $(BUILD)/doubles/libclock.so $(BUILD)/doubles/libstale.so
TEST_PROGRAMS += $(UNIT_TESTS) $(BUILD)/runner-faults $(PRELOADED_DOUBLES)
PYTEST = RUNNER_TEST_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest $(PYTEST_ARGS)

$(BUILD)/obj/tests/%.o: tests/%.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(LANGUAGE) -Wall -Wextra $(CPPFLAGS) $(CFLAGS) $(SANITIZER_FLAGS) -MMD -MP \
	    -Irunner -Itests -c $< -o $@

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS) -lcmocka -o $@

# The same program with a fault_step that fails or dies on request.
$(BUILD)/runner-faults: $(MAIN_OBJECT) $(BUILD)/obj/tests/doubles/fault.o $(LIBRARY)
	@$(LINK) $^ $(LIBS) -o $@

$(PRELOADED_DOUBLES): $(BUILD)/doubles/lib%.so: tests/doubles/%.c
	@mkdir -p $(@D)
	@$(DOUBLE) $< -o $@

.PHONY: test test-sanitized test-gpu bench lint format

test: ## Run the unit and end-to-end tests
	@scripts/setup.sh build demo test
	+@$(SUBMAKE) test-programs
	$(PYTEST) -n $$(($(JOBS) < 4 ? 2 * $(JOBS) : 8)) tests/unit tests/e2e

test-sanitized: ## Run the same tests under AddressSanitizer and UBSan
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized SANITIZE=address,undefined \
	    CFLAGS='-O1 -g1' test

# Builds nothing, so that programs built elsewhere can be tested on a machine without the headers.
test-gpu: PYTHON := python3
test-gpu: ## Run the checks that need a real GPU, after `make test-programs`
	$(PYTEST) -s tests/gpu

bench: ## Measure every speed and memory target beside its peer (ONLY=name picks some)
	@scripts/setup.sh build demo test bench
	+@$(SUBMAKE) test-programs
	+@command -v torchrun >/dev/null || $(SUBMAKE) frameworks
	RUNNER_TEST_BUILD=$(abspath $(BUILD)) RUNNER_TEST_FRAMEWORKS=$(FRAMEWORKS) $(PYTHON) scripts/bench $(ONLY)

lint: ## Check format, layers, strict warnings and every linter
	@scripts/setup.sh build test lint
	+@$(SUBMAKE) BUILD=$(BUILD)/strict WERROR=-Werror programs
	RUNNER_LINT_BUILD=$(BUILD)/strict scripts/lint.sh

format: ## Format the C code
	@scripts/lint.sh --format
