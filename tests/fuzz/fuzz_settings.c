/* Lines of KEY=VALUE through keys, values, placeholders and commands. What loads must be storable.
 */
#include "config/settings.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = strndup((const char *)data, size);
    AUTO_STRVEC lines = {0};
    AUTO_STRVEC warnings = {0};
    errinfo err;
    strvec_split(&lines, text, "\n");
    /* It would open whichever of this machine's files the fuzzer names. */
    if (strstr(text, "run.extends"))
        return 0;
    AUTO_SETTINGS *s = settings_load(&(settings_sources){.assignments = &lines}, &warnings, &err);
    if (!s)
        return 0;
    settings_review(s, &warnings, &err);
    AUTO_JSON *stored = settings_to_json(s);
    AUTO_SETTINGS *read = settings_from_json(stored, &err);
    if (!read || settings_count(read) != settings_count(s))
        abort();
    settings_context context = {"a-1", "/a", "/a/c", 1, 2, .checkpoint = "/m"};
    AUTO_SETTINGS *resolved = settings_resolve(read, &context, &err);
    AUTO_BUFFER out = {0};
    if (resolved && settings_trainer_argv(resolved, &lines, &err))
        settings_write_properties(resolved, &out);
    return 0;
}
