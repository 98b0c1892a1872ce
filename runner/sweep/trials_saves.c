/* Trials of a script that saves to a fixed name. One after another, each keeps a copy of its best.
 * Side by side they write over each other, which shows only once it has happened. */
#include "base/str.h"
#include "base/workspace.h"
#include "catalog/catalog.h"
#include "run/events.h"
#include "status/status.h"
#include "sweep/trials.h"

static bool was_written_over(live_trial *live) {
    if (!run_status_has_ended(live->summary.status))
        return live->summary.reason && str_ends_with(live->summary.reason, WORKSPACE_CURE);
    run_refresh(&live->run);
    return run_state_was_written_over(&live->run.state);
}

static bool has_shared_a_name(controller *c, const run_summary *s) {
    if (!s->checkpoint || catalog_is_own_folder(s->checkpoint, s->id))
        return false;
    if (!json_object_get(c->savers, s->checkpoint))
        json_object_set_new_nocheck(c->savers, s->checkpoint, json_string(s->id));
    return !str_equal(jsonx_word(c->savers, s->checkpoint), s->id);
}

bool trials_collide(const controller *c) {
    return c->shares_names && c->has_overlapped &&
           !settings_is_given(c->settings, "trainer.workspace");
}

void trials_watch_saves(controller *c, live_trial *live) {
    if (c->shares_names || c->one_at_a_time ||
        !(has_shared_a_name(c, &live->summary) || was_written_over(live)))
        return;
    c->shares_names = true;
    AUTO_FREE char *text = str_format(
        "%s saves to the same file as another run; %s", live->run.id,
        trials_collide(c) ? "the trials to come get trainer.workspace = own" : WORKSPACE_CURE);
    controller_record(c, events_note(NOTE_WARNING, text), false);
}

static bool holds_best_score(const run *trial, opt_real best) {
    AUTO_CATALOG found = {0};
    catalog_read(trial, &found);
    const catalog_entry *model = catalog_best_scored(&found);
    return model && opt_real_equal(model->scores.score, best);
}

bool trials_has_lost_its_model(const controller *c, const char *id) {
    AUTO_RUN trial = {0};
    AUTO_SUMMARY s = {0};
    if (!run_open(&trial, id, NULL) || !status_of_run(id, &s) || s.status != RUN_FINISHED ||
        !s.best.known)
        return false;
    if (run_state_was_written_over(&trial.state))
        return !s.best_checkpoint || !holds_best_score(&trial, s.best);
    return c->shares_names && trial.state.checkpoint && !s.checkpoint;
}
