#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"
#include "run/ckpt.h"
#include "run/ckpt_survey.h"
#include "run/duty.h"

#include <math.h>
#include <signal.h>

/* Seconds until the next survey, if no change is noticed sooner. */
#define PAUSE_RESTLESS 0.04 /* a file has just been closed, or the trainer has just started */
#define PAUSE_UNWATCHED 0.5 /* no notice can be expected, or one is awaited urgently */
#define PAUSE_QUIET 5.0
/* Surveys take at most about one part in this many of the time. */
#define SURVEY_SHARE 4.0
/* How long chores may hold up a stop or a restart. */
#define SETTLE_PATIENCE 0.4
enum { SURVEY_TRIES = 3 };

static void *open_duty(supervisor *sup) {
    ckpt_duty *d = mem_alloc(1, sizeof *d);
    d->sup = sup;
    d->phase = PHASE_DONE;
    d->opened = clock_now();
    d->may_have_chores = true;
    catalog_read(&sup->run, &d->catalog);
    return d;
}

static void cancel_jobs(ckpt_duty *d) {
    job_cancel(&d->survey);
    job_cancel(&d->chores);
    job_cancel(&d->staging);
}

static void close_duty(void *self, supervisor *sup) {
    ckpt_duty *d = self;
    (void)sup;
    cancel_jobs(d);
    watch_close(&d->watch);
    catalog_free(&d->catalog);
    timeline_free(&d->reports);
    strvec_free(&d->linked);
    free(d->survey_error);
    free(d->dir);
    free(d);
}

/* A survey that began in another phase has judged by what is no longer so. */
static ckpt_duty *in_phase(void *self) {
    ckpt_duty *d = self;
    if (d->phase == d->sup->phase)
        return d;
    d->phase = d->sup->phase;
    d->phase_began = clock_steady();
    d->stage = 0;
    d->hurried = d->phase == PHASE_SETTLE &&
                 run_state_last_attempt(&d->sup->run.state)->motive == STOP_ASKED;
    d->stale = d->may_have_chores = true;
    d->survey_due = d->survey_allowed = d->phase_began + PAUSE_RESTLESS;
    job_cancel(&d->survey);
    job_cancel(&d->staging);
    free(d->dir);
    d->dir = settings_path(d->sup->resolved, "checkpoint.dir");
    return d;
}

static json_t *survey_work(void *self) {
    ckpt_duty *d = self;
    const timeline_report *last = timeline_last(&d->reports);
    survey_moment moment = d->phase == PHASE_RUN      ? SURVEY_DURING
                           : d->phase == PHASE_SETTLE ? SURVEY_AT_END
                                                      : SURVEY_LATER;
    survey_request asked = {&d->sup->run,
                            d->sup->resolved,
                            moment,
                            &d->sup->report,
                            d->opened,
                            d->surveyed,
                            last ? last->earliest : 0,
                            d->hurried ? clock_steady() + SETTLE_PATIENCE : 0,
                            &d->watch.renamed};
    return ckpt_survey(&asked, &d->catalog);
}

static void start_survey(ckpt_duty *d) {
    errinfo trouble;
    watch_fired(&d->watch);
    d->survey_began = clock_steady();
    d->stale = d->moved = false;
    if (job_start(&d->survey, survey_work, d, &trouble))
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
    bool blind =
        added < 0 || d->growing != 0 || d->sup->stopping || d->sup->run.state.where.node_count > 1;
    double now = clock_steady();
    d->survey_allowed = now + fmin((now - d->survey_began) * (SURVEY_SHARE - 1), PAUSE_QUIET);
    d->survey_allowed = now - d->survey_began < PAUSE_RESTLESS ? now : d->survey_allowed;
    d->survey_due = now + (restless ? PAUSE_RESTLESS : blind ? PAUSE_UNWATCHED : PAUSE_QUIET);
}

static void collect_survey(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    if (!job_collect(&d->survey, &result))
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
        d->sup->last_activity = d->sup->checkpoint_grew = clock_steady();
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
    collect_survey(d);
    if (d->stale && !job_is_busy(&d->survey)) {
        d->stale = false;
        if (!has_nothing_to_survey(d))
            start_survey(d);
    }
    return !job_is_busy(&d->survey);
}

bool ckpt_trainer_finished(const ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(&d->sup->run.state);
    return d->phase == PHASE_SETTLE && last && last->motive == STOP_NONE &&
           run_exit_is_success(last->exit_code);
}

static void follow_trainer(ckpt_duty *d) {
    collect_survey(d);
    ckpt_chores_collect(d);
    ckpt_record_ties(d, false);
    d->stale |= watch_fired(&d->watch);
    if (job_is_busy(&d->survey))
        return;
    if (!d->moved && d->surveyed > 0 && !job_is_busy(&d->chores))
        ckpt_chores_start(d);
    if (d->sup->stopping)
        d->survey_due = fmin(d->survey_due, d->survey_began + PAUSE_UNWATCHED);
    double wait = fmax(d->stale ? 0 : d->survey_due, d->survey_allowed) - clock_steady();
    if (wait <= 0)
        start_survey(d);
    else
        supervisor_wake_in(d->sup, wait);
}

static void tick(void *self, supervisor *sup) {
    ckpt_duty *d = in_phase(self);
    ckpt_record_bar(d);
    if (sup->phase == PHASE_RUN)
        follow_trainer(d);
}

static void take_point(void *self, supervisor *sup, const score_point *point) {
    (void)sup;
    ckpt_record_point(self, point);
}

static bool prepare(void *self, supervisor *sup) {
    (void)sup;
    return ckpt_prepare(in_phase(self));
}

/* After a finish every chore is seen through. Otherwise the slow ones are left to the next attempt,
 * for nothing depends on them. */
static bool settle(void *self, supervisor *sup) {
    ckpt_duty *d = in_phase(self);
    ckpt_chores_collect(d);
    if (!ckpt_refresh(d))
        return false;
    ckpt_record_ties(d, true);
    double left = d->phase_began + SETTLE_PATIENCE - clock_steady();
    if ((ckpt_trainer_finished(d) && !d->hurried) || left > 0) {
        supervisor_wake_in(sup, left > 0 ? left : PAUSE_QUIET);
        return !job_is_busy(&d->chores) && (d->moved || !ckpt_chores_start(d));
    }
    if (!job_is_busy(&d->chores))
        return true;
    job_cancel(&d->chores);
    d->stale = true;
    return ckpt_refresh(d);
}

/* Only listens: a stop must not wait for the last looks at a large checkpoint. */
static bool notice_stop(void *self, supervisor *sup, const request *asked) {
    bool stops = str_equal(asked->verb, "stop") || str_equal(asked->verb, "kill");
    if (!stops || sup->phase != PHASE_SETTLE || in_phase(self)->hurried)
        return false;
    ckpt_duty *d = self;
    d->hurried = d->stale = true;
    job_cancel(&d->survey);
    return false;
}

static void end(void *self, supervisor *sup) {
    ckpt_duty *d = self;
    cancel_jobs(d);
    if (sup->phase == PHASE_SETTLE)
        ckpt_reinstate(d);
}

const duty duty_checkpoints = {.open = open_duty,
                               .tick = tick,
                               .point = take_point,
                               .request = notice_stop,
                               .prepare = prepare,
                               .settle = settle,
                               .end = end,
                               .close = close_duty};
