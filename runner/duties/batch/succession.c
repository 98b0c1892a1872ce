#include "duties/batch/succession.h"

#include "control/relay.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"

/* Seconds. The quickest scheduler kills two seconds after its signal. */
static const double RELAY_PATIENCE = 2.5 * RELAY_LONGEST_NAP, HURRIED_PATIENCE = 1.5;
static const double RETRY_PAUSE = 30, OUTAGE_PATIENCE = 900;

/* Listed, because NFS may answer from its cache that a file is not there. */
static bool relay_has_seen_refusal(const supervisor *sup, const job_history *jobs) {
    AUTO_FREE char *sign =
        jobs_path(supervisor_run(sup)->dir, jobs->items[jobs->count - 1].ref.tag, "seen");
    AUTO_FREE char *folder = path_parent(sign);
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    return strvec_contains(&names, path_name(sign));
}

static bool may_try_again(const succession *next, const job_history *jobs,
                          const succession_chances *chances) {
    return sched_blame_in(jobs->refusal.text) == SCHED_BLAMES_OUTAGE &&
           chances->reaches_scheduler && !chances->is_hurried &&
           clock_steady() - next->began < OUTAGE_PATIENCE;
}

static bool submit(succession *next, supervisor *sup, job_history *jobs, const char *after) {
    if (job_submit(sup, jobs, after) != SCHED_REJECTED)
        return true;
    next->refused_at = clock_steady();
    supervisor_note(sup, NOTE_WARNING, "the login node must submit the next job: %s",
                    jobs->refusal.text);
    return false;
}

bool succession_tick(succession *next, supervisor *sup, job_history *jobs,
                     const succession_chances *chances) {
    /* The warning has had a turn, in which it was passed to run.notify. */
    if (jobs_current(jobs) || next->warned)
        return true;
    if (next->began == 0) {
        next->began = clock_steady();
        if (submit(next, sup, jobs, chances->job_id))
            return true;
    }
    proc_life relay = jobs->relay.pid ? proc_probe(&jobs->relay) : PROC_GONE;
    if (relay == PROC_ALIVE || relay_has_seen_refusal(sup, jobs))
        return true;
    double waited = clock_steady() - next->refused_at;
    if (may_try_again(next, jobs, chances))
        return waited > RETRY_PAUSE && submit(next, sup, jobs, chances->job_id);
    if (relay != PROC_GONE && waited < (chances->is_hurried ? HURRIED_PATIENCE : RELAY_PATIENCE))
        return false;
    supervisor_note(sup, NOTE_ATTENTION,
                    "job %s may not submit the next, and no relay answers from the login node; if "
                    "the run has no new job, `runner resume %s` there goes on",
                    chances->job_id, supervisor_run(sup)->id);
    next->warned = true;
    return false;
}
