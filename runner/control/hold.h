/* What keeps a run from training on two hosts: while it is held, its supervisor refuses `resume`.
 * A copy arrives held, the original is held for good, and only then is the copy freed. */
#pragma once

#include "checkpoint/digest.h"
#include "run/run.h"

/* Tells one run from all others, on any host. */
digest_text hold_identity(const run *r);
/* Changes whenever the run is resumed or ends. */
digest_text hold_version(const run *r);
/* Durably records an events_move as the owner of an ended run, unless its version is another by
 * then, or it would be leaving for a second copy. Ownership of the event passes. */
bool hold_record(run *r, const char *version, json_t *event, errinfo *err);
/* For `resume`: fails for a run that is held, or with `force` frees it. */
bool hold_check(run *r, bool force, errinfo *err);
