#include "control/control.h"

#include "base/str.h"
#include "cluster/cluster.h"
#include "keeper/keeper.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"
#include "run/events.h"
#include "store/request.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

enum { PICK_UP_SECONDS = 60, MUTE_SECONDS = 15, FOLDER_CHECK_SECONDS = 5, SUPERVISOR_TRIES = 3 };

static int open_log(const run *r, errinfo *err) {
    AUTO_FREE char *path = path_join(r->dir, "supervisor.log");
    return disk_open(path, O_WRONLY | O_CREAT | O_APPEND, DISK_PRIVATE, err);
}

bool control_check_folder(const run *r, errinfo *err) {
    AUTO_CLOSE int log = open_log(r, err);
    /* Any other failure may be a file server's hiccup, and the supervisor tries its writes again.
     */
    return log >= 0 || (errno != EROFS && errno != EACCES) ||
           error_hint(err, "Nothing about %s can be recorded until that is mended.", r->id);
}

bool control_check_room(const run *r, errinfo *err) {
    AUTO_FREE char *path = path_join(r->dir, "room");
    AUTO_DRAFT draft = {0};
    errinfo trouble;
    if ((disk_draft_open(&draft, path, DISK_PRIVATE, &trouble) &&
         disk_draft_write(&draft, "", 1, &trouble)) ||
        (trouble.system != ENOSPC && trouble.system != EDQUOT))
        return true;
    errno = trouble.system;
    return error_system(err, "cannot write to %s", r->dir);
}

static bool start_supervisor(const run *r, errinfo *err) {
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) != 0)
        return error_system(err, "cannot start a supervisor");
    AUTO_CLOSE int listening_end = ready[0];
    AUTO_CLOSE int log = open_log(r, NULL);
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    run_add_command(&argv, "__supervise", r->dir);
    strvec_addf(&argv, "--ready=%d", ready[1]);
    strvec_add(&env, KEEPER_MARK);
    spawn_options options = {
        .argv = &argv,
        .program = PATH_OWN_IMAGE,
        .env = &env,
        .output = log < 0 ? SPAWN_NULL : log,
        .errors = log < 0 ? SPAWN_NULL : log,
        .keep_fd = ready[1],
        .detach = true,
    };
    bool started = spawn_start(&options, err) > 0;
    close(ready[1]);
    AUTO_BUFFER complaint = {0};
    file_read_fd(listening_end, "the supervisor", sizeof err->text, &complaint, NULL);
    return started && (!complaint.length || error_fail(err, "%s", complaint.data));
}

bool control_supervise(run *r, errinfo *err) {
    cluster_check_owner(r, false);
    int64_t before = 0, after = 0;
    if (run_owner_life(r, &before, NULL) != PROC_GONE)
        return true;
    /* One that is killed before its claim says nothing, and the run would wait for it for ever. */
    for (int tries = 0; tries < SUPERVISOR_TRIES; tries++) {
        if (!start_supervisor(r, err))
            return false;
        if (run_owner_life(r, &after, NULL) != PROC_GONE || after > before)
            return true;
    }
    return error_fail(err, "the supervisor of %s dies as it starts; see %s/supervisor.log", r->id,
                      r->dir);
}

char *control_post(run *r, const char *verb, const strvec *arguments, errinfo *err) {
    bool stopping = str_equal(verb, "stop") || str_equal(verb, "kill");
    /* First, since each would get an allocation as soon as the job before it has stopped. */
    if (stopping)
        cluster_cancel_successors(r);
    AUTO_FREE char *name = request_post(r->dir, verb, arguments, err);
    if (!name)
        return NULL;
    cluster_check_owner(r, stopping);
    proc_ref owner;
    if (run_owner_life(r, NULL, &owner) != PROC_GONE) {
        proc_signal(&owner, SIGNAL_WAKE);
    } else if (!start_supervisor(r, err)) {
        request_remove(r->dir, name);
        return NULL;
    }
    return TAKE(name);
}

typedef struct {
    const char *request;
    owner_cursor cursor;
    int64_t due_from; /* the owner that took the request, or was the latest when it was posted */
    bool arrived, ok;
    char *text;
} reply;

