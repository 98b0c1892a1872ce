/* When a host could start a run, and which of several hosts to take. */
#pragma once

#include "remote/pool.h"

/* Sets "starts" ("now", "cpu" for now without the GPUs that it would like, or "later"), "why", and
 * for "later" "wait" in seconds and "is_guess". Fails if it can never start here. With
 * `brings_code`, the files that its command names are not looked for. Writes nothing. */
bool offer_make(const settings *s, bool brings_code, json_t *offer, errinfo *err);

/* For pool_question, over such offers: a host is free, and all before it have answered. */
bool offer_is_settled(const host_pool *pool);
/* The first that can start now, else the soonest. Appends why, with a line for each host that was
 * passed over. NULL, with every host's reason in the error, if none can ever start it. */
const pool_host *offer_choose(const host_pool *pool, buffer *why, errinfo *err);
