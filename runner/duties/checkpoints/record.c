/* Turns what surveys found into events. */
#include "base/str.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"

#include <math.h>

void ckpt_record(ckpt_duty *d, json_t *event) {
    catalog_apply(&d->catalog, event);
    supervisor_record(d->sup, event, false);
    d->may_need_maintenance = true;
}

void ckpt_record_entry(ckpt_duty *d, const catalog_entry *entry) {
    ckpt_record(d, catalog_entry_event(entry));
}

void ckpt_record_health(ckpt_duty *d, const catalog_entry *entry, checkpoint_health health,
                        const char *reason) {
    checkpoint_health former = entry->health;
    for (catalog_entry *part = NULL; (part = catalog_next_part(&d->catalog, entry, part));) {
        if (part->health != former)
            continue;
        part->health = health;
        str_replace(&part->reason, reason);
        ckpt_record_entry(d, part);
    }
}

/* What the supervisor has learnt of it while the survey ran. */
static void keep_learnt(catalog_entry *fresh, const catalog_entry *known) {
    fresh->sha256 = known->sha256;
    fresh->link = known->link;
    fresh->scores = known->scores;
    str_replace(&fresh->metric, known->metric);
    fresh->maximise = known->maximise;
    fresh->metric_given = known->metric_given;
    fresh->praised = known->praised;
    fresh->pruned = known->pruned;
    fresh->needed = known->needed;
    fresh->spared = known->spared;
}

static void record_change(ckpt_duty *d, const json_t *change) {
    catalog_entry fresh = catalog_entry_parse(change);
    const catalog_entry *known = catalog_find(&d->catalog, fresh.serial);
    bool is_new = fresh.attempt > 0 && fresh.kind != KIND_NONE && fresh.health != HEALTH_WRITING &&
                  (!known || known->health == HEALTH_WRITING);
    if (known && known->shape.stamp == fresh.shape.stamp)
        keep_learnt(&fresh, known);
    ckpt_record_entry(d, &fresh);
    catalog_entry *stored = catalog_find(&d->catalog, fresh.serial);
    catalog_entry_free(&fresh);
    if (!stored || !is_new)
        return;
    stored->memo.good_since = clock_now();
    d->has_open_links = d->has_new_saves = true;
    if (!stored->is_image)
        supervisor_saw_activity(d->sup, false);
}

/* Tells `runner save` of the model of the newest save, once all its parts are there. */
static void announce(ckpt_duty *d, double since) {
    const catalog *c = &d->catalog;
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *entry = &c->entries[i - 1];
        if (entry->memo.good_since < since || !catalog_is_usable(entry))
            continue;
        double written = entry->touched > 0 ? entry->touched : entry->began.time.value;
        supervisor_saw_checkpoint(d->sup, catalog_model_of(c, entry)->path,
                                  fmax(written, fmin(entry->shape.modified, clock_now())));
        return;
    }
}

/* Only the trainer may know where it saves. */
static void rely_on_latest(ckpt_duty *d) {
    const catalog_entry *latest = catalog_latest(&d->catalog);
    if (latest)
        supervisor_rely_on(d->sup, latest->dir);
}

void ckpt_record_survey(ckpt_duty *d, const json_t *entries) {
    double began = clock_now();
    for (size_t i = 0; i < json_array_size(entries); i++)
        record_change(d, json_array_get(entries, i));
    catalog_sort(&d->catalog);
    rely_on_latest(d);
    announce(d, began);
}

/* The log is believed before a name, whose number may only count saves or tell the time. */
static bool goes_further(const catalog *c, const checkpoint_scores *now, opt_int number) {
    const checkpoint_scores *furthest = &c->furthest;
    bool by_epoch = now->epoch.known && furthest->epoch.known;
    if (!c->has_furthest)
        return true;
    if (by_epoch && now->epoch.value != furthest->epoch.value)
        return now->epoch.value > furthest->epoch.value;
    if (now->step.known && furthest->step.known)
        return now->step.value > furthest->step.value;
    if (by_epoch)
        return false;
    if (number.known && c->furthest_number.known)
        return number.value > c->furthest_number.value;
    return (now->epoch.known && !furthest->epoch.known) ||
           (now->step.known && !furthest->step.known);
}

/* `is_later`: an image is further than the one before it, unless the trainer has stalled. */
static void add_progress(json_t *event, const catalog *c, const catalog_entry *latest,
                         bool is_later) {
    const checkpoint_scores *now = &latest->scores;
    opt_int number = latest->numbers.number;
    if (catalog_has_diverged(latest) || !(is_later || goes_further(c, now, number)))
        return;
    jsonx_set(event, "further", json_true());
    jsonx_set(event, "epoch", jsonx_real(now->epoch.known ? now->epoch : c->furthest.epoch));
    jsonx_set(event, "step", jsonx_int(now->step.known ? now->step : c->furthest.step));
    jsonx_set(event, "number", jsonx_int(number.known ? number : c->furthest_number));
}

void ckpt_record_latest(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    const run_state *state = supervisor_state(d->sup);
    const catalog_entry *latest = catalog_latest(c), *best = catalog_best(c);
    AUTO_FREE char *path = latest ? catalog_location(c, latest) : NULL;
    AUTO_FREE char *best_path = best ? catalog_location(c, best) : NULL;
    opt_real written = latest ? known_real(latest->shape.modified) : (opt_real){0};
    AUTO_JSON *event = events_latest(path, written, best_path);
    if (latest)
        add_progress(event, c, latest,
                     latest->is_image && !state->stalls &&
                         latest->shape.modified > state->checkpoint_written.value);
    if (str_equal(path, state->checkpoint) && str_equal(best_path, state->best_checkpoint) &&
        (!latest || latest->shape.modified == state->checkpoint_written.value) &&
        !jsonx_get_flag(event, "further"))
        return;
    ckpt_record(d, TAKE(event));
}

bool ckpt_trainer_finished(const ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    return d->phase == PHASE_SETTLE && last && last->motive == STOP_NONE &&
           run_exit_is_success(last->exit_code);
}
