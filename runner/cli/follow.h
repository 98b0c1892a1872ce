/* Staying with runs in the foreground. */
#pragma once

#include "cli/command.h"
#include "control/create.h"
#include "status/status.h"
#include "view/style.h"

/* Holds back Ctrl-C and TERM from here on; follow_run turns them into a stop. */
int follow_catch_signals(void);
/* Shows a started run's progress until it ends or, with --detach, until it is under way. What
 * `r` already holds is not shown again. Returns the exit status. */
int follow_run(run *r, const cli_args *args, int signal_fd);
/* run_create, a supervisor, and follow_run. */
int follow_new_run(const settings *s, const run_preview *preview, const json_t *extra,
                   const cli_args *args);

/* The exit status for an ended run. */
int follow_exit_status(run_status status);
/* Sleeps for up to that long, or until the run's supervisor ends. */
void follow_pause(run *r, int signal_fd, double seconds);
/* How a run or a sweep ended, in full. */
void follow_render_ending(const run_summary *s, const run *r, const view_style *style, buffer *out);
