/* The login node's part of a cluster run. A supervisor there trains nothing: it sees that the run
 * has a job, and leaves the run to it. */
#include "cluster/batch.h"
#include "control/relay.h"
#include "duties/batch/actions.h"
#include "supervisor/duty.h"

#include "base/str.h"

#include <string.h>

static void *open_duty(supervisor *sup) {
    job_history *jobs = mem_alloc(1, sizeof *jobs);
    jobs_refresh(jobs, supervisor_run(sup)->dir);
    const run_job *last = jobs_last_started(jobs);
    if (last && !last->closed)
        job_bury_attempt(sup);
    return jobs;
}

/* Whatever ended the jobs so far, `resume` overrules it. */
static bool take_request(void *self, supervisor *sup, const request *asked) {
    job_history *jobs = self;
    if (supervisor_job_tag(sup) || !str_equal(asked->verb, "resume"))
        return false;
    jobs_refresh(jobs, supervisor_run(sup)->dir);
    for (const run_job *current = NULL; (current = jobs_current(jobs));) {
        sched_job seen = jobs_inquire(supervisor_run(sup)->dir, current);
        if (seen.phase != SCHED_ENDED || !job_record(sup, jobs, events_job_closed(seen.ref.tag)))
            break;
    }
    return false;
}

/* Accounts for the jobs that are over. False if that ends the run. */
static bool clear_ended(supervisor *sup, job_history *jobs) {
    for (const run_job *current = NULL; (current = jobs_current(jobs));) {
        sched_job seen = jobs_inquire(supervisor_run(sup)->dir, current);
        if (*seen.ref.id && !*current->ref.id)
            job_record(sup, jobs, events_job_submitted(seen.ref.tag, seen.ref.id, NULL));
        if (seen.phase != SCHED_ENDED)
            break;
        if (!job_conclude(sup, jobs, seen.ref.tag, seen.cause))
            return false;
        if (!job_record(sup, jobs, events_job_closed(seen.ref.tag)))
            break;
    }
    return true;
}

/* The job before it may still be cleaning up, or be forgotten, which fails a dependency. */
static sched_outcome submit_first(supervisor *sup, job_history *jobs) {
    const run_job *previous = jobs_last_started(jobs);
    sched_phase phase =
        previous ? jobs_inquire(supervisor_run(sup)->dir, previous).phase : SCHED_ENDED;
    sched_outcome outcome = SCHED_REJECTED;
    if (phase == SCHED_RUNNING || phase == SCHED_ENDING)
        outcome = job_submit(sup, jobs, previous->ref.id);
    return outcome == SCHED_REJECTED ? job_submit(sup, jobs, NULL) : outcome;
}

static void submit_successors(supervisor *sup, job_history *jobs, bool node_was_refused) {
    int64_t wanted = settings_integer(supervisor_settings(sup), "cluster.successors").value;
    if (wanted == 0 && node_was_refused)
        wanted = 1;
    for (int64_t i = 0; i < wanted; i++) {
        sched_outcome outcome = job_submit(sup, jobs, jobs->items[jobs->count - 1].ref.id);
        if (outcome == SCHED_REJECTED)
            supervisor_note(sup, NOTE_WARNING, "%lld of %lld successors are queued: %s",
                            (long long)i, (long long)wanted, jobs->refusal.text);
        if (outcome != SCHED_ACCEPTED)
            return;
    }
}

static void keep_relay(supervisor *sup, const job_history *jobs) {
    proc_ref relay = {0};
    errinfo err = {0};
    if (jobs->relay.pid && proc_probe(&jobs->relay) == PROC_ALIVE)
        return;
    if (!relay_start(supervisor_run(sup)->dir, &relay, &err)) {
        supervisor_note(sup, NOTE_WARNING, "only the job itself can submit the next: %s", err.text);
        return;
    }
    supervisor_record(sup, events_relay(&relay), false);
}

/* Once a job has run, nobody watches the next being submitted, so a refusal that may pass is left
 * to the relay to try again. False if the run has ended. */
static bool submit_jobs(supervisor *sup, job_history *jobs) {
    bool goes_on = jobs_last_started(jobs) != NULL;
    bool node_was_refused = goes_on && *jobs->refusal.text && !jobs_refusal_may_pass(jobs);
    sched_outcome outcome = submit_first(sup, jobs);
    if (outcome == SCHED_ACCEPTED && settings_can_resume(supervisor_settings(sup)))
        submit_successors(sup, jobs, node_was_refused);
    if (outcome != SCHED_REJECTED)
        return true;
    if (goes_on && jobs_refusal_may_pass(jobs)) {
        supervisor_note(sup, NOTE_WARNING, "%.*s; trying again until it takes one",
                        (int)strcspn(jobs->refusal.text, "\n"), jobs->refusal.text);
        return true;
    }
    supervisor_end(sup, RUN_FAILED, NULL,
                   *jobs->refusal.text ? jobs->refusal.text : "cannot record a job");
    return false;
}

static bool is_on_login_node(const supervisor *sup) {
    return batch_is_wanted(supervisor_settings(sup)) && !supervisor_job_tag(sup);
}

/* A logout may send TERM to every process of the session, and this one is about to leave anyway. */
static bool terminated(void *self, supervisor *sup) {
    (void)self;
    return is_on_login_node(sup);
}

static bool place(void *self, supervisor *sup) {
    job_history *jobs = self;
    if (!is_on_login_node(sup))
        return false;
    jobs_refresh(jobs, supervisor_run(sup)->dir);
    if (!clear_ended(sup, jobs) || (!jobs_current(jobs) && !submit_jobs(sup, jobs)))
        return true;
    if (!jobs_current(jobs) || settings_can_resume(supervisor_settings(sup)) ||
        settings_is_given(supervisor_settings(sup), "run.notify") ||
        settings_is_given(supervisor_settings(sup), "run.webhook"))
        keep_relay(sup, jobs);
    supervisor_wait_for(sup, "in the scheduler's queue");
    supervisor_leave(sup);
    return true;
}

static void summarise(void *self, const supervisor *sup, run_summary *summary) {
    if (batch_is_wanted(supervisor_settings(sup)))
        jobs_refresh(self, supervisor_run(sup)->dir);
    jobs_summarise(self, summary);
}

static void end(void *self, supervisor *sup) {
    if (batch_is_wanted(supervisor_settings(sup)))
        job_cancel_others(sup, self);
}

static void close_duty(void *self, supervisor *sup) {
    (void)sup;
    jobs_free(self);
    free(self);
}

const duty duty_submit = {.open = open_duty,
                          .request = take_request,
                          .terminated = terminated,
                          .place = place,
                          .summarise = summarise,
                          .end = end,
                          .close = close_duty};