static void look_for_reply(void *context, const json_t *event) {
    reply *awaited = context;
    if (awaited->arrived || !str_equal(jsonx_word(event, "request"), awaited->request))
        return;
    awaited->due_from = awaited->cursor.owner;
    if (events_kind(event) != EVENT_REPLY)
        return;
    awaited->arrived = true;
    awaited->ok = jsonx_get_flag(event, "ok");
    awaited->text = jsonx_dup_text(event, "text");
}

static bool is_waiting(const run *r, const char *name) {
    AUTO_STRVEC names = {0};
    request_list(r->dir, &names);
    return strvec_contains(&names, name);
}

/* A supervisor that cannot write removes its summary, and cannot send a reply either. */
static bool is_mute(const run *r, double *last_heard) {
    AUTO_FREE char *summary = path_join(r->dir, "summary");
    if (file_exists(summary))
        *last_heard = clock_steady();
    return clock_steady() - *last_heard > MUTE_SECONDS;
}

static bool await_reply(run *r, reply *awaited, errinfo *err) {
    double deadline = clock_steady() + PICK_UP_SECONDS;
    double last_heard = clock_steady();
    double next_check = clock_steady() + FOLDER_CHECK_SECONDS;
    for (int tries = 1;; clock_sleep(0.01)) {
        proc_ref owner;
        int64_t latest = 0;
        proc_life life = run_owner_life(r, &latest, &owner);
        bool waiting = is_waiting(r, awaited->request);
        owner_read(r->dir, "events", &awaited->cursor, look_for_reply, awaited);
        if (awaited->arrived)
            return true;
        if (clock_steady() > next_check) {
            if (!control_check_folder(r, err))
                return false;
            next_check += FOLDER_CHECK_SECONDS;
        }
        if (is_mute(r, &last_heard))
            return error_fail(
                err, "the supervisor of %s cannot write its answer to %s; free some space there",
                r->id, r->dir);
        /* A successor knows nothing of a request that is off the disk. */
        bool is_lost = !waiting && (life == PROC_GONE || latest > awaited->due_from);
        if (is_lost || (life == PROC_GONE && tries++ == SUPERVISOR_TRIES))
            return error_fail(err, "the supervisor of %s ended without an answer; see %s/%s", r->id,
                              r->dir, "supervisor.log");
        if (life == PROC_GONE && !start_supervisor(r, err))
            return false;
        /* One that is alive here may be busy settling a dead attempt's large checkpoint. */
        if (waiting && life == PROC_ELSEWHERE && clock_steady() > deadline)
            return error_fail(err, "the supervisor of %s, on %s, does not answer; try from there",
                              r->id, owner.host);
    }
}

bool control_ask(run *r, const char *verb, const strvec *arguments, buffer *answer, errinfo *err) {
    run_refresh(r);
    owner_cursor cursor = r->cursor;
    AUTO_FREE char *name = control_post(r, verb, arguments, err);
    if (!name)
        return false;
    reply awaited = {.request = name, .cursor = cursor, .due_from = cursor.owner};
    if (!await_reply(r, &awaited, err)) {
        request_remove(r->dir, name);
        return false;
    }
    AUTO_FREE char *text = awaited.text;
    run_refresh(r);
    if (awaited.ok && answer && text)
        buffer_add_text(answer, text);
    return awaited.ok || error_fail(err, "%s", text ? text : "refused");
}

bool control_stop(run *r, bool at_once, errinfo *err) {
    AUTO_FREE char *name = control_post(r, at_once ? "kill" : "stop", NULL, err);
    if (name)
        return true;
    /* Nothing can be written, so only signals are left. On a cluster, TERM is no stop. */
    proc_ref owner;
    bool told = run_owner_life(r, NULL, &owner) == PROC_ALIVE && proc_signal(&owner, SIGINT);
    const run_attempt *attempt = run_state_open_attempt(&r->state);
    if (!attempt || (told && !at_once))
        return told;
    AUTO_REPORT report = {0};
    attempt_report_refresh(&report, r->dir, attempt);
    attempt_signal_keepers(&report, at_once ? ORDER_KILL : ORDER_TERMINATE);
    return told || (report.node_count && proc_probe(&report.nodes[0].keeper) == PROC_ALIVE);
}

void control_see_yield_through(const char *run_dir) {
    AUTO_RUN r = {0};
    if (run_open_dir(&r, run_dir, NULL) && r.state.requeue)
        control_supervise(&r, NULL);
}
