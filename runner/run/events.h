/* The events of run/state.h that a supervisor and a sweep's controller both record. */
#pragma once

#include "run/state.h"

json_t *events_note(note_level level, const char *text);
json_t *events_reply(const char *request_name, bool ok, const char *text);
json_t *events_resumed(const strvec *assignments);
/* `failure` and `reason` may be NULL. */
json_t *events_ended(run_status status, const char *failure, const char *reason);
