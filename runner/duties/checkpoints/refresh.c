/* Starts surveys when the observer's record or a timer calls for one, and records what they found.
 */
#include "base/str.h"
#include "base/workspace.h"
#include "catalog/survey.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/hang.h"

#include <math.h>
#include <signal.h>
#include <time.h>

/* Surveys take at most about one part in this many of the time: those that something has called
 * for, and those that only make sure. */
#define SURVEY_SHARE 4.0
#define ROUTINE_SHARE 300.0
/* Each survey passes over the whole catalogue. Resting this long for each entry keeps their total
 * cost linear in the number of checkpoints. */
#define REST_PER_ENTRY 0.0005
/* For files whose names do not suggest a checkpoint. */
#define PAUSE_UNLIKELY 1.0
enum { SURVEY_TRIES = 3, FEW_ENTRIES = 64, ATTEMPTS_OBSERVED = 4 };

static void note_touched(ckpt_duty *d, const char *path) {
    if (!path || (checkpoint_is_by_product(path) &&
                  !settings_is_given(supervisor_resolved(d->sup), "checkpoint.pattern")))
        return;
    json_object_set_new_nocheck(d->touched, path, json_true());
    if (checkpoint_name_is_of_model(path) || checkpoint_name_tells_of_model(path) ||
        checkpoint_name_tells_of_training(path) ||
        str_ends_with(path, "/" CHECKPOINT_IMAGE_MANIFEST) || d->growing)
        d->stale = true;
    else
        d->survey_due = fmin(d->survey_due, d->survey_began + PAUSE_UNLIKELY);
}

/* A pointer or a part of a folder may be from an attempt before the last. */
static void observe_earlier_attempts(ckpt_duty *d, int64_t last) {
    int64_t first = last > ATTEMPTS_OBSERVED ? last - ATTEMPTS_OBSERVED + 1 : 1;
    for (int64_t attempt = first; attempt < last; attempt++)
        catalog_observe(supervisor_run(d->sup), attempt, &d->seen);
}

void ckpt_observe(ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    if (!last || (d->seen.attempt != last->number && !hang_servers_answer()))
        return;
    if (d->seen.attempt != last->number) {
        if (d->seen.attempt == 0)
            observe_earlier_attempts(d, last->number);
        strvec_free(&d->logs);
        run_list_logs(supervisor_run(d->sup), last->number, &d->logs);
    }
    /* An attempt that was stopped during an outage has not had its last survey. */
    if (!observe_refresh(&d->seen, last->number, &d->logs) ||
        (last->decided && !attempt_met_outage(last)))
        return;
    for (size_t i = 0; i < d->seen.changed_count; i++) {
        note_touched(d, d->seen.files[d->seen.changed[i]].path);
        note_touched(d, d->seen.files[d->seen.changed[i]].former_path);
    }
}

static json_t *survey_work(void *self) {
    ckpt_duty *d = self;
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    survey_request asked = {
        .run = supervisor_run(d->sup),
        .resolved = supervisor_resolved(d->sup),
        .moment = d->phase == PHASE_RUN      ? SURVEY_DURING
                  : d->phase == PHASE_SETTLE ? SURVEY_AT_END
                                             : SURVEY_LATER,
        .report = supervisor_report(d->sup),
        .seen = &d->seen,
        .touched = d->in_survey,
        .thorough = d->thorough,
        .data_folders = &d->data_folders,
        .reports = last && d->reports_attempt == last->number ? &d->reports : NULL,
        .watched_since = d->opened,
        .surveyed = d->surveyed,
        .deadline = d->hurried ? clock_steady() + SETTLE_PATIENCE : 0,
        .renamed = &d->watch.renamed,
    };
    json_t *result = ckpt_survey(&asked, &d->catalog);
    jsonx_set_real(result, "cpu", (double)clock() / CLOCKS_PER_SEC);
    return result;
}

void ckpt_survey_start(ckpt_duty *d) {
    errinfo trouble;
    watch_fired(&d->watch);
    d->survey_began = clock_steady();
    d->thorough = d->phase != PHASE_RUN || d->survey_began >= d->thorough_allowed;
    json_object_update(d->in_survey, d->touched);
    json_object_clear(d->touched);
    d->stale = d->moved = false;
    if (!ckpt_worker_start(d, &d->survey, survey_work, d, &trouble)) {
        str_replace(&d->survey_error, trouble.text);
        d->survey_due = d->survey_began + PAUSE_UNWATCHED;
        d->moved = true;
    }
}

/* Without the observer, notice comes from the folders themselves. True if none can be expected. */
static bool watch_folders(ckpt_duty *d, const json_t *result, bool *restless) {
    AUTO_STRVEC folders = {0};
    if (!jsonx_get_flag(result, "searched")) {
        watch_close(&d->watch);
        return false;
    }
    jsonx_get_texts(result, "folders", &folders);
    int added = folders.count ? watch_add(&d->watch, &folders, SIGNAL_WAKE) : -1;
    /* Whatever happened in a folder before it was watched went unnoticed. */
    *restless |= added > 0;
    return added < 0 || supervisor_state(d->sup)->where.node_count > 1;
}

