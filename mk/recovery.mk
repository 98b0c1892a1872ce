# The long forms of the recovery tests.

.PHONY: test-endurance

test-endurance: ## Survive 200 random kills, 1,000 faults of a file server, and a fault at every single write (several minutes)
	@scripts/setup.sh build test outages endurance
	+@$(SUBMAKE) test-programs $(FILE_SERVER)
	$(PYTEST) -rP -n $(JOBS) tests/endurance
