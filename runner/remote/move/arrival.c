#include "remote/move/arrival.h"

#include "base/str.h"
#include "config/transplant.h"
#include "control/after.h"
#include "control/create.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/random.h"
#include "remote/project.h"
#include "store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { HIGHEST_KEPT_NUMBER = 100000 };

void arrival_free(arrival *a) {
    if (a->lock > 0)
        close(a->lock);
    if (a->former_folder > 0 && fchdir(a->former_folder) == 0)
        close(a->former_folder);
    for (size_t i = a->made.count; !a->record && i-- > 0;)
        disk_remove(a->made.items[i], NULL);
    strvec_free(&a->made);
    free(a->from);
    free(a->record_path);
    json_decref(a->record);
    free(a->id);
    free(a->dir);
    settings_free(&a->written);
    settings_free(&a->resolved);
    areas_free(&a->areas);
}

static char *record_path(const char *identity) {
    AUTO_FREE char *home = store_home();
    return snapshot_is_digest(identity) ? str_format("%s/arrivals/%s", home, identity) : NULL;
}

char *arrival_find(const char *identity) {
    AUTO_FREE char *path = record_path(identity);
    AUTO_JSON *record = path ? store_read_json(path, NULL) : NULL;
    return jsonx_dup_text(record, "id");
}

/* Without remote.dir, a folder that is where the run's was in the other home is its project. */
static bool enter_project(arrival *a, const question *q, errinfo *err) {
    const json_t *code = json_object_get(a->offer, "code");
    AUTO_FREE char *usual = jsonx_dup_text(q->fields, "usual_folder");
    a->former_folder = open(".", O_PATH | O_CLOEXEC);
    if (usual && file_is_dir(usual) && chdir(usual) != 0)
        return error_system(err, "cannot enter %s", usual);
    if (code)
        return project_enter(code, q->missing_folder, &a->made, err);
    if (!q->missing_folder)
        return true;
    error_usage(err, "there is no folder %s", q->missing_folder);
    return error_hint(err, "Create it there, or change remote.dir.");
}

/* The code is placed as if the other host sent it, but keeps its first origin. Back there, `resume`
 * renews it from the project as before. */
static bool settle_code(arrival *a, errinfo *err) {
    AUTO_JSON *code = json_deep_copy(json_object_get(a->offer, "code"));
    AUTO_FREE char *origin = jsonx_dup_text(code, "source");
    AUTO_STRVEC assignments = {0};
    if (!origin)
        return true;
    json_object_set(code, "source", json_object_get(a->offer, "trainer_dir"));
    if (!project_settle(code, a->written, false, &assignments, &a->made, err) ||
        !run_assign_all(a->written, &assignments, SETTINGS_COMMAND_LINE, err))
        return false;
    AUTO_FREE char *dir = run_foresee_path(a->written, "run", "trainer.dir");
    AUTO_FREE char *real = path_canonical(dir ? dir : ".");
    AUTO_FREE char *here = str_format("%s:%s", proc_host_name(), real);
    AUTO_FREE char *text = str_substitute(str_equal(origin, here) ? "" : origin, "${", "$${");
    return settings_assign(a->written, SETTINGS_SOURCE_KEY, text, SETTINGS_COMMAND_LINE, err);
}

static bool load_settings(arrival *a, const question *q, errinfo *err) {
    AUTO_STRVEC assignments = {0};
    AUTO_FREE char *alias = jsonx_dup_text(q->fields, "alias");
    AUTO_FREE char *after =
        settings_moved_value(json_object_get(a->offer, "settings"), NULL, AFTER_KEY);
    /* Those runs have finished, and their ids mean others here. */
    if (after)
        strvec_assign(&assignments, AFTER_KEY, "");
    jsonx_get_texts(q->fields, "assignments", &assignments);
    a->written =
        settings_transplant(json_object_get(a->offer, "settings"),
                            json_object_get(q->fields, "client"), alias, &assignments, err);
    return a->written && settle_code(a, err);
}

static int64_t number_of(const char *id) {
    const char *dash = strrchr(id, '-');
    int64_t number = 0;
    return dash && number_parse_int(dash + 1, &number) ? number : 0;
}

/* The run keeps its id where that is free. */
static bool is_taken(const void *context, const char *id) {
    const arrival *a = context;
    int64_t former = number_of(jsonx_word(a->offer, "id"));
    return (number_of(id) < former && former <= HIGHEST_KEPT_NUMBER) ||
           run_id_has_models(a->written, id);
}

/* A move that was cut short may still be at work on it. Digests keep the result right in any case,
 * so a file system without locks is no error. */
static bool lock(arrival *a, errinfo *err) {
    AUTO_FREE char *folder = path_parent(a->record_path);
    AUTO_FREE char *own = str_format("%s.lock", a->record_path);
    if (!store_check_home(err) || !disk_make_dirs(folder, DISK_PRIVATE_DIR, err) ||
        (a->lock = disk_open(own, O_WRONLY | O_CREAT, DISK_PRIVATE, err)) < 0)
        return false;
    flock(a->lock, LOCK_EX);
    return true;
}

