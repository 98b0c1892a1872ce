# The observer, which is preloaded into trainers to note the files that they open.

OBSERVER_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard runner/helpers/observer/*.c))

PROGRAMS += $(BUILD)/librunner-observer.so

# It may meet another C library, so it has no sanitizer and none of glibc's checking variants.
$(OBSERVER_OBJECTS): $(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -O2 -U_FORTIFY_SOURCE -Wp,-U_FORTIFY_SOURCE -fno-stack-protector -fPIC \
	    -fvisibility=hidden -Irunner -c $< -o $@

# Linked without the C library, its symbols have no versions. Before glibc 2.34, libdl has dlsym.
$(BUILD)/librunner-observer.so: $(OBSERVER_OBJECTS)
	@echo "  LD  $@"
	@$(CC) -shared -nostdlib $(LDFLAGS) -Wl,-Bsymbolic,-z,now,-z,undefs,--no-as-needed $^ \
	    -l:libdl.so.2 -lgcc -o $@
