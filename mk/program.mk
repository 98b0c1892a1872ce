# The program: everything under runner/ but the separate helpers.

SOURCES := $(filter-out runner/helpers/%,$(sort $(wildcard runner/*/*.c runner/*/*/*.c)))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
MAIN_OBJECT := $(BUILD)/obj/runner/cli/main.o
LIBRARY := $(BUILD)/librunner.a

# libconfig goes in statically where it can: its soname differs between distributions, and GPU
# servers seldom have it.
LIBCONFIG = $(firstword $(wildcard $(shell $(CC) -print-file-name=libconfig.a)) -lconfig)
TINFO ?= -ltinfo
LIBS ?= $(LIBCONFIG) -lssh -ljansson -lpcre2-8 -lcrypto -lz -lncursesw $(TINFO) -lm -ldl -lutil \
        -pthread
LINK = $(CC) $(CFLAGS) $(SANITIZER_FLAGS) $(LDFLAGS) -Wl,--as-needed

# Where `doctor --install` puts the libraries that a host lacks. Unlike the newer RUNPATH, an RPATH
# also serves the libraries' own needs.
RPATH := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/runner/libraries'

PROGRAMS += $(BUILD)/runner

$(BUILD)/obj/runner/%.o: runner/%.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) $(SANITIZER_FLAGS) -Irunner -c $< -o $@

$(LIBRARY): $(filter-out $(MAIN_OBJECT),$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/runner: $(MAIN_OBJECT) $(LIBRARY)
	@echo "  LD  $@"
	@$(LINK) $(RPATH) $^ $(LIBS) -o $@
