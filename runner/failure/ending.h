/* What the end of a log shows where no exit status tells of a failure: the trainer exited with 0,
 * or hangs. A healthy run must never fail by this, so the less is known of how far training got,
 * the plainer the error must be. An error that is not plain enough is only worth a warning. */
#pragma once

#include "failure/diagnose.h"
#include "scores/reader.h"

/* How much of a log's end is worth passing. */
enum { ENDING_TAIL = 128 << 10 };

typedef struct {
    const score_progress *progress; /* of the whole run; NULL to go by this output alone */
    bool is_wrapped;                /* the status may be a shell's, and not the trainer's own */
    bool scored_since; /* scores came, from a file or another rank, after this output ended */
    bool saved_since;  /* and so did a checkpoint */
} ending_context;

typedef struct {
    diagnosis error;     /* one that no training followed; its cause may be NULL */
    bool is_fatal;       /* it ended the training */
    int signal;          /* the trainer says that this signal made it stop short; or 0 */
    bool is_unexplained; /* it stopped well short of its own total, and says nothing of why */
} log_ending;

log_ending ending_after_success(const char *output, size_t length, const ending_context *context);
/* The failure that a log ends in, where nothing but the log is known. */
diagnosis ending_of_log(const char *output, size_t length);
/* The error that a hang followed, if any. The output may go on with what stopping it has caused. */
diagnosis ending_before_hang(const char *output, size_t length, const ending_context *context);
