/* A run's tags and note, which change at any time and without its owner. Each is a file of its own
 * in labels/, so that two changes at once lose nothing. */
#pragma once

#include "base/json.h"
#include "config/settings.h"

enum { LABEL_MAX_TAG_BYTES = 200, LABEL_MAX_NOTE_BYTES = 64 << 10 };

/* {0} has none. */
typedef struct {
    strvec tags; /* sorted */
    char *note;
} run_labels;

#define AUTO_LABELS AUTO(labels_free) run_labels

run_labels labels_read(const char *run_dir);
void labels_free(run_labels *labels);
/* Sets "tags" and "note". */
void labels_add_to_json(const run_labels *labels, json_t *object);

/* Fails with ERROR_USAGE for tags or a note that cannot be kept. `note` may be NULL. */
bool labels_check(const strvec *tags, const char *note, errinfo *err);
/* Adds tags, and sets the note unless it is NULL; an empty one removes it. */
bool labels_add(const char *run_dir, const strvec *tags, const char *note, errinfo *err);
bool labels_remove(const char *run_dir, const strvec *tags, errinfo *err);
/* The same for run.tags and run.note. With a NULL `run_dir` they are only checked. */
bool labels_apply(const settings *s, const char *run_dir, errinfo *err);
