/* A sweep's trials as they stand now, the best first. Reading never writes. */
#pragma once

#include "run/summary.h"
#include "sweep/state.h"

typedef struct {
    const sweep_trial *trial;
    run_summary summary;
    /* Under sweep.average the trials of one setting are ranked together, by their mean. Otherwise
     * each trial is a setting of its own. */
    int64_t setting;
    int64_t counted; /* of the setting's trials: those that finished or were cut, with a score */
    opt_real mean;   /* of their best scores */
} sweep_row;

typedef struct {
    run_summary sweep;
    sweep_state state;
    sweep_row *rows; /* without the trials that have been removed or replaced */
    size_t row_count;
    char *averaged; /* sweep.average, or NULL */
} sweep_board;

#define AUTO_BOARD AUTO(sweep_board_free) sweep_board

sweep_board sweep_board_read(const run *sweep);
void sweep_board_free(sweep_board *board);
/* Whether the first trial's best score beats the second's. */
bool sweep_is_better(const run_summary *a, const run_summary *b);
/* As importance_of, over the trials that have a final score. */
opt_real sweep_board_importance(const sweep_board *board, const char *key);
