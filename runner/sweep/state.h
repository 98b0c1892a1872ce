/* What a sweep's events add up to. A sweep is a run folder without attempts: run/state.h says how
 * it stands, and this what became of its trials. */
#pragma once

#include "run/run.h"
#include "sweep/halving.h"

typedef struct {
    char *id;
    int64_t point;
    strvec values; /* KEY=VALUE */
    int64_t rung;  /* the last one that it was judged at, or 0 */
    bool cut;
    bool settled;
    bool succeeded; /* settled as finished, or cut */
    bool refused;
    bool again;    /* it repeats an earlier trial, */
    bool replaced; /* which leaves the ranking when this one has finished */
} sweep_trial;

typedef struct {
    sweep_trial *trials; /* in the order of their start */
    size_t trial_count;
    rung_score *scores;
    size_t score_count;
    owner_cursor cursor;
} sweep_state;

#define AUTO_SWEEP_STATE AUTO(sweep_state_free) sweep_state

void sweep_state_apply(sweep_state *state, const json_t *event);
/* Applies the events written since it was last read. */
void sweep_state_read(sweep_state *state, const run *sweep);
void sweep_state_free(sweep_state *state);
/* NULL if it is none of this sweep's. */
sweep_trial *sweep_state_find(const sweep_state *state, const char *id);
