/* What the catalogue says of the way an attempt ended. */
#pragma once

#include "catalog/catalog.h"
#include "scores/reader.h"

/* The newest of that attempt's saves, if it is broken; else NULL. */
const catalog_entry *last_save_if_broken(const catalog *c, int64_t attempt);
/* Whether the run's newest save is good, and from where training now stands. `scored_after` is a
 * Unix time shortly before the latest score, for a save whose epoch and step are unknown. */
bool last_save_is_current(const catalog *c, const score_progress *now, double scored_after);
