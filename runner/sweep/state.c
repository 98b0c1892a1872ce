#include "sweep/state.h"

#include "base/str.h"
#include "run/events.h"

/* From the newest back, since events are about trials that still run. */
sweep_trial *sweep_state_find(const sweep_state *state, const char *id) {
    for (size_t i = state->trial_count; i-- > 0;)
        if (str_equal(state->trials[i].id, id))
            return &state->trials[i];
    return NULL;
}

static void on_rung(sweep_state *state, sweep_trial *trial, const json_t *event) {
    rung_score *score = ARRAY_ADD(state->scores, state->score_count);
    score->rung = jsonx_get_int(event, "rung").value;
    score->value = jsonx_get_real(event, "value").value;
    AUTO_FREE char *metric = jsonx_dup_text(event, "metric");
    STR_COPY(score->metric, metric);
    trial->rung = score->rung;
    trial->cut = jsonx_get_flag(event, "cut");
}

void sweep_state_apply(sweep_state *state, const json_t *event) {
    event_kind kind = events_kind(event);
    AUTO_FREE char *id = jsonx_dup_text(event, "id");
    if (!id)
        return;
    if (kind == EVENT_TRIAL) {
        sweep_trial *added = ARRAY_ADD(state->trials, state->trial_count);
        added->id = TAKE(id);
        added->point = jsonx_get_int(event, "point").value;
        added->again = jsonx_get_flag(event, "again");
        jsonx_get_texts(event, "values", &added->values);
        return;
    }
    sweep_trial *trial = sweep_state_find(state, id);
    if (trial && kind == EVENT_RUNG) {
        on_rung(state, trial, event);
    } else if (trial && kind == EVENT_SETTLED) {
        bool finished = str_equal(jsonx_word(event, "state"), "finished");
        trial->settled = true;
        trial->refused = jsonx_get_flag(event, "refused");
        trial->succeeded = trial->cut || finished;
        trial->cut = trial->cut && !finished;
        for (sweep_trial *other = state->trials; trial->again && finished && other < trial; other++)
            other->replaced |= other->point == trial->point;
    }
}

static void apply(void *state, const json_t *event) {
    sweep_state_apply(state, event);
}

void sweep_state_read(sweep_state *state, const run *sweep) {
    owner_read(sweep->dir, "events", &state->cursor, apply, state);
}

void sweep_state_free(sweep_state *state) {
    for (size_t i = 0; i < state->trial_count; i++) {
        free(state->trials[i].id);
        strvec_free(&state->trials[i].values);
    }
    free(state->trials);
    free(state->scores);
    *state = (sweep_state){0};
}
