# Installing and packaging.

PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VERSION := $(shell sed -n 's/.*RUNNER_VERSION "\(.*\)"/\1/p' runner/base/version.h)
MAN_PAGES := $(BUILD)/runner.1 $(BUILD)/runner.conf.5

# What is installed: SOURCE:FOLDER, or SOURCE:FOLDER:NAME to rename it. The probe exists only
# where there was an nvcc.
INSTALLED := \
    $(BUILD)/runner:bin $(BUILD)/runner-classifier:bin \
    $(BUILD)/librunner-memcap.so:lib/runner $(BUILD)/runner-probe:lib/runner \
    $(BUILD)/librunner-observer.so:lib/runner $(BUILD)/librunner-forks.so:lib/runner \
    $(BUILD)/runner.1:share/man/man1 $(BUILD)/runner.conf.5:share/man/man5 \
    scripts/completion/runner.bash:share/bash-completion/completions:runner \
    scripts/completion/_runner:share/zsh/site-functions \
    $(foreach file,$(shell find props -type f -not -name '*.pyc'),$(file):share/runner/$(dir $(file))) \
    $(foreach file,README.md CHANGELOG.md LICENSE $(wildcard docs/*.*),$(file):share/doc/runner/$(dir $(file)))

$(MAN_PAGES): $(BUILD)/runner
	@$< __manual $(@F) >$@

.PHONY: install uninstall deb dist test-packaging

install: all ## Install under PREFIX (~/.local, or /usr/local for root) and DESTDIR
	+@$(SUBMAKE) $(MAN_PAGES)
	@scripts/install.sh install "$(DESTDIR)" "$(PREFIX)" $(INSTALLED)

uninstall: ## Remove what `make install` put there; runs and models stay
	@scripts/install.sh uninstall "$(DESTDIR)" "$(PREFIX)" $(INSTALLED)

deb: ## Build a Debian package in build/
	@scripts/setup.sh build deb
	@rm -rf $(BUILD)/deb
	+@$(SUBMAKE) install DESTDIR=$(BUILD)/deb/debian/runner PREFIX=/usr
	@scripts/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

dist: ## Build a relocatable tarball for glibc 2.28 and later, in build/
	+@scripts/dist.sh $(abspath $(BUILD)) $(VERSION) "$(NVCC)"

test-packaging: ## Install in each way, remove the checkout, and run the main job
	@scripts/setup.sh build demo test deb
	+@$(SUBMAKE) test-programs
	$(PYTEST) tests/packaging
