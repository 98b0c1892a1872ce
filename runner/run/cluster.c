#include "run/cluster.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"
#include "run/batch.h"
#include "run/jobs.h"
#include "run/supervisor.h"
#include "store/request.h"
#include "store/store.h"

#include <math.h>

/* Seconds: more than a heartbeat takes, and more than a submission with its two queries does. */
static const double RECENTLY = 20, SUBMITTER_PATIENCE = 2 * SCHED_SUBMIT_TIMEOUT;

bool cluster_await_submission(run *r, errinfo *err) {
    AUTO_SETTINGS *s = run_settings(r, NULL);
    AUTO_JOBS jobs = {0};
    /* A sweep has no job of its own, and its controller stays. */
    if (!s || !batch_is_wanted(s) || run_is_sweep(r))
        return true;
    for (bool busy = true; busy; clock_sleep(busy ? 0.01 : 0)) {
        int64_t owner = 0;
        proc_life life = run_owner_life(r, &owner, NULL);
        jobs_refresh(&jobs, r->dir);
        const run_job *started = jobs_last_started(&jobs);
        busy = life == PROC_ALIVE && !(started && started->owner == owner);
    }
    if (r->state.status != RUN_FAILED || !str_equal(r->state.reason, jobs.refusal.text))
        return true;
    if (err)
        *err = jobs.refusal;
    return false;
}

bool cluster_has_heartbeat(const run *r) {
    proc_ref owner;
    owner_latest(r->dir, &owner);
    return !r->state.released && proc_probe(&owner) != PROC_GONE && jobs_silence(r->dir) < RECENTLY;
}

static bool is_long_silent(const run *r, int64_t owner) {
    AUTO_FREE char *claim = owner_journal_path(r->dir, "owner", owner);
    struct stat info;
    return stat(claim, &info) == 0 && clock_now() - file_modified(&info) > SUBMITTER_PATIENCE &&
           jobs_silence(r->dir) > SUBMITTER_PATIENCE;
}

void cluster_check_owner(run *r, bool stopping) {
    int64_t owner = 0;
    AUTO_JOBS jobs = {0};
    if (run_owner_life(r, &owner, NULL) != PROC_ELSEWHERE)
        return;
    jobs_refresh(&jobs, r->dir);
    const run_job *home = jobs_last_started(&jobs);
    /* It may have died before it recorded which job it was in. */
    if (!home || home->owner != owner)
        home = is_long_silent(r, owner) ? jobs_current(&jobs) : NULL;
    if (!home)
        return;
    sched_phase phase = jobs_inquire(r->dir, home).phase;
    double silence = jobs_silence(r->dir);
    bool deaf = phase == SCHED_SUSPENDED || (isfinite(silence) && silence > HEARTBEAT_PATIENCE);
    if (phase == SCHED_ENDED || phase == SCHED_WAITING)
        owner_write_off(r->dir, owner, NULL);
    else if (stopping && deaf && phase != SCHED_UNANSWERED)
        sched_cancel(home->ops, &home->ref, NULL);
}

opt_real cluster_energy(const run *r) {
    AUTO_JOBS jobs = {0};
    AUTO_STRVEC ids = {0};
    jobs_refresh(&jobs, r->dir);
    const run_job *last = jobs_last_started(&jobs);
    for (size_t i = 0; last && i < jobs.count; i++) {
        const run_job *entry = &jobs.items[i];
        if (entry->owner > 0 && (entry->ops != last->ops || *entry->ref.cluster))
            return (opt_real){0};
        if (entry->owner > 0)
            strvec_add(&ids, entry->ref.id);
    }
    return last ? sched_energy(last->ops, &ids) : (opt_real){0};
}

/* A script can be submitted twice: by hand, or by an sbatch that tried again. */
static bool is_this_job(const run_job *entry) {
    AUTO_ALLOCATION here = {0};
    sched_allocation_here(&here, NULL);
    return str_equal(here.ref.id, entry->ref.id);
}

/* That this job runs proves that an owner in an earlier job is out of one, even if its node was
 * only cut off. An owner on the login node is given time to let go. */
static bool await_vacancy(run *r, job_history *jobs, const char *tag, errinfo *err) {
    double patience = clock_steady() + SUBMITTER_PATIENCE;
    for (;; clock_sleep(0.05)) {
        int64_t owner = 0;
        proc_life life = run_owner_life(r, &owner, NULL);
        jobs_refresh(jobs, r->dir);
        const run_job *own = jobs_tagged(jobs, tag);
        const run_job *before = jobs_last_started(jobs);
        if (life == PROC_GONE || !own || own->closed)
            return true;
        bool superseded = before && before->owner == owner && !before->closed;
        if (superseded && before == own && !is_this_job(own))
            return error_fail(
                err, "job %s has this run already; if that is over, use `runner resume %s`",
                own->ref.id, r->id);
        if (superseded || clock_steady() > patience)
            return owner_write_off(r->dir, owner, err);
    }
}

/* PBS ends a job that it will run again just as it ends a deleted one. */
static bool was_taken_for_cancelled(const run *r, const job_history *jobs, const run_job *own) {
    return r->state.status == RUN_STOPPED && own == jobs_last_started(jobs) &&
           own->cause == SCHED_CANCELLED && own->owner == r->cursor.owner;
}

bool cluster_run_job(const char *run_dir, const char *tag, strvec *warnings, errinfo *err) {
    AUTO_RUN r = {0};
    AUTO_JOBS jobs = {0};
    store_use_home_of(run_dir);
    if (!run_open_dir(&r, run_dir, err))
        return false;
    /* A supervisor that `stop` or `resume` starts on the login node may be quicker to the claim. */
    for (bool claimed = false; !claimed;) {
        if (!await_vacancy(&r, &jobs, tag, err))
            return false;
        const run_job *own = jobs_tagged(&jobs, tag);
        if (!own || (own->closed && !was_taken_for_cancelled(&r, &jobs, own)))
            return true;
        if (own->closed)
            free(request_post(run_dir, "resume", NULL, NULL));
        if (!supervisor_run_in_job(run_dir, tag, &claimed, warnings, err))
            return false;
    }
    return true;
}
