#include "config/source.h"

#include "base/str.h"
#include "config/encoding.h"
#include "os/file.h"

#include <string.h>

/* Nested groups repeat their names in every key, so keys can outgrow their file. */
enum { MAX_PARSED_BYTES = 4 * SOURCE_MAX_BYTES };

void source_free(config_source *s) {
    for (size_t i = 0; i < s->count; i++) {
        free(s->lines[i].key);
        free(s->lines[i].value);
        free(s->lines[i].origin);
        free(s->lines[i].meant);
    }
    free(s->lines);
    *s = (config_source){0};
}

source_line *source_add(config_source *s, const char *key, const char *value, const char *file,
                        size_t line, errinfo *err) {
    s->bytes += strlen(key) + strlen(value);
    if (s->count == SOURCE_MAX_KEYS || s->bytes > MAX_PARSED_BYTES) {
        error_record(err, ERROR_USAGE, 0,
                     "%s:%zu: over the limit of %d keys or %d MiB of settings; keep data in a "
                     "file of its own",
                     file, line, SOURCE_MAX_KEYS, MAX_PARSED_BYTES >> 20);
        return NULL;
    }
    source_line *added = ARRAY_ADD(s->lines, s->count);
    *added = (source_line){str_dup(key), str_dup(value), str_format("%s:%zu", file, line), NULL};
    return added;
}

bool source_read_text(const char *path, buffer *text, errinfo *err) {
    AUTO_BUFFER bytes = {0};
    if (!file_read(path, SOURCE_MAX_BYTES, &bytes, err))
        return error_as_usage(err);
    return encoding_decode(path, buffer_text(&bytes), bytes.length, text, err);
}
