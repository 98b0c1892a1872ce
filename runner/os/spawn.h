/* Starting other programs. No shell is involved unless argv names one. */
#pragma once

#include "base/buffer.h"
#include "base/number.h"
#include "base/strvec.h"

#include <sys/types.h>

/* For `input`, `output` and `errors` below; any other value is a descriptor above 2. */
enum { SPAWN_NULL = 0, SPAWN_INHERIT = -1, SPAWN_TO_STDERR = 2 };

/* Fields left zero mean: /dev/null, this folder, this environment, this session. */
typedef struct {
    const strvec *argv;
    const char *program; /* the file to run, if not argv[0] looked up in PATH */
    const strvec *env;   /* NAME=VALUE to set, or NAME to unset */
    const char *dir;
    int input, output, errors;
    int keep_fd;      /* one more descriptor to pass on, under the same number */
    bool new_session; /* out of reach of the terminal's signals */
    bool detach;      /* a new session, and not this process's child */
    bool tethered;    /* may use the terminal, but ignores its Ctrl-C and ends with this process */
} spawn_options;

/* Returns once the program runs, or -1 if it cannot. The caller reaps it unless it is detached. */
pid_t spawn_start(const spawn_options *options, errinfo *err);
/* From what waitpid gives: the exit code, or 128 + the signal that killed it. */
int spawn_status(int wait_status);
/* Waits for a child, and returns that. */
int spawn_wait(pid_t child);
/* Kills and reaps a child, but does not wait for one that is stuck in a driver or on a mount. */
void spawn_kill(pid_t child);

/* The two halves of spawn_start's child, for callers that fork themselves. spawn_prepare_child
 * sets up descriptors, folder and environment; false with errno set. `spare_fd` also stays open,
 * until exec. spawn_exec returns only on failure. */
bool spawn_prepare_child(const spawn_options *options, int spare_fd);
void spawn_exec(const spawn_options *options);

typedef struct {
    buffer output;
    buffer errors;
    int status; /* as from spawn_wait */
} spawn_result;

void spawn_result_free(spawn_result *result);
#define AUTO_SPAWN_RESULT AUTO(spawn_result_free) spawn_result

/* Runs a program to its end, feeding it `input` (may be NULL). A non-zero status is no error. It
 * and its children are killed, and the call fails, after `timeout` seconds (ETIMEDOUT) or 64 MiB
 * of output (EFBIG). Only argv, program, env and dir of the options are used. */
bool spawn_capture(const spawn_options *options, const char *input, double timeout,
                   spawn_result *result, errinfo *err);
