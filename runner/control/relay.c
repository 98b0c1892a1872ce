#include "control/relay.h"

#include "cluster/cluster.h"
#include "cluster/jobs.h"
#include "control/control.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"
#include "os/spawn.h"

#include <math.h>
#include <signal.h>

/* Seconds. A job that waits or is silent is asked about less and less often. */
static const double SHORTEST_NAP = 0.5;
static const double QUEUED_PAUSE = 3, FIRST_PAUSE = 2, LONGEST_PAUSE = 300;

typedef struct {
    double due; /* clock_steady */
    double pause;
} relay_pace;

bool relay_start(const char *run_dir, proc_ref *process, errinfo *err) {
    AUTO_STRVEC argv = {0};
    run_add_command(&argv, "__relay", run_dir);
    pid_t pid = spawn_start(
        &(spawn_options){.argv = &argv, .program = PATH_OWN_IMAGE, .dir = "/", .detach = true},
        err);
    return pid > 0 && (proc_identify(pid, process) || error_fail(err, "the relay ended at once"));
}

static bool is_due(relay_pace *pace, double first_pause) {
    if (pace->pause == 0)
        *pace = (relay_pace){clock_steady() + first_pause, first_pause};
    if (clock_steady() < pace->due)
        return false;
    pace->pause = fmax(first_pause, fmin(pace->pause * 1.5, LONGEST_PAUSE));
    pace->due = clock_steady() + pace->pause;
    return true;
}

/* A query costs the run's folder nothing, unlike a supervisor whose submission is refused. */
static bool outage_lasts(const run *r, const job_history *jobs) {
    const run_job *last = jobs_last_started(jobs);
    return last && sched_blame_in(jobs->refusal.text) == SCHED_BLAMES_OUTAGE &&
           jobs_inquire(r->dir, last).phase == SCHED_UNANSWERED;
}

/* A job that was refused its successor cannot see this process, and waits for a sign of it. */
static void acknowledge_refusal(const run *r, const job_history *jobs) {
    if (!*jobs->refusal.text || !jobs->count || r->state.released)
        return;
    AUTO_FREE char *sign = jobs_path(r->dir, jobs->items[jobs->count - 1].ref.tag, "seen");
    if (!file_exists(sign))
        disk_touch(sign, NULL);
}

static bool needs_supervisor(run *r, const job_history *jobs, relay_pace *silence,
                             relay_pace *queueing) {
    const run_job *current = jobs_current(jobs);
    if (!current) {
        acknowledge_refusal(r, jobs);
        return run_owner_life(r, NULL, NULL) == PROC_GONE && is_due(silence, 0.1) &&
               !outage_lasts(r, jobs);
    }
    bool waits = current->owner == 0;
    bool is_silent = !waits && !cluster_has_heartbeat(r);
    if (!waits)
        *queueing = (relay_pace){0};
    if (!is_silent)
        *silence = (relay_pace){0};
    if (waits ? !is_due(queueing, QUEUED_PAUSE) : !is_silent || !is_due(silence, FIRST_PAUSE))
        return false;
    return jobs_inquire(r->dir, current).phase == SCHED_ENDED;
}

static bool is_superseded(const job_history *jobs) {
    proc_ref self = proc_self();
    return jobs->relay.pid != self.pid || jobs->relay.start != self.start;
}

bool relay_run(const char *run_dir, errinfo *err) {
    AUTO_RUN r = {0};
    AUTO_JOBS jobs = {0};
    relay_pace silence = {0};
    relay_pace queueing = {0};
    if (!run_open_dir(&r, run_dir, err))
        return false;
    /* A logout may send it to every process of the session. */
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    int64_t starter = r.cursor.owner;
    for (double born = clock_steady();;) {
        clock_sleep(fmin(SHORTEST_NAP + (clock_steady() - born) / 60, RELAY_LONGEST_NAP));
        uint64_t outages = outage_count();
        run_refresh(&r);
        jobs_refresh(&jobs, run_dir);
        bool is_removed = file_is_absent(run_dir);
        if (outage_count() != outages)
            continue;
        bool recorded = r.state.released || r.cursor.owner > starter;
        if (run_status_has_ended(r.state.status) && !jobs_current(&jobs))
            cluster_cancel_successors(&r);
        if (is_removed || run_status_has_ended(r.state.status) ||
            (recorded && is_superseded(&jobs)))
            return true;
        if (needs_supervisor(&r, &jobs, &silence, &queueing))
            control_supervise(&r, NULL);
    }
}
