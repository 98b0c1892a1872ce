/* The reader's own way into history.h. */
#pragma once

#include "scores/series/series_set.h"

score_history collate_history(const ledger *l, const series *metric);
