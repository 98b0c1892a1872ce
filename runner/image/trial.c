/* Proves that an image comes back, beside the stopped trainer that it was made of. */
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
    strvec sockets;
} trial;

/* A restore binds its sockets anew, so their folders have to be hidden, and nothing else with them.
 */
static bool holds_only_sockets(const char *folder) {
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        struct stat info;
        if (lstat(path, &info) == 0 && !S_ISSOCK(info.st_mode))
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
    const char *scratch = getenv("XDG_RUNTIME_DIR"), *key;
    json_t *facts;
    size_t number = 0;
    if (!namespaces_settle(err) || !namespaces_cover(NULL, scratch, err))
        return false;
    for (size_t i = 0; i < t->sockets.count; i++)
        if (!namespaces_cover(NULL, t->sockets.items[i], err))
            return false;
    json_object_foreach(json_object_get(t->manifest, "files"), key, facts) {
        if ((jsonx_get_int(facts, "use").value >= USE_APPEND || jsonx_get_flag(facts, "locked")) &&
            !put_blank_over(facts, scratch, ++number, err))
            return false;
    }
    return true;
}

/* The end of process 1 is the end of all that it has restored. */
static json_t *restore_unseen(void *context) {
    const trial *t = context;
    errinfo err;
    pid_t init = namespaces_nest(NULL) ? fork() : -1;
    if (init != 0)
        _exit(init < 0 || spawn_wait(init));
    family_die_with_parent();
    AUTO_FREE char *log = path_join(getenv("XDG_RUNTIME_DIR"), "log");
    AUTO_CLOSE int nowhere =
        seclude(t, NULL) ? disk_open(log, O_WRONLY | O_CREAT, DISK_PRIVATE, NULL) : -1;
    if (nowhere < 0)
        return NULL;
    bool is_back = criu_restore(t->image, t->manifest, nowhere, &err);
    return json_pack("{so}", "refusal", jsonx_text(is_back ? NULL : err.text));
}

bool trial_restore(const char *image, const json_t *manifest, int64_t size, bool *tried,
                   errinfo *err) {
    trial t = {image, manifest, {0}};
    opt_int room = headroom_bytes("");
    bool is_safe = !room.known || room.value > size + size / 4;
    jsonx_get_texts(manifest, "sockets", &t.sockets);
    for (size_t i = 0; i < t.sockets.count; i++)
        is_safe &= holds_only_sockets(t.sockets.items[i]);
    worker trying = {0};
    AUTO_JSON *result = is_safe && worker_start(&trying, restore_unseen, &t, NULL)
                            ? worker_await(&trying, PATIENCE_SECONDS)
                            : NULL;
    AUTO_FREE char *refusal = jsonx_dup_text(result, "refusal");
    strvec_free(&t.sockets);
    *tried = result != NULL;
    return !refusal || error_fail(err, "its image would not come back: %s", refusal);
}
