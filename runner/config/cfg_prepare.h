/* Rewrites libconfig text so that the library reads it safely.
 *
 * libconfig 1.5 wraps large numbers around, exits if it cannot read an included file, and takes
 * quadratic time over a group's members. So numbers become strings, includes are spliced in, and
 * the members of every group, the root too, are dealt into small subgroups. What later releases
 * read differently is settled here too, so that no config depends on the build. */
#pragma once

#include "base/buffer.h"

typedef struct {
    size_t start; /* the first line of the prepared text that it covers */
    char *file;
    size_t line; /* that line's number in the file */
} cfg_stretch;

typedef struct {
    buffer text;
    cfg_stretch *stretches;
    size_t stretch_count;
} cfg_prepared;

bool cfg_prepare(const char *name, const char *text, cfg_prepared *out, errinfo *err);
void cfg_prepared_free(cfg_prepared *prepared);
/* Turns a line of the prepared text into a line of the file that it returns. */
const char *cfg_prepared_locate(const cfg_prepared *prepared, size_t *line);
/* The length of the setting's name that text starts with, or 0. */
size_t cfg_name_length(const char *text);
