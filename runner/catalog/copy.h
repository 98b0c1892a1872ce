/* Copies of an ended run's checkpoints, made by a later run that may write over them. They go where
 * the run's own copies go, so every survey finds them, and its events need not change. */
#pragma once

#include "catalog/catalog.h"

/* Slow. `id` is the later run's. True also if the copy is there already, or the file is not. */
bool catalog_copy_for_later_run(const catalog *c, const catalog_entry *e, const char *id,
                                errinfo *err);
