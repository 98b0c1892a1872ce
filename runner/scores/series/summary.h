/* A closing summary goes back to earlier epochs only to say again what was said of them. */
#pragma once

#include "scores/series/series_set.h"

/* Whether the line is of an earlier epoch, and its scores are those that were recorded then. */
bool summary_repeats(const series_set *set, const line_entry *entry);
