# Tests with the run folder and the checkpoints on a FUSE mount that misbehaves.

FILE_SERVER := $(BUILD)/doubles/file-server

$(FILE_SERVER): tests/doubles/file_server.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(LANGUAGE) -Wall -Wextra -O2 $< -lfuse3 -o $@

.PHONY: test-outages

test-outages: ## Test runs on a file server that fails, stalls and goes away (needs /dev/fuse)
	@scripts/setup.sh build test outages
	+@$(SUBMAKE) test-programs $(FILE_SERVER)
	$(PYTEST) -n 4 tests/outages
