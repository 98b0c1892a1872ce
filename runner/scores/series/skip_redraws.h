/* The fast path through a progress bar. Only its last drawing is kept, so one that is followed by
 * another with the same text and other digits need not be read at all. */
#pragma once

#include "scores/series/series_set.h"

/* `last` is the drawing just read, whose raw bytes run from `raw` up to `bytes`. Returns the size
 * of the drawings at the front of `bytes` that would leave no trace. */
size_t skip_redraws(const series_set *set, const parsed_line *last, const char *raw,
                    const char *bytes, size_t count);
