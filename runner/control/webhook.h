/* run.webhook: a run's news as a chat message. */
#pragma once

#include "run/summary.h"

/* "lm-3 finished after 2h05m on atlas; best val_loss 1.92". `reason` may be NULL. */
NEVER_NULL char *webhook_describe(const run_summary *s, const char *reason);
/* Posts it with curl, in the fields that Slack and Discord read. The URL is on no command line and
 * in no error. */
bool webhook_post(const char *url, const char *message, errinfo *err);
