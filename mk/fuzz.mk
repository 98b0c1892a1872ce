# Coverage-guided fuzzing of every parser. tests/fuzz/fuzz_NAME.c starts from the seeds in
# tests/fixtures/fuzz/NAME/; what it learns, and any input that crashes it, stays in $(BUILD)/fuzz.

FUZZ_SECONDS ?= 30
FUZZ_CC ?= clang
FUZZ_NAMES := $(or $(ONLY),$(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c)))

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(LIBRARY)
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK) -fsanitize=fuzzer $^ $(LIBS) -o $@

# The log reader compares every byte many times. Tracing those comparisons takes a third of its
# time, and the words that it knows reach the fuzzer through libc's string functions anyway.
ifneq ($(findstring fuzzer,$(SANITIZE)),)
$(BUILD)/obj/runner/scores/%.o: SANITIZER_FLAGS += -fno-sanitize-coverage=trace-cmp
endif

.PHONY: fuzz fuzzers

fuzzers: $(FUZZ_NAMES:%=$(BUILD)/fuzzers/%)
	@:

# In a run of minutes, the "entropic" schedule's bookkeeping costs nearly as much as a large parser.
fuzz: ## Fuzz each parser for FUZZ_SECONDS under ASan and UBSan (ONLY=name picks some)
	@scripts/setup.sh build fuzz
	+@$(SUBMAKE) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' CFLAGS='-O1 -g1' WERROR= \
	    SANITIZE=fuzzer-no-link,address,undefined fuzzers
	@for name in $(FUZZ_NAMES); do \
	    found=$(BUILD)/fuzz/corpus/$$name log=$(BUILD)/fuzz/$$name.log; \
	    seeds=$$(find tests/fixtures/fuzz -mindepth 1 -maxdepth 1 -name $$name 2>/dev/null); \
	    mkdir -p $$found; \
	    $(BUILD)/fuzz/fuzzers/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=60 -entropic=0 \
	        -artifact_prefix=$(BUILD)/fuzz/$$name- $$found $$seeds >$$log 2>&1 || \
	        { tail -n 60 $$log; exit 1; }; \
	    echo "$$name: $$(tail -n 1 $$log)"; \
	done
