/* The checkpoint duty's hooks. */
#include "base/str.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/hang.h"
#include "run/events.h"
#include "supervisor/duty.h"

#include <math.h>
#include <signal.h>

static void *open_duty(supervisor *sup) {
    ckpt_duty *d = mem_alloc(1, sizeof *d);
    d->sup = sup;
    d->phase = PHASE_DONE;
    d->opened = clock_now();
    d->may_need_maintenance = d->has_open_links = d->has_new_saves = true;
    d->touched = json_object();
    d->in_survey = json_object();
    d->series_index = json_object();
    catalog_read(supervisor_run(sup), &d->catalog);
    return d;
}

static void cancel_workers(ckpt_duty *d) {
    worker_cancel(&d->survey.process);
    worker_cancel(&d->maintenance.process);
    worker_cancel(&d->staging.process);
}

static void close_duty(void *self, supervisor *sup) {
    ckpt_duty *d = self;
    (void)sup;
    cancel_workers(d);
    watch_close(&d->watch);
    catalog_free(&d->catalog);
    timeline_free(&d->reports);
    timeline_free(&d->logged);
    ckpt_forget_series(d);
    json_decref(d->series_index);
    observe_free(&d->seen);
    strvec_free(&d->logs);
    json_decref(d->touched);
    json_decref(d->in_survey);
    strvec_free(&d->data_folders);
    free(d->survey_error);
    free(d->dir);
    free(d);
}

/* A survey that began in another phase has judged by what is no longer so. */
static ckpt_duty *in_phase(void *self) {
    ckpt_duty *d = self;
    if (d->phase == supervisor_phase_of(d->sup))
        return d;
    d->phase = supervisor_phase_of(d->sup);
    d->phase_began = clock_steady();
    d->stage = 0;
    d->hurried = d->phase == PHASE_SETTLE &&
                 run_state_last_attempt(supervisor_state(d->sup))->motive == STOP_ASKED;
    d->stale = d->may_need_maintenance = true;
    d->survey_due = d->survey_allowed = d->phase_began + PAUSE_RESTLESS;
    worker_cancel(&d->survey.process);
    worker_cancel(&d->staging.process);
    ckpt_observe(d);
    d->catalog.prefers_images =
        settings_saves_process(supervisor_resolved(d->sup)) && !ckpt_trainer_finished(d);
    free(d->dir);
    d->dir = settings_path(supervisor_resolved(d->sup), "checkpoint.dir");
    return d;
}

static void follow_trainer(ckpt_duty *d) {
    ckpt_survey_collect(d);
    ckpt_maintenance_collect(d);
    ckpt_observe(d);
    ckpt_link_scores(d, false);
    ckpt_judge_continuation(d, false);
    d->stale |= watch_fired(&d->watch);
    if (worker_is_busy(&d->survey.process) || supervisor_lacks_folder(d->sup) || hang_is_known() ||
        ckpt_workers_rest(d))
        return;
    if (!d->moved && d->surveyed > 0 && !worker_is_busy(&d->maintenance.process))
        ckpt_maintenance_start(d);
    if (supervisor_is_stopping(d->sup))
        d->survey_due = fmin(d->survey_due, d->survey_began + PAUSE_UNWATCHED);
    double wait = fmax(d->stale ? 0 : d->survey_due, d->survey_allowed) - clock_steady();
    if (wait > 0) {
        supervisor_wake_in(d->sup, wait);
        return;
    }
    /* Saves with no report between them may be taken for one, so the log must not lag behind. */
    supervisor_read_output(d->sup);
    ckpt_survey_start(d);
}

static void tick(void *self, supervisor *sup) {
    ckpt_duty *d = in_phase(self);
    ckpt_take_bar(d);
    if (supervisor_phase_of(sup) == PHASE_RUN)
        follow_trainer(d);
}

static void take_point(void *self, supervisor *sup, const score_point *point) {
    (void)sup;
    ckpt_take_point(self, point);
}

static bool prepare(void *self, supervisor *sup) {
    ckpt_duty *d = in_phase(self);
    (void)sup;
    if (!hang_servers_answer())
        return false;
    ckpt_observe(d);
    return ckpt_prepare(d);
}

static void leave_unsurveyed(supervisor *sup) {
    if (!attempt_met_outage(run_state_last_attempt(supervisor_state(sup))))
        supervisor_record(
            sup,
            events_outage("a folder is away, so the last checkpoints are found at the next start"),
            false);
}

/* After a finish every task is seen through. Otherwise the slow ones are left to the next attempt,
 * for nothing depends on them. */
static bool settle(void *self, supervisor *sup) {
    ckpt_duty *d = in_phase(self);
    ckpt_maintenance_collect(d);
    if (!hang_servers_answer() && !supervisor_has_given_up(sup))
        return false;
    ckpt_observe(d);
    if (!ckpt_refresh(d))
        return false;
    /* What follows resolves paths, and would hang with the server. */
    if (supervisor_has_given_up(sup)) {
        leave_unsurveyed(sup);
        return true;
    }
    ckpt_link_scores(d, true);
    ckpt_judge_continuation(d, true);
    ckpt_reject_failed_image(d);
    if (ckpt_fail_if_folder_refused(d))
        return false;
    bool is_seen_through = ckpt_recall_pruned(d) || ckpt_trainer_finished(d);
    double left = d->phase_began + SETTLE_PATIENCE - clock_steady();
    if ((is_seen_through && !d->hurried) || left > 0) {
        supervisor_wake_in(sup, left > 0 ? left : PAUSE_QUIET);
        return !worker_is_busy(&d->maintenance.process) && (d->moved || !ckpt_maintenance_start(d));
    }
    if (!worker_is_busy(&d->maintenance.process))
        return true;
    worker_cancel(&d->maintenance.process);
    d->stale = true;
    return ckpt_refresh(d);
}

/* Only listens: a stop must not wait for the last looks at a large checkpoint. */
static bool notice_request(void *self, supervisor *sup, const request *asked) {
    ckpt_duty *d = self;
    d->catalog.is_trusted &= !str_equal(asked->verb, "resume");
    bool stops = str_equal(asked->verb, "stop") || str_equal(asked->verb, "kill");
    if (!stops || supervisor_phase_of(sup) != PHASE_SETTLE || in_phase(self)->hurried)
        return false;
    d->hurried = d->stale = true;
    worker_cancel(&d->survey.process);
    return false;
}

static void end(void *self, supervisor *sup) {
    ckpt_duty *d = self;
    (void)sup;
    cancel_workers(d);
    ckpt_reinstate(d);
}

const duty duty_checkpoints = {.open = open_duty,
                               .tick = tick,
                               .point = take_point,
                               .request = notice_request,
                               .prepare = prepare,
                               .settle = settle,
                               .end = end,
                               .close = close_duty};
