#include "run/run.h"

#include "base/str.h"
#include "launch/ranks.h"
#include "os/clock.h"
#include "os/path.h"
#include "store/store.h"

#include <inttypes.h>
#include <string.h>

/* An owner on another host that recorded the ending this long ago has nothing more to write. */
enum { SECONDS_TO_LET_GO = 60 };

static void apply_event(void *state, const json_t *event) {
    run_state_apply(state, event);
}

bool run_refresh(run *r) {
    return owner_read(r->dir, "events", &r->cursor, apply_event, &r->state);
}

bool run_open_dir(run *r, const char *dir, errinfo *err) {
    *r = (run){.dir = path_absolute(dir, NULL)};
    r->id = str_dup(path_name(r->dir));
    r->manifest = store_read_manifest(r->dir, err);
    return r->manifest && store_guard_home_of(r->dir, err) &&
           (run_refresh(r) ||
            error_system(err, "cannot read %s/events.%" PRId64, r->dir, r->cursor.owner));
}

bool run_open(run *r, const char *id, errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(id);
    return run_open_dir(r, dir, err);
}

bool run_is_sweep(const run *r) {
    return str_equal(jsonx_word(r->manifest, "kind"), RUN_KIND_SWEEP);
}

void run_close(run *r) {
    free(r->id);
    free(r->dir);
    json_decref(r->manifest);
    run_state_free(&r->state);
    *r = (run){0};
}

proc_life run_owner_life(run *r, int64_t *number, proc_ref *process) {
    proc_ref owner;
    int64_t latest = 0;
    proc_life life = PROC_GONE;
    bool is_read = false;
    /* The probe comes before the reading, so that all that a dead owner wrote is seen. */
    do {
        latest = owner_latest(r->dir, &owner);
        life = owner_is_written_off(r->dir, latest) ? PROC_GONE : owner_probe(r->dir, &owner);
        is_read = run_refresh(r);
    } while (is_read && latest < r->cursor.owner && r->cursor.owner > 1);
    if (number)
        *number = latest;
    if (process)
        *process = owner;
    if (!is_read)
        return PROC_ELSEWHERE;
    bool long_ended = life == PROC_ELSEWHERE && r->state.ended.known &&
                      clock_now() - r->state.ended.value > SECONDS_TO_LET_GO;
    bool has_written = r->cursor.offset > 0;
    return has_written && (r->state.released || long_ended) ? PROC_GONE : life;
}

bool run_assign_all(settings *s, const strvec *assignments, settings_override layer, errinfo *err) {
    for (size_t i = 0; i < assignments->count; i++) {
        const char *assignment = assignments->items[i];
        const char *equals = strchr(assignment, '=');
        if (!equals)
            return error_usage(err, "'%s' is not of the form KEY=VALUE", assignment);
        AUTO_FREE char *key = str_ndup(assignment, (size_t)(equals - assignment));
        if (!settings_assign(s, key, equals + 1, layer, err))
            return false;
    }
    return true;
}

settings *run_settings(const run *r, errinfo *err) {
    AUTO_SETTINGS *s = settings_from_json(json_object_get(r->manifest, "settings"), err);
    /* A sweep's values lie above the command line's, and `resume` must be able to change them. */
    settings_override layer =
        json_object_get(r->manifest, "sweep") ? SETTINGS_SWEEP : SETTINGS_COMMAND_LINE;
    if (s && run_assign_all(s, &r->state.assignments, layer, err) &&
        run_assign_all(s, &r->state.changes, SETTINGS_RECOVERY, err))
        return TAKE(s);
    error_wrap(err, "the settings of %s", r->id);
    return NULL;
}

settings_context run_context(const char *id, const char *dir, int64_t attempt, int64_t gpu_count,
                             char **config_path) {
    AUTO_FREE char *attempt_dir = store_attempt_dir(dir, attempt);
    *config_path = path_join(attempt_dir, "config.properties");
    return (settings_context){.run_id = id,
                              .run_dir = dir,
                              .run_config = *config_path,
                              .attempt = attempt,
                              .gpu_count = gpu_count};
}

void run_context_add_given(settings_context *context, const run *r, const char *checkpoint) {
    context->checkpoint = checkpoint;
    context->after_best = r->state.after.given[GIVEN_BEST].path;
    context->after_checkpoint = r->state.after.given[GIVEN_LATEST].path;
}

settings *run_resolved_settings(const run *r, errinfo *err) {
    AUTO_SETTINGS *written = run_settings(r, err);
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_FREE char *config_path = NULL;
    settings_context context =
        run_context(r->id, r->dir, last ? last->number : 1,
                    last ? (int64_t)placement_gpu_total(&last->where) : 1, &config_path);
    run_context_add_given(&context, r, last ? last->checkpoint : NULL);
    return written ? settings_resolve(written, &context, err) : NULL;
}

char *run_foresee_path(const settings *written, const char *id, const char *key) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *config_path = NULL;
    settings_context context = run_context(id, dir, 1, 1, &config_path);
    AUTO_SETTINGS *resolved = settings_resolve(written, &context, NULL);
    return resolved ? settings_path(resolved, key) : NULL;
}

void run_add_command(strvec *argv, const char *command, const char *run_dir) {
    strvec_adopt(argv, path_self());
    strvec_add(argv, command);
    strvec_add(argv, run_dir);
}

bool run_read_spec(const char *run_dir, int64_t attempt, attempt_spec *spec, errinfo *err) {
    AUTO_FREE char *attempt_dir = store_attempt_dir(run_dir, attempt);
    AUTO_FREE char *path = path_join(attempt_dir, "spec.json");
    AUTO_JSON *stored = store_read_json(path, err);
    if (!stored)
        return false;
    *spec = spec_from_json(stored);
    bool whole = spec->argv.count && spec->where.node_count && spec->dir && spec->checkpoint_dir &&
                 spec->ranks_per_node >= 1 && spec->ranks_per_node <= RANKS_PER_NODE_LIMIT;
    return whole || error_fail(err, "%s is damaged", path);
}

void run_list_logs(const run *r, int64_t attempt, strvec *paths) {
    AUTO_SPEC spec = {0};
    bool whole = run_read_spec(r->dir, attempt, &spec, NULL);
    size_t per_keeper = whole ? spec_ranks_per_keeper(&spec) : 1;
    size_t ranks = whole ? spec.where.node_count * spec.ranks_per_node : 1;
    for (size_t rank = 0; rank < ranks; rank++)
        strvec_adopt(paths, store_log_path(r->dir, attempt, rank / per_keeper, rank));
}
