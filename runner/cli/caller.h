/* On a host: the runner on the user's machine for which this command runs, if there is one. */
#pragma once

#include "base/json.h"

/* On the user's machine: appends the variables that describe its terminal. */
void caller_describe_terminal(strvec *env);
/* Takes what the caller said out of the environment, and has runs named as it would name them. */
void caller_adopt(void);

/* Whether --output is fetched from here once this process has ended. */
bool caller_collects(void);
/* Gives each run and GPU of a JSON report its "remote". */
void caller_label(const json_t *report);

/* Where an earlier process had got to when the link was lost, else NULL. See remote/marks.h. */
const json_t *caller_place(void);
/* Whether marks are wanted. */
bool caller_reconnects(void);
/* Closes what was written to `fd` so far. Takes ownership of the place. Output that comes with no
 * change of place is held back, unless it goes to a terminal. */
void caller_mark(int fd, json_t *place);
/* What follows on `fd` is shown only once this command has ended. */
void caller_hold(int fd);

/* What the manifest of a new run gets from the machine or the run that its code came from; may be
 * NULL. */
const json_t *caller_provenance(void);
void caller_set_provenance(const json_t *git);
