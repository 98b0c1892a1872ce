/* Reads one rank's output through all of a run's attempts, or one plain file, as it grows. */
#pragma once

#include "run/run.h"

/* Set `rank` or `file`; the rest starts as zero. */
typedef struct {
    size_t rank;
    char *file;
    size_t attempt_index;
    char *path;
    int64_t offset;
    buffer unfinished; /* the raw line that has no end yet */
} log_tail;

typedef void (*log_line_visitor)(void *context, const char *raw, size_t length);

void log_tail_free(log_tail *tail);
/* Moves to the start of the last `lines` lines, without reading what lies before them. */
void log_tail_seek_back(log_tail *tail, const run *r, int64_t lines);
/* Where its next whole line begins, for another process to go on from. */
json_t *log_tail_place(const log_tail *tail);
/* Does nothing for a place that the run has not. */
void log_tail_go_to(log_tail *tail, const run *r, const json_t *place);
/* Appends the next bytes; false if there are none now. An attempt's output ends with a newline. */
bool log_tail_read(log_tail *tail, const run *r, buffer *bytes);
/* The same, as lines without their ends. One of over a MiB comes in pieces. */
bool log_tail_read_lines(log_tail *tail, const run *r, log_line_visitor visit, void *context);