static void plan_next_survey(ckpt_duty *d, const json_t *result, bool has_news) {
    bool restless = jsonx_get_flag(result, "restless");
    bool blind = watch_folders(d, result, &restless);
    double now = clock_steady(), took = now - d->survey_began;
    bool was_slow = took >= PAUSE_RESTLESS, is_few = d->catalog.count <= FEW_ENTRIES;
    double rest = fmax(was_slow ? took * (SURVEY_SHARE - 1) : 0,
                       is_few ? 0 : (double)d->catalog.count * REST_PER_ENTRY);
    d->survey_allowed = now + fmin(rest, PAUSE_QUIET);
    double cpu = jsonx_get_real(result, "cpu").value;
    if (d->thorough)
        d->thorough_allowed = now + (is_few && cpu < PAUSE_RESTLESS ? 0 : cpu * ROUTINE_SHARE);
    /* The closing of a file leaves no record, and comes soon as a rule. */
    bool is_writing = d->growing != 0;
    double pause = restless || (is_writing && has_news)                    ? PAUSE_RESTLESS
                   : blind || is_writing || supervisor_is_stopping(d->sup) ? PAUSE_UNWATCHED
                   : json_object_size(d->touched)                          ? PAUSE_UNLIKELY
                                                  : fmax(PAUSE_QUIET, cpu * ROUTINE_SHARE);
    d->survey_due = now + pause;
}

static void warn_of_rival(ckpt_duty *d, const json_t *result) {
    AUTO_FREE char *rival = jsonx_dup_text(result, "rival");
    if (!rival || d->warned_of_rival)
        return;
    d->warned_of_rival = true;
    supervisor_note(d->sup, NOTE_ATTENTION,
                    "%s writes over this run's checkpoints; " WORKSPACE_CURE, rival);
}

static void take_result(ckpt_duty *d, const json_t *result) {
    AUTO_STRVEC again = {0};
    jsonx_get_texts(result, "again", &again);
    if (!d->survey_error)
        json_object_clear(d->in_survey);
    /* They are looked at with the next survey, but are no reason for one. */
    for (size_t i = 0; i < again.count; i++)
        json_object_set_new_nocheck(d->in_survey, again.items[i], json_true());
    for (size_t i = 0; !d->survey_error && !d->moved && i < d->catalog.count; i++)
        d->catalog.entries[i].memo.disturbed = false;
    /* A folder that filled up during an attempt may be where the trainer is about to save. */
    if (d->phase == PHASE_PREPARE || d->surveyed == 0) {
        strvec_free(&d->data_folders);
        jsonx_get_texts(result, "data_folders", &d->data_folders);
    }
    d->may_need_maintenance |= d->thorough && d->catalog.count > FEW_ENTRIES;
    const json_t *entries = json_object_get(result, "entries");
    if (json_array_size(entries)) {
        ckpt_record_survey(d, entries);
        d->links_allowed = 0;
        ckpt_observe(d);
        ckpt_link_scores(d, false);
        ckpt_record_latest(d);
    }
    warn_of_rival(d, result);
    ckpt_space_review(d, jsonx_get_int(result, "free"), jsonx_get_int(result, "log_free"));
}

void ckpt_survey_collect(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    if (!worker_collect(&d->survey.process, &result) ||
        !ckpt_worker_is_believed(d, &d->survey, result))
        return;
    free(d->survey_error);
    d->survey_error = result ? jsonx_dup_text(result, "error")
                             : str_dup("the process that searches for checkpoints was killed");
    d->survey_failures = d->survey_error ? d->survey_failures + 1 : 0;
    d->stale |= d->survey_error && d->survey_failures < SURVEY_TRIES;
    d->moved |= d->survey_error != NULL;
    if (d->survey_failures == SURVEY_TRIES && d->phase != PHASE_PREPARE)
        supervisor_note(d->sup, NOTE_ATTENTION, "checkpoints go unseen: %s", d->survey_error);
    take_result(d, result);
    d->surveyed = clock_now() - (clock_steady() - d->survey_began);
    int64_t growing = jsonx_get_int(result, "growing").value;
    if (growing && growing != d->growing)
        supervisor_saw_activity(d->sup, true);
    d->growing = growing;
    if (d->phase == PHASE_RUN)
        plan_next_survey(d, result, json_array_size(json_object_get(result, "entries")) > 0);
}

/* Spares a run that saves nothing the cost of a worker. */
static bool has_nothing_to_survey(const ckpt_duty *d) {
    AUTO_STRVEC names = {0};
    errinfo trouble;
    return d->catalog.count == 0 && !json_object_size(d->touched) &&
           !json_object_size(d->in_survey) &&
           (file_list(d->dir, &names, &trouble) ? names.count == 0 : trouble.system == ENOENT);
}

bool ckpt_refresh(ckpt_duty *d) {
    ckpt_survey_collect(d);
    /* The survey before the next attempt makes up for this one. */
    if (supervisor_has_given_up(d->sup)) {
        worker_cancel(&d->survey.process);
        worker_cancel(&d->maintenance.process);
        d->moved = true;
        return true;
    }
    if (ckpt_workers_rest(d))
        return false;
    if (d->stale && !worker_is_busy(&d->survey.process)) {
        d->stale = false;
        if (!has_nothing_to_survey(d))
            ckpt_survey_start(d);
    }
    return !worker_is_busy(&d->survey.process);
}
