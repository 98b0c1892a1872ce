/* Builds the score_history of scores/history.h from a series set. */
#pragma once

#include "scores/series/series_set.h"

score_history collate_history(const series_set *set, const series *metric);
