/* Which of a log's losses is the training loss. */
#pragma once

#include "scores/series/series_set.h"

/* For a candidate that has just got a value. */
void election_consider(series_set *set, series *s);
