/* The questions that decide whether a copy can be trusted. */
#pragma once

#include "checkpoint/verify.h"
#include "pull/hasher.h"

typedef enum {
    LIKENESS_DIFFERENT,
    LIKENESS_SAMPLED, /* alike at a few places, since the source cannot hash its files */
    LIKENESS_SAME,
} likeness;

typedef struct {
    pull_source *source;
    const char *root;
    const inventory *content;
} original;

/* Compares the copy at `path`, which has the original's names and sizes and which `sum` is hashing.
 * Samples are taken from the first `extent` bytes. */
bool examine_likeness(const original *from, const char *path, hasher *sum, int64_t extent,
                      likeness *result, errinfo *err);
/* Whether a process of this account has it open for writing there. Logs do not count. */
bool examine_writers(const original *from, bool *found, errinfo *err);
/* What the format says of the files at `root`, which go by that name. */
checkpoint_check examine_format(const original *files, const char *name);
