#include "control/write_off.h"

#include "base/str.h"
#include "cluster/jobs.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/volume.h"
#include "run/volumes.h"
#include "status/status.h"
#include "store/request.h"
#include "store/store.h"

#include <math.h>
#include <signal.h>

/* A queued supervisor looks at its requests every two seconds, and a keeper at its orders sooner.
 */
enum { WATCH_SECONDS = 4 };
/* Seconds, of a supervisor whose trainer runs. */
static const double TWO_TURNS = 0.2;

typedef struct {
    run run;
    attempt_report report;
    int64_t owner;
    proc_ref process; /* the owner's; or a keeper's, if only the trainer is in doubt */
    char *request, *order;
    double pulse;
    bool lives;
} suspect;

static void suspect_free(suspect *s) {
    run_close(&s->run);
    attempt_report_free(&s->report);
    free(s->request);
    free(s->order);
}

static double last_heartbeat(const suspect *s) {
    AUTO_SUMMARY summary = {0};
    summary_load(s->run.dir, &summary);
    double last = fmax(summary.updated.value, owner_last_beat(s->run.dir, &s->process).value);
    for (size_t i = 0; i < s->report.node_count; i++)
        last = fmax(last, owner_last_beat(s->run.dir, &s->report.nodes[i].keeper).value);
    return last > 0 ? last : jsonx_get_real(s->run.manifest, "created").value;
}

/* A number that changes with whatever the run's processes write. Opening a file is what makes NFS
 * ask its server. */
static double pulse_of(suspect *s) {
    const run_attempt *open = run_state_open_attempt(&s->run.state);
    AUTO_STRVEC paths = {0};
    if (open)
        run_list_logs(&s->run, open->number, &paths);
    strvec_adopt(&paths, owner_journal_path(s->run.dir, "events", s->owner));
    strvec_adopt(&paths, owner_journal_path(s->run.dir, "owner", s->owner + 1));
    double pulse = last_heartbeat(s);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_CLOSE int fd = file_open(paths.items[i], NULL);
        struct stat info;
        pulse += fd >= 0 && fstat(fd, &info) == 0 ? (double)info.st_size : 0;
    }
    return pulse;
}

static bool is_out_of_sight(suspect *s, const char *id) {
    AUTO_JOBS jobs = {0};
    if (!run_open(&s->run, id, NULL))
        return false;
    proc_life life = run_owner_life(&s->run, &s->owner, &s->process);
    const run_attempt *open = run_state_open_attempt(&s->run.state);
    if (open)
        attempt_report_refresh(&s->report, s->run.dir, open);
    if (life == PROC_GONE && s->report.node_count) {
        life = attempt_life(&s->report);
        s->process = s->report.nodes[0].keeper;
    }
    jobs_refresh(&jobs, s->run.dir);
    return life == PROC_ELSEWHERE && !jobs.count && !s->run.state.ended.known;
}

/* Between containers of one host, no cache lies between a call and its answer. */
static bool is_worth_calling(const suspect *s) {
    return fabs(clock_now() - last_heartbeat(s)) >= HEARTBEAT_PATIENCE ||
           (proc_shares_boot(&s->process) && volume_is_local(store_volume()));
}

static bool call(suspect *s, errinfo *err) {
    const run_attempt *open = run_state_open_attempt(&s->run.state);
    s->pulse = pulse_of(s);
    s->request = request_post(s->run.dir, "ping", NULL, err);
    s->order = str_format(ORDER_PING "%.0f", clock_now() * 1e6);
    return s->request &&
           (!open || attempt_order(&s->report, s->run.dir, open->number, s->order, err));
}

static void watch(suspect *suspects, size_t count) {
    double deadline = clock_steady() + WATCH_SECONDS;
    for (size_t silent = count; silent && clock_steady() < deadline;) {
        clock_sleep(0.05);
        silent = 0;
        for (suspect *s = suspects; s < suspects + count; s++) {
            s->lives = s->lives || pulse_of(s) != s->pulse;
            silent += !s->lives;
        }
    }
}

/* A recent summary would be believed. The owner comes last, as it may be succeeded at once. */
static bool write_off(suspect *s, errinfo *err) {
    const run_attempt *open = run_state_open_attempt(&s->run.state);
    AUTO_FREE char *summary = path_join(s->run.dir, "summary");
    return disk_remove(summary, err) &&
           (!open || attempt_order(&s->report, s->run.dir, open->number, ORDER_WRITTEN_OFF, err)) &&
           owner_write_off(s->run.dir, s->owner, err);
}

/* Silence shows nothing unless the folder answered all the while. */
static bool judge(suspect *suspects, size_t count, bool insist, errinfo *err) {
    AUTO_FREE char *home = store_home();
    volume_visit visit;
    if (!volume_visit_begin(&visit, home, store_volume(), err))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = call(&suspects[i], err);
    watch(suspects, ok ? count : 0);
    ok = volume_visit_end(&visit, err) && ok;
    for (suspect *s = suspects; s < suspects + count; s++) {
        if (s->request)
            request_remove(s->run.dir, s->request);
        if (ok && s->lives && insist)
            ok = error_fail(err, "%s is alive on %s; `runner stop %s` ends it first", s->run.id,
                            s->process.host, s->run.id);
        ok = ok && (s->lives || write_off(s, err));
    }
    return ok;
}

bool run_write_off_if_silent(const char *id, bool insist, errinfo *err) {
    AUTO_STRVEC ids = {0};
    strvec_add(&ids, id);
    status_list_trials(id, &ids);
    AUTO_FREE suspect *suspects = mem_alloc(ids.count, sizeof *suspects);
    size_t count = 0;
    for (size_t i = 0; i < ids.count; i++) {
        suspect s = {0};
        if (is_out_of_sight(&s, ids.items[i]) && (insist || is_worth_calling(&s)))
            suspects[count++] = s;
        else
            suspect_free(&s);
    }
    bool ok = !count || judge(suspects, count, insist, err);
    for (size_t i = 0; i < count; i++)
        suspect_free(&suspects[i]);
    return ok;
}

static bool has_not_stirred(const proc_ref *process, opt_int sleeps) {
    return sleeps.known && proc_count_sleeps(process->pid).value == sleeps.value;
}

/* Killed, it may linger in the kernel until the server is back, but takes no further step. */
bool run_write_off_if_stuck(run *r) {
    int64_t number = 0;
    proc_ref owner;
    if (run_owner_life(r, &number, &owner) != PROC_ALIVE)
        return false;
    opt_int sleeps = proc_count_sleeps(owner.pid);
    clock_sleep(TWO_TURNS);
    return has_not_stirred(&owner, sleeps) && run_volumes_hang(r) &&
           has_not_stirred(&owner, sleeps) && proc_signal(&owner, SIGKILL) &&
           owner_write_off(r->dir, number, NULL);
}
