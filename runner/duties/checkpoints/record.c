#include "base/str.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"

#include <math.h>

void ckpt_record_point(ckpt_duty *d, const score_point *point) {
    int64_t attempt = supervisor_reading_of(d->sup).attempt;
    if (attempt != d->reports_attempt) {
        d->reports.count = 0;
        d->reports_attempt = attempt;
        d->saw_finite_loss = false;
    }
    if (!str_equal(point->metric, d->metric)) {
        STR_COPY(d->metric, point->metric);
        timeline_forget_scores(&d->reports);
    }
    timeline_report report = {
        supervisor_reading_of(d->sup).read_until, clock_now(),
        .scores = {point->epoch, point->step, point->loss, point->metric_value}};
    for (size_t i = 0; i < point->value_count; i++)
        report.validates |= point->values[i].validation;
    timeline_add(&d->reports, report);
    bool is_finite = isfinite(point->loss.value);
    d->saw_finite_loss |= point->loss.known && is_finite;
    d->may_need_maintenance |= point->loss.known && !is_finite && !d->loss_is_nan;
    d->loss_is_nan = point->loss.known ? !is_finite : d->loss_is_nan;
}

void ckpt_record_bar(ckpt_duty *d) {
    const score_progress *now = supervisor_progress(d->sup);
    const timeline_report *last = timeline_last(&d->reports);
    if (!opt_real_equal(now->last_loss, d->shown_loss) && now->last_loss.known &&
        !(last && opt_real_equal(now->last_loss, last->scores.loss)))
        ckpt_record_point(
            d, &(score_point){now->epoch, now->step, now->last_loss, .metric = d->metric});
    d->shown_loss = now->last_loss;
}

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
    AUTO_FREE char *text = str_dup(reason);
    catalog_entry changed = *entry;
    changed.health = health;
    changed.reason = text;
    ckpt_record_entry(d, &changed);
}

static checkpoint_scores scores_of(const ckpt_duty *d, const catalog_entry *entry, double written) {
    checkpoint_numbers name = checkpoint_name_numbers(entry->name);
    if (entry->attempt != d->reports_attempt || d->reports.count == 0)
        return (checkpoint_scores){0};
    if (written >= d->opened)
        return timeline_scores_at(&d->reports, written, &name);
    /* Nobody saw it written. It may be from after a NaN, unless its name shows otherwise. */
    checkpoint_scores named = timeline_scores_named(&d->reports, &name);
    if (!named.loss.known && d->loss_is_nan)
        named.loss = known_real(NAN);
    return named;
}

static void tie(ckpt_duty *d, catalog_entry *entry, double written) {
    entry->scores = scores_of(d, entry, written);
    str_replace(&entry->metric, entry->scores.score.known ? d->metric : NULL);
    entry->maximise = supervisor_progress(d->sup)->maximise;
}

/* A file's time comes from its server's clock; it appeared between two surveys by this one. */
static double time_written(const ckpt_duty *d, const catalog_entry *entry, bool seen_before) {
    double modified = fmin(entry->shape.modified, clock_now());
    return seen_before || modified > d->surveyed - TIMELINE_LOOKAHEAD ? modified : d->surveyed;
}

static void record_change(ckpt_duty *d, const json_t *change) {
    catalog_entry fresh = catalog_entry_parse(change);
    const catalog_entry *known = catalog_find(&d->catalog, fresh.serial);
    double written = 0;
    if (known && known->health != HEALTH_WRITING && known->shape.stamp == fresh.shape.stamp &&
        known->health == fresh.health) {
        /* It has only moved, and what was learnt of it during the survey must stay. */
        catalog_entry moved = *known;
        moved.dir = fresh.dir;
        moved.place = fresh.place;
        moved.copied = fresh.copied;
        ckpt_record_entry(d, &moved);
    } else {
        if (fresh.health != HEALTH_WRITING && fresh.attempt > 0) {
            written = time_written(d, &fresh, known != NULL);
            tie(d, &fresh, written);
            supervisor_saw_activity(d->sup, false);
        }
        if (fresh.health == HEALTH_GOOD && fresh.attempt > 0) {
            AUTO_FREE char *path = catalog_path_at(&d->catalog, &fresh, PLACE_ORIGINAL);
            supervisor_saw_checkpoint(d->sup, path, written);
        }
        ckpt_record_entry(d, &fresh);
    }
    catalog_entry *stored = catalog_find(&d->catalog, fresh.serial);
    if (stored && written > 0) {
        stored->tie_at = written;
        d->score_links_pending = true;
    }
    catalog_entry_free(&fresh);
}

void ckpt_record_survey(ckpt_duty *d, const json_t *entries) {
    for (size_t i = 0; i < json_array_size(entries); i++)
        record_change(d, json_array_get(entries, i));
    if (json_array_size(entries)) {
        catalog_sort(&d->catalog);
        ckpt_record_latest(d);
    }
}

void ckpt_record_score_links(ckpt_duty *d, bool all) {
    bool settled_any = false;
    if (!d->score_links_pending)
        return;
    d->score_links_pending = false;
    for (size_t i = 0; i < d->catalog.count; i++) {
        catalog_entry *entry = &d->catalog.entries[i];
        if (entry->tie_at == 0)
            continue;
        if (!all && supervisor_reading_of(d->sup).read_until < entry->tie_at + TIMELINE_LOOKAHEAD) {
            d->score_links_pending = true;
            continue;
        }
        AUTO_JSON *before = catalog_entry_event(entry);
        /* A flood of reports may have pushed those of its time out. */
        if (timeline_reaches(&d->reports, entry->tie_at))
            tie(d, entry, entry->tie_at);
        entry->tie_at = 0;
        AUTO_JSON *after = catalog_entry_event(entry);
        json_object_set(before, "t", json_object_get(after, "t"));
        if (!json_equal(before, after))
            ckpt_record_entry(d, entry);
        settled_any = d->may_need_maintenance = true;
    }
    if (settled_any)
        ckpt_record_latest(d);
}

/* The log is believed before a name, whose number may only count saves or tell the time. */
static bool goes_further(const catalog *c, const checkpoint_scores *now, opt_int number) {
    const checkpoint_scores *far = &c->furthest;
    bool by_epoch = now->epoch.known && far->epoch.known;
    if (!c->has_furthest)
        return true;
    if (by_epoch && now->epoch.value != far->epoch.value)
        return now->epoch.value > far->epoch.value;
    if (now->step.known && far->step.known)
        return now->step.value > far->step.value;
    if (by_epoch)
        return false;
    if (number.known && c->furthest_number.known)
        return number.value > c->furthest_number.value;
    return (now->epoch.known && !far->epoch.known) || (now->step.known && !far->step.known);
}

static void add_progress(json_t *event, const catalog *c, const catalog_entry *latest) {
    const checkpoint_scores *now = &latest->scores;
    opt_int number = checkpoint_name_numbers(latest->name).number;
    if (catalog_has_diverged(latest) || !goes_further(c, now, number))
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
        add_progress(event, c, latest);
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
