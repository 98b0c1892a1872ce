/* One config file's keys as parsed, before anything is known of their meaning. */
#pragma once

#include "base/buffer.h"

enum {
    SOURCE_MAX_BYTES = 16 << 20,
    SOURCE_MAX_KEYS = 1000000,
    SOURCE_MAX_FILES = 256, /* read for one config, through run.extends or @include */
};

typedef struct {
    char *key;
    char *value;
    char *origin; /* "props/sli.conf:4" */
    /* Where runner reads a properties file's value otherwise than Java does: score.pattern with
     * `\d` kept, and env.NAME and the trainer's keys without quotes, a note or last blanks. Else
     * NULL. */
    char *meant;
} source_line;

/* In the file's order; a key may come more than once. {0} is an empty one. */
typedef struct {
    source_line *lines;
    size_t count;
    size_t bytes; /* of all keys and values */
} config_source;

void source_free(config_source *s);
#define AUTO_SOURCE AUTO(source_free) config_source

/* Picks the syntax by the name and the content. Errors are ERROR_USAGE. */
bool source_read(const char *path, config_source *out, errinfo *err);

/* For the two readers. */

/* Appends a file as UTF-8 with "\n" line ends. */
bool source_read_text(const char *path, buffer *text, errinfo *err);
/* NULL past a limit. The line is valid until the next is added. */
source_line *source_add(config_source *s, const char *key, const char *value, const char *file,
                        size_t line, errinfo *err);
