#include "cluster/cluster.h"

#include "base/str.h"
#include "cluster/batch.h"
#include "cluster/jobs.h"
#include "os/clock.h"
#include "os/file.h"
#include "store/store.h"

#include <math.h>

/* Seconds: more than a heartbeat takes. */
static const double RECENTLY = 20;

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
        bool waits_for_runs = run_link_is_pending(&r->state.after, s) && r->state.reason;
        busy = life == PROC_ALIVE && !waits_for_runs && !(started && started->owner == owner);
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

/* The last goes first, or it would start when the one before it is cancelled. */
void cluster_cancel_successors(const run *r) {
    AUTO_JOBS jobs = {0};
    jobs_refresh(&jobs, r->dir);
    const run_job *current = jobs_current(&jobs);
    for (size_t i = jobs.count; i > 0; i--) {
        const run_job *entry = &jobs.items[i - 1];
        bool unwanted = current ? !entry->closed && entry != current : entry->left_over;
        if (unwanted && *entry->ref.id && !sched_cancel(entry->ops, &entry->ref, NULL))
            return;
    }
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
