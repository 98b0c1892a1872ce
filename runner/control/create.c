#include "control/create.h"

#include "base/str.h"
#include "base/units.h"
#include "control/provenance.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/path.h"
#include "os/spawn.h"
#include "status/status.h"
#include "store/index.h"
#include "store/store.h"

enum { LEAST_FREE_BYTES = 256 << 10 };

bool run_build(const settings *s, errinfo *err) {
    const char *text = settings_text(s, "trainer.build");
    if (str_is_empty(text))
        return true;
    AUTO_FREE char *bash = path_find_program("bash", getenv("PATH"), NULL);
    AUTO_STRVEC argv = {0};
    strvec_add(&argv, bash ? "bash" : "sh");
    strvec_add(&argv, "-ec");
    strvec_add(&argv, text);
    spawn_options options = {.argv = &argv, .output = SPAWN_TO_STDERR, .errors = SPAWN_INHERIT};
    pid_t child = spawn_start(&options, err);
    if (child < 0)
        return false;
    int status = spawn_wait(child);
    return status == 0 ||
           error_fail(err, "trainer.build failed with status %d, so no run was started", status);
}

static bool check_space(const char *path, const char *purpose, errinfo *err) {
    int64_t bytes = disk_free_bytes(path);
    if (bytes < 0 || bytes >= LEAST_FREE_BYTES)
        return true;
    return error_fail(err, "the disk is full: %s has %s free, and %s would go there\n  %s", path,
                      units_bytes(bytes).text, purpose,
                      "Free some space, and start the run again.");
}

static void rebuild_index(void) {
    AUTO_SUMMARY_LIST all = status_of_runs(STATUS_ALL);
    for (size_t i = all.count; i-- > 0;) {
        const run_summary *s = &all.items[i];
        if (!run_status_has_ended(s->status) || s->status == RUN_LOST)
            index_add(INDEX_ACTIVE, s->id, NULL);
        else if (i < INDEX_RECENT_KEPT)
            index_add(INDEX_ENDED, s->id, NULL);
    }
}

static json_t *describe(const settings *s, const attempt_spec *spec, const json_t *extra) {
    proc_ref self = proc_self();
    json_t *manifest = extra ? json_deep_copy(extra) : json_object();
    jsonx_set_text(manifest, "name", settings_text(s, "run.name"));
    jsonx_set_real(manifest, "created", clock_now());
    jsonx_set_text(manifest, "host", self.host);
    jsonx_set(manifest, "creator", proc_ref_to_json(&self));
    jsonx_set(manifest, "git", provenance_git(spec->dir));
    jsonx_set(manifest, "programs", provenance_programs(spec));
    jsonx_set(manifest, "settings", settings_to_json(s));
    return manifest;
}

char *run_create(const settings *s, const run_preview *preview, const json_t *extra, errinfo *err) {
    AUTO_FREE char *home = store_home();
    if (!store_check_home(err) || !check_space(home, "the run's log", err) ||
        !check_space(preview->spec.checkpoint_dir, "its checkpoints", err))
        return NULL;
    if (!index_exists())
        rebuild_index();
    AUTO_JSON *manifest = describe(s, &preview->spec, extra);
    AUTO_FREE char *id = store_take_id(settings_text(s, "run.name"), run_id_has_models, s, err);
    if (!id) {
        error_hint(err, "Runs are kept in %s; RUNNER_HOME names another place.", home);
        return NULL;
    }
    store_remember_home();
    AUTO_FREE char *dir = store_run_dir(id);
    /* While a sweep starts its trials, it stays what a command without RUN means. */
    bool is_trial = json_object_get(manifest, "sweep");
    if (index_add(INDEX_ACTIVE, id, err) && (is_trial || index_add(INDEX_STARTED, id, err)) &&
        store_write_manifest(dir, manifest, err))
        return TAKE(id);
    index_forget(id);
    disk_remove_tree(dir, NULL);
    return NULL;
}
