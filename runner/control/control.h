/* How commands act on a run: they ask its supervisor, and start one if it has none. */
#pragma once

#include "run/run.h"

/* Starts a detached supervisor unless the run has a living one, and returns when it has claimed
 * the run. */
bool control_supervise(run *r, errinfo *err);
/* Fails if the run's folder takes no writes at all, so that its supervisor cannot be heard. */
bool control_check_folder(const run *r, errinfo *err);
/* Fails if its disk or quota has no byte left. */
bool control_check_room(const run *r, errinfo *err);
/* Posts a request ("stop", "kill", "resume", "save", "pause") without waiting. Returns its name. */
char *control_post(run *r, const char *verb, const strvec *arguments, errinfo *err);
/* Posts a request and waits for the reply, whose text goes to `answer`, or to the error if the
 * supervisor refuses. A request that nobody picks up within a minute is withdrawn. */
bool control_ask(run *r, const char *verb, const strvec *arguments, buffer *answer, errinfo *err);
/* Starts a graceful stop, or with `at_once` a kill, also when the disk is full. */
bool control_stop(run *r, bool at_once, errinfo *err);
/* For a keeper whose trainer has ended: starts a supervisor if the run was stopped to yield and has
 * lost the one that would have queued it again. */
void control_see_yield_through(const char *run_dir);