/* A copy that has been freed is a run of its own, and this move needs another. */
static bool find_earlier_try(arrival *a, errinfo *err) {
    AUTO_JSON *record = store_read_json(a->record_path, NULL);
    AUTO_FREE char *id = jsonx_dup_text(record, "id");
    AUTO_FREE char *dir = id ? store_run_dir(id) : NULL;
    AUTO_RUN r = {0};
    if (!dir || !file_is_dir(dir))
        return true;
    if (store_has_run(id) && !run_open(&r, id, err))
        return false;
    if (r.id && r.state.move.stage != MOVE_ARRIVED)
        return r.state.ended.known ||
               error_fail(err, "a copy of %s goes on here already, as %s; stop one of them",
                          a->from, id);
    a->record = TAKE(record);
    a->id = TAKE(id);
    return true;
}

static bool choose_id(arrival *a, bool takes_id, errinfo *err) {
    const char *name = settings_text(a->written, "run.name");
    if ((takes_id && !lock(a, err)) || !find_earlier_try(a, err))
        return false;
    if (a->id)
        return true;
    a->id = takes_id ? store_take_id(name, is_taken, a, err) : store_peek_id(name, is_taken, a);
    if (!a->id || !takes_id)
        return a->id != NULL;
    store_remember_home();
    a->record =
        json_pack("{so sI}", "id", jsonx_text(a->id), "salt", (json_int_t)(random_bits() >> 1));
    return arrival_store(a, err);
}

bool arrival_open(arrival *a, const question *q, bool takes_id, errinfo *err) {
    const json_t *offered = json_object_get(q->fields, "offer");
    AUTO_FREE char *former_id = jsonx_dup_text(offered, "id");
    AUTO_FREE char *config_path = NULL;
    *a = (arrival){.offer = offered,
                   .from = jsonx_dup_text(q->fields, "from"),
                   .record_path = record_path(jsonx_word(offered, "identity"))};
    if (!a->record_path || !a->from || !former_id)
        return error_fail(err, "the description of the run arrived damaged");
    if (!enter_project(a, q, err) || !load_settings(a, q, err) || !choose_id(a, takes_id, err))
        return false;
    a->dir = store_run_dir(a->id);
    settings_context context = run_context(a->id, a->dir, 1, 1, &config_path);
    if (!(a->resolved = settings_resolve(a->written, &context, err)))
        return false;
    a->areas = areas_of(a->resolved, a->id, former_id);
    return true;
}

bool arrival_store(const arrival *a, errinfo *err) {
    return store_write_json(a->record_path, a->record, err);
}

digest_text arrival_key(const arrival *a) {
    AUTO_FREE char *text = str_format("%" PRId64 " %s", jsonx_get_int(a->record, "salt").value,
                                      jsonx_word(a->offer, "version"));
    return snapshot_digest_of(text, strlen(text));
}

/* A JSON key that can be stored, whatever bytes the path has. */
static digest_text key_of(const char *path) {
    return snapshot_digest_of(path, strlen(path));
}

/* To the microsecond, or to the second on a file system that keeps no more. Saves of one size can
 * follow each other within a second. */
static bool has_time(const struct stat *info, int64_t nanoseconds) {
    enum { NANO = 1000000000, MICRO = 1000 };
    return info->st_mtim.tv_sec == nanoseconds / NANO &&
           (info->st_mtim.tv_nsec == 0 ||
            info->st_mtim.tv_nsec / MICRO == nanoseconds % NANO / MICRO);
}

bool arrival_has_placed(const arrival *a, const char *path) {
    const json_t *item = json_object_get(json_object_get(a->record, "placed"), key_of(path).hex);
    int64_t size = jsonx_get_int(item, "size").value;
    struct stat info;
    if (!item || lstat(path, &info) != 0)
        return false;
    return size < 0
               ? S_ISLNK(info.st_mode) || str_starts_with(path_name(path), PART_PREFIX)
               : info.st_size == size && has_time(&info, jsonx_get_int(item, "modified").value);
}

void arrival_add_placed(json_t *placed, const char *path, int64_t size, int64_t modified) {
    jsonx_set(placed, key_of(path).hex,
              json_pack("{so sI sI}", "path", jsonx_text(path), "size", (json_int_t)size,
                        "modified", (json_int_t)modified));
}

/* The folder of a checkpoint that is gone must go too, or a trainer would take it for one. */
static bool take_back(const arrival *a, const char *path, errinfo *err) {
    if (!disk_remove(path, err))
        return false;
    AUTO_FREE char *folder = path_parent(path);
    while (!str_is_empty(path_below(folder, a->areas.folders[AREA_CHECKPOINTS])) &&
           rmdir(folder) == 0) {
        AUTO_FREE char *inner = folder;
        folder = path_parent(inner);
    }
    return true;
}

bool arrival_replace_placed(arrival *a, json_t *placed, const json_t *useful, errinfo *err) {
    const char *key = NULL;
    json_t *item = NULL;
    json_object_foreach(json_object_get(a->record, "placed"), key, item) {
        AUTO_FREE char *path = jsonx_dup_text(item, "path");
        if (!path || !arrival_has_placed(a, path))
            continue;
        if (json_object_get(useful, path))
            json_object_set(placed, key, item);
        else if (!take_back(a, path, err))
            return false;
    }
    json_object_set(a->record, "placed", placed);
    return arrival_store(a, err);
}
