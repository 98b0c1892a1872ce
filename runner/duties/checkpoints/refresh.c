/* Starts surveys of the checkpoint folder, and records what they found. */
#include "base/str.h"
#include "catalog/survey.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/file.h"

#include <math.h>
#include <signal.h>

/* Surveys take at most about one part in this many of the time. */
#define SURVEY_SHARE 4.0
enum { SURVEY_TRIES = 3 };

static json_t *survey_work(void *self) {
    ckpt_duty *d = self;
    const timeline_report *last = timeline_last(&d->reports);
    survey_moment moment = d->phase == PHASE_RUN      ? SURVEY_DURING
                           : d->phase == PHASE_SETTLE ? SURVEY_AT_END
                                                      : SURVEY_LATER;
    survey_request asked = {supervisor_run(d->sup),
                            supervisor_resolved(d->sup),
                            moment,
                            supervisor_report(d->sup),
                            d->opened,
                            d->surveyed,
                            last ? last->earliest : 0,
                            d->hurried ? clock_steady() + SETTLE_PATIENCE : 0,
                            &d->watch.renamed};
    return ckpt_survey(&asked, &d->catalog);
}

void ckpt_survey_start(ckpt_duty *d) {
    errinfo trouble;
    watch_fired(&d->watch);
    d->survey_began = clock_steady();
    d->stale = d->moved = false;
    if (worker_start(&d->survey, survey_work, d, &trouble))
        return;
    str_replace(&d->survey_error, trouble.text);
    d->survey_due = d->survey_began + PAUSE_UNWATCHED;
    d->moved = true;
}

static void plan_next_survey(ckpt_duty *d, const json_t *result) {
    AUTO_STRVEC folders = {0};
    jsonx_get_texts(result, "folders", &folders);
    int added = folders.count ? watch_add(&d->watch, &folders, SIGNAL_WAKE) : -1;
    /* Whatever happened in a folder before it was watched went unnoticed. */
    bool restless = added > 0 || jsonx_get_flag(result, "restless");
    bool blind = added < 0 || d->growing != 0 || supervisor_is_stopping(d->sup) ||
                 supervisor_state(d->sup)->where.node_count > 1;
    double now = clock_steady();
    d->survey_allowed = now + fmin((now - d->survey_began) * (SURVEY_SHARE - 1), PAUSE_QUIET);
    d->survey_allowed = now - d->survey_began < PAUSE_RESTLESS ? now : d->survey_allowed;
    d->survey_due = now + (restless ? PAUSE_RESTLESS : blind ? PAUSE_UNWATCHED : PAUSE_QUIET);
}

void ckpt_survey_collect(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    if (!worker_collect(&d->survey, &result))
        return;
    free(d->survey_error);
    d->survey_error = result ? jsonx_dup_text(result, "error")
                             : str_dup("the process that searches for checkpoints was killed");
    d->survey_failures = d->survey_error ? d->survey_failures + 1 : 0;
    d->stale |= d->survey_error && d->survey_failures < SURVEY_TRIES;
    d->moved |= d->survey_error != NULL;
    if (d->survey_failures == SURVEY_TRIES && d->phase != PHASE_PREPARE)
        supervisor_note(d->sup, NOTE_ATTENTION, "checkpoints go unseen: %s", d->survey_error);
    ckpt_record_survey(d, json_object_get(result, "entries"));
    d->surveyed = clock_now() - (clock_steady() - d->survey_began);
    strvec_free(&d->linked);
    jsonx_get_texts(result, "linked", &d->linked);
    int64_t growing = jsonx_get_int(result, "growing").value;
    if (growing && growing != d->growing)
        supervisor_saw_activity(d->sup, true);
    d->growing = growing;
    ckpt_space_review(d, jsonx_get_int(result, "free"), jsonx_get_int(result, "log_free"));
    if (d->phase == PHASE_RUN)
        plan_next_survey(d, result);
}

/* Spares a run that saves nothing the cost of a job. */
static bool has_nothing_to_survey(const ckpt_duty *d) {
    AUTO_STRVEC names = {0};
    errinfo trouble;
    return d->catalog.count == 0 &&
           (file_list(d->dir, &names, &trouble) ? names.count == 0 : trouble.system == ENOENT);
}

bool ckpt_refresh(ckpt_duty *d) {
    ckpt_survey_collect(d);
    if (d->stale && !worker_is_busy(&d->survey)) {
        d->stale = false;
        if (!has_nothing_to_survey(d))
            ckpt_survey_start(d);
    }
    return !worker_is_busy(&d->survey);
}
