/* How a command that follows a run can go on over a new link with no line lost or repeated. It
 * writes a mark into its output now and then, with the place from which another process could take
 * over. From a stream's first mark on, the caller passes on only what a later mark has closed. */
#pragma once

#include "base/json.h"

/* `token` is the caller's, and random, so that no trainer's output passes for a mark. With a NULL
 * place the mark only has the caller hold back what follows until the command has ended. */
void marks_format(const char *token, const json_t *place, buffer *out);

/* One stream's bytes on their way through. {0} is its start. */
typedef struct {
    buffer held;
    bool has_marks;
} mark_reader;

/* Moves what is safe to show from `held` to `out`, and replaces *place by the latest. */
void marks_release(mark_reader *reader, const char *token, buffer *out, json_t **place);
