/* Names the cause of a failure from a trainer's last output and its exit status. */
#pragma once

#include "scores/reader.h"

/* What could help. */
typedef enum {
    REMEDY_RESTART,       /* a crash: trying again may work */
    REMEDY_SMALLER_BATCH, /* out of GPU memory */
    REMEDY_ROLL_BACK,     /* the loss is not finite */
    REMEDY_NONE,          /* a retry would fail the same way */
} failure_remedy;

/* A row of a static table. */
typedef struct {
    const char *name;    /* as in JSON: "gpu_oom" */
    const char *summary; /* "out of GPU memory" */
    const char *advice;  /* what to do, in whole sentences */
    failure_remedy remedy;
} failure_cause;

typedef struct {
    const failure_cause *cause; /* NULL: nothing shows a failure, or nothing shows its cause */
    char evidence[400];         /* the line that shows it, cleaned; may be empty */
    int64_t line_end;           /* where that line ends in the output */
    bool is_raised;             /* it is an exception's, or a traceback's */
} diagnosis;

/* How much of a log's end is worth passing to diagnose. */
enum { DIAGNOSE_TAIL = 1 << 20 };

/* `exit_code` is unknown for a bare log file; `signal_number` is 0 unless one killed it. A trainer
 * that exited with 0 has not failed. */
diagnosis diagnose(const char *output, size_t length, opt_int exit_code, int signal_number);
/* What that output alone says of the training. */
score_progress diagnose_read_scores(const char *output, size_t length);
/* By name, "stall" and "nan_loss" included; NULL if there is none. */
const failure_cause *diagnose_cause_named(const char *name);
/* For `logs --errors`: whether a cleaned line is an error or a warning. */
bool diagnose_is_trouble(const char *line, size_t length);
