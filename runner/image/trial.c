/* Proves that an image comes back, beside the stopped trainer that it was made of. */
#include "base/units.h"
#include "image/internal.h"
#include "os/disk.h"
#include "os/family.h"
#include "os/headroom.h"
#include "os/namespaces.h"
#include "os/spawn.h"
#include "os/worker.h"

#include <fcntl.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 3600 };

typedef struct {
    const char *image;
    const json_t *manifest;
} trial;

/* Of the files, a restore wants only the manifest's. */
static bool show_again(const trial *t, const char *source, const char *target, errinfo *err) {
    AUTO_JSON *name = jsonx_text(target);
    AUTO_FREE char *link = file_read_link(source);
    if (link)
        return disk_symlink(link, target, err);
    if (file_is_dir(source))
        return disk_make_dir(target, DISK_PRIVATE_DIR, err) &&
               namespaces_cover(source, target, err);
    if (!json_object_get(json_object_get(t->manifest, "files"), json_string_value(name)))
        return true;
    AUTO_CLOSE int fd = disk_open(target, O_WRONLY | O_CREAT, DISK_PRIVATE, err);
    return fd >= 0 && namespaces_cover(source, target, err);
}

/* A restore binds its sockets anew, which would take their names from the trainer. */
static bool hide_sockets(const trial *t, const char *named, errinfo *err) {
    AUTO_FREE char *folder = path_canonical(named);
    AUTO_STRVEC names = {0};
    AUTO_CLOSE int real = open(folder, O_PATH | O_CLOEXEC);
    if (str_equal(folder, "/"))
        return error_fail(err, "it has a socket in /");
    if (!file_list(folder, &names, err) || !namespaces_cover(NULL, folder, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *source = str_format("/proc/self/fd/%d/%s", real, names.items[i]);
        AUTO_FREE char *target = path_join(folder, names.items[i]);
        if (!show_again(t, source, target, err) && file_exists(source))
            return false;
    }
    return true;
}

/* The trainer has the lock of the real one, and nothing else may ever write to that. */
static bool put_blank_over(const json_t *facts, const char *scratch, size_t number, errinfo *err) {
    AUTO_FREE char *path = jsonx_dup_text(facts, "path");
    AUTO_FREE char *blank = str_format("%s/%zu", scratch, number);
    AUTO_CLOSE int fd = disk_open(blank, O_WRONLY | O_CREAT, DISK_PRIVATE, err);
    return fd >= 0 && disk_truncate(fd, blank, jsonx_get_int(facts, "size").value, err) &&
           namespaces_cover(blank, path, err);
}

/* The folder for CRIU's work holds the blanks too, out of everybody's sight. */
static bool seclude(const trial *t, errinfo *err) {
    const char *scratch = criu_work_dir(), *key;
    json_t *facts;
    size_t number = 0;
    AUTO_STRVEC sockets = {0};
    jsonx_get_texts(t->manifest, "sockets", &sockets);
    if (!namespaces_settle(err) || !namespaces_cover(NULL, scratch, err))
        return false;
    /* What CRIU finds out in here does not hold outside. */
    setenv("XDG_RUNTIME_DIR", scratch, 1);
    for (size_t i = 0; i < sockets.count; i++)
        if (!hide_sockets(t, sockets.items[i], err))
            return false;
    json_object_foreach(json_object_get(t->manifest, "files"), key, facts) {
        if ((jsonx_get_int(facts, "use").value >= USE_APPEND || jsonx_get_flag(facts, "locked")) &&
            !put_blank_over(facts, scratch, ++number, err))
            return false;
    }
    return true;
}

static json_t *told(trial_verdict verdict, const char *why) {
    return json_pack("{si so}", "verdict", (int)verdict, "why", jsonx_text(why));
}

/* The end of process 1 is the end of all that it has restored. */
static json_t *restore_unseen(void *context) {
    const trial *t = context;
    errinfo err = {.text = "no process could be started"};
    pid_t init = namespaces_nest(&err) ? fork() : -1;
    if (init < 0)
        return told(TRIAL_LEFT_OUT, err.text);
    if (init > 0)
        _exit(spawn_wait(init));
    family_die_with_parent();
    AUTO_FREE char *log = path_join(criu_work_dir(), "log");
    AUTO_CLOSE int nowhere =
        seclude(t, &err) ? disk_open(log, O_WRONLY | O_CREAT, DISK_PRIVATE, &err) : -1;
    if (nowhere < 0)
        return told(TRIAL_LEFT_OUT, err.text);
    return criu_restore(t->image, t->manifest, nowhere, &err) ? told(TRIAL_PASSED, "")
                                                              : told(TRIAL_FAILED, err.text);
}

static trial_verdict verdict_of(worker_task task, trial *t, errinfo *err) {
    worker trying = {0};
    if (!worker_start(&trying, task, t, err))
        return TRIAL_LEFT_OUT;
    AUTO_JSON *result = worker_await(&trying, PATIENCE_SECONDS);
    AUTO_FREE char *why = jsonx_dup_text(result, "why");
    (void)error_fail(err, "%s", why ? why : "the trial was killed");
    return result ? (trial_verdict)jsonx_get_int(result, "verdict").value : TRIAL_FAILED;
}

static json_t *restore_alone(void *context) {
    const trial *t = context;
    errinfo err = {.text = "no process could be started"};
    pid_t init = namespaces_leave(jsonx_get_real(t->manifest, "steady"), &err) ? fork() : -1;
    if (init > 0)
        _exit(spawn_wait(init));
    if (init < 0 || !namespaces_settle(&err))
        return told(TRIAL_LEFT_OUT, err.text);
    family_die_with_parent();
    return restore_unseen(context);
}

trial_verdict trial_alone(const char *image, const json_t *manifest, const char *scratch,
                          errinfo *err) {
    criu_work_in(scratch);
    return verdict_of(restore_alone, &(trial){image, manifest}, err);
}

trial_verdict trial_restore(const char *image, const json_t *manifest, int64_t size, errinfo *err) {
    opt_int room = headroom_bytes("");
    int64_t needed = size + size / 4;
    if (room.known && room.value < needed) {
        (void)error_fail(err, "that takes %s of memory, and %s is free", units_bytes(needed).text,
                         units_bytes(room.value).text);
        return TRIAL_LEFT_OUT;
    }
    return verdict_of(restore_unseen, &(trial){image, manifest}, err);
}
