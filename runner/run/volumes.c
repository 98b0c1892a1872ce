#include "run/volumes.h"

#include "base/str.h"
#include "os/file.h"
#include "os/hang.h"
#include "os/outage.h"
#include "os/path.h"
#include "os/proc.h"
#include "os/volume.h"

#include <math.h>
#include <unistd.h>

static bool holds_latest(const run_state *state, const char *dir) {
    const double same_time = 0.001;
    struct stat info;
    /* A folder's own time is not that of its files; a set of files has only a prefix. */
    return state->checkpoint && path_below(state->checkpoint, dir) &&
           stat(state->checkpoint, &info) == 0 &&
           (S_ISDIR(info.st_mode)
                ? file_modified(&info) <= state->checkpoint_written.value + 1
                : fabs(file_modified(&info) - state->checkpoint_written.value) < same_time);
}

static bool has_moved(const run_state *state, const run_volume *known) {
    if (volume_is_mounted(known->volume))
        return false;
    if (str_equal(known->host, proc_host_name()))
        return holds_latest(state, known->dir);
    AUTO_STRVEC names = {0};
    return !state->checkpoint || !path_below(state->checkpoint, known->dir) ||
           (file_list(known->dir, &names, NULL) && names.count);
}

bool run_volumes_check(const run *r, bool renew, json_t *moved, errinfo *why) {
    for (size_t i = 0; i < r->state.volume_count; i++) {
        const run_volume *known = &r->state.volumes[i];
        AUTO_FREE char *now = has_moved(&r->state, known) ? volume_of(known->dir) : NULL;
        const char *volume = now ? now : known->volume;
        if (renew && !volume_is_local(volume) ? !volume_probe(known->dir, volume, why)
                                              : !volume_check(known->dir, volume, why))
            return false;
        if (now && moved)
            jsonx_set_text(moved, known->dir, now);
    }
    return true;
}

/* It may outlive the command, and must not keep the reader of its errors waiting. */
static json_t *check_work(void *r) {
    file_close(&(int){STDERR_FILENO});
    run_volumes_check(r, false, NULL, NULL);
    return json_object();
}

bool run_volumes_hang(const run *r) {
    bool has_server = false;
    for (size_t i = 0; i < r->state.volume_count; i++)
        has_server |= !volume_is_local(r->state.volumes[i].volume);
    worker asking = {0};
    if (!has_server || !worker_start(&asking, check_work, (void *)r, NULL))
        return false;
    AUTO_JSON *answer = worker_await(&asking, HANG_PATIENCE);
    return !answer;
}

json_t *run_volumes_visit(const run *r, worker_task task, void *context) {
    const run_state *state = &r->state;
    AUTO_FREE volume_visit *visits = mem_alloc(state->volume_count + 1, sizeof *visits);
    size_t count = 0;
    errinfo why;
    bool here = true;
    for (size_t i = 0; here && i < state->volume_count; i++) {
        const run_volume *known = &state->volumes[i];
        if (!has_moved(state, known) &&
            (here = volume_visit_begin(&visits[count], known->dir, known->volume, &why)))
            count++;
    }
    uint64_t failures = outage_count();
    json_t *result = here ? task(context) : NULL;
    for (size_t i = count; i-- > 0;)
        here &= volume_visit_end(&visits[i], &why);
    errno = outage_last_error();
    if (here && outage_count() != failures)
        here = error_system(&why, "a file of %s cannot be reached", r->id);
    if (here)
        return result;
    result = result ? result : json_object();
    jsonx_set(result, "answers", json_boolean(run_volumes_check(r, false, NULL, &why)));
    jsonx_set_text(result, "away", why.text);
    return result;
}
