/* The command of a batch job: waits until the run is free, then supervises it. */
#include "base/str.h"
#include "cluster/cluster.h"
#include "cluster/jobs.h"
#include "os/clock.h"
#include "store/store.h"
#include "supervisor/internal.h"
#include "supervisor/start.h"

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

bool supervisor_main_in_job(const duty *const *duties, const char *run_dir, const char *tag,
                            strvec *warnings, errinfo *err) {
    AUTO_RUN r = {0};
    AUTO_JOBS jobs = {0};
    sched_restore_environment();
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
        if (!supervisor_run_in_job(duties, run_dir, tag, &claimed, warnings, err))
            return false;
    }
    return true;
}
