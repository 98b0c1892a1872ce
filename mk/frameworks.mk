# Tests against real frameworks and public trainers, in an environment of their own.
# Set RUNNER_TEST_FRAMEWORKS to share one between checkouts.

RUNNER_TEST_FRAMEWORKS ?= build/frameworks
FRAMEWORKS := $(abspath $(RUNNER_TEST_FRAMEWORKS))
FRAMEWORK_LIST := tests/frameworks/requirements.txt
# Keras writes event files only through TensorFlow. That lies apart, since the other frameworks and
# TensorBoard's reader would start to use it if they found it.
TENSORFLOW_LIST := tests/frameworks/tensorflow.txt
# uv fetches and unpacks side by side, which pip does not. Its cache shares the environment's files.
FRAMEWORK_INSTALL := $(FRAMEWORKS)/bin/uv pip install --quiet --cache-dir $(FRAMEWORKS)/cache \
    --python $(FRAMEWORKS)/bin/python
# Compiled once, or each test would compile them again where Python is told to keep no bytecode.
FRAMEWORK_IMPORTS := import lightning, torch._dynamo, torch.utils.tensorboard, torch.distributed.run; \
    from transformers import Trainer; from trl import SFTTrainer

.PHONY: frameworks test-frameworks

# The copy of the list is made last, so it also says that the installation came to its end.
frameworks: ## Install the training frameworks that test-frameworks needs (several GB)
	@cmp -s $(FRAMEWORK_LIST) $(FRAMEWORKS)/installed.txt || { \
	    scripts/setup.sh frameworks && \
	    $(PYTHON) -m venv $(FRAMEWORKS) && \
	    $(FRAMEWORKS)/bin/python -m pip install --quiet --no-cache-dir uv==0.13.15 && \
	    $(FRAMEWORK_INSTALL) --requirement $(FRAMEWORK_LIST) && \
	    PYTHONDONTWRITEBYTECODE= $(FRAMEWORKS)/bin/python -c '$(FRAMEWORK_IMPORTS)' && \
	    cp $(FRAMEWORK_LIST) $(FRAMEWORKS)/installed.txt; }
	@cmp -s $(TENSORFLOW_LIST) $(FRAMEWORKS)/tensorflow/installed.txt || { \
	    $(FRAMEWORK_INSTALL) --target $(FRAMEWORKS)/tensorflow --requirement $(TENSORFLOW_LIST) && \
	    cp $(TENSORFLOW_LIST) $(FRAMEWORKS)/tensorflow/installed.txt; }

test-frameworks: frameworks ## Run the tests that use real training frameworks
	@scripts/setup.sh build demo test
	+@$(SUBMAKE) test-programs
	RUNNER_TEST_FRAMEWORKS=$(FRAMEWORKS) $(PYTEST) -n $$(($(JOBS) < 4 ? $(JOBS) : 4)) tests/frameworks
