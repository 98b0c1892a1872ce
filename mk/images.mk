# Process images: the library that is preloaded for them, and their tests, which use a real CRIU and
# become an ordinary user. Debian 12's CRIU is too old, so they unpack Debian 13's. Set
# RUNNER_TEST_CRIU to share it between checkouts.

export RUNNER_TEST_CRIU ?= /var/tmp/runner-criu

PROGRAMS += $(BUILD)/librunner-forks.so

# It runs inside other people's programs, so it never has a sanitizer.
$(BUILD)/librunner-forks.so: runner/helpers/forks/forks.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $(LDFLAGS) $< -pthread -o $@

.PHONY: criu test-images

bench test-cluster test-endurance: criu

criu: ## Unpack a CRIU for the tests, without root
	@scripts/get-criu.sh $(RUNNER_TEST_CRIU)

test-images: criu frameworks ## Run the tests that save trainers with a real CRIU (needs root)
	@scripts/setup.sh build test outages
	+@$(SUBMAKE) test-programs $(BUILD)/doubles/file-server
	$(AS_ROOT) RUNNER_TEST_CRIU=$(RUNNER_TEST_CRIU) RUNNER_TEST_FRAMEWORKS=$(FRAMEWORKS) \
	    $(PYTEST) -n 4 tests/images
