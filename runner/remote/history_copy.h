/* A score history on its way to another machine, to be drawn there. */
#pragma once

#include "base/json.h"
#include "scores/history.h"

/* With `only` known, the other series keep just their last sample. */
json_t *history_to_json(const score_history *history, opt_int only);
/* It has the series, the loss and the scale, and borrows the names from `sent`. */
score_history history_from_json(const json_t *sent);
/* For such a history, in place of score_history_free. */
void history_copy_free(score_history *history);
