/* The input is a rank's records. */
#include "observe/internal.h"

#include <assert.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_OBSERVATION seen = {0};
    observe_refresh(&seen, 1, &(strvec){0});
    seen.state->refreshes++;
    for (size_t at = 0, length; at < size; at += length + 1) {
        observer_record record;
        length = strnlen((const char *)data + at, size - at);
        if (!observer_record_parse((const char *)data + at, length, &record))
            continue;
        observed_tree_apply(&seen, &record);
        free(record.path);
        free(record.second);
    }
    for (size_t i = 0; i < seen.file_count; i++) {
        const observed_file *found = observe_find(&seen, seen.files[i].path);
        assert(seen.files[i].removed || found == &seen.files[i]);
    }
    return 0;
}
