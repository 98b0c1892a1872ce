/* Counters that go back: a resumed run's steps replace those that they replay, a second run
 * replaces the first, and a new stage follows the one before. */
#pragma once

#include "scores/series/series_set.h"

/* Drops the samples after that position, and those at it if `inclusive`. */
void replays_rewind(const series_set *set, series *s, score_position to, bool inclusive);
/* Prepares for a loss at the entry's position, dropping any steps that it replays. False if it only
 * repeats the last one. `sum` is that of its line's values. */
bool replays_admit_loss(series_set *set, series *s, const line_entry *entry, double value,
                        double sum);
