/* Finds secrets by where they stand in a text and by their shape. For config/secret*.c only. */
#pragma once

#include "base/memory.h"

typedef struct {
    const char *start;
    size_t length;
} secret_span;

/* In the order of the text, none empty and none overlapping. {0} is an empty list. */
typedef struct {
    secret_span *items;
    size_t count;
} secret_spans;

static inline void secret_spans_add(secret_spans *found, const char *start, const char *end) {
    if (end > start)
        *ARRAY_ADD(found->items, found->count) = (secret_span){start, (size_t)(end - start)};
}

/* Reads the URL whose "://" is at `colon`, and returns where it ends. */
const char *secret_scan_url(const char *scheme, const char *colon, secret_spans *found);
/* Whether a part of a URL looks made by a program, unlike the names that people give to files. */
bool secret_looks_generated(const char *start, const char *end);
/* Whether a query's parameter of that name grants access. */
bool secret_is_parameter(const char *name);
