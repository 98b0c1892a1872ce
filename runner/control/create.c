#include "control/create.h"

#include "base/str.h"
#include "base/units.h"
#include "control/after.h"
#include "control/code.h"
#include "control/provenance.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/path.h"
#include "os/spawn.h"
#include "run/labels.h"
#include "status/status.h"
#include "store/index.h"
#include "store/store.h"

#include <string.h>

enum { LEAST_FREE_BYTES = 256 << 10 };

bool run_build(const settings *s, errinfo *err) {
    const char *text = settings_text(s, "trainer.build");
    if (str_is_empty(text) || settings_text(s, CODE_KEY))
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

void run_ensure_index(void) {
    if (index_exists())
        return;
    AUTO_SUMMARY_LIST all = status_of_runs(STATUS_ALL);
    for (size_t i = all.count; i-- > 0;) {
        const run_summary *s = &all.items[i];
        if (!run_status_has_ended(s->status) || s->status == RUN_LOST)
            index_add(INDEX_ACTIVE, s->id, NULL);
        else if (i < INDEX_RECENT_KEPT)
            index_add(INDEX_ENDED, s->id, NULL);
    }
}

/* Each trial of a sweep over several folders keeps its own code. */
static bool has_one_project(const settings *s) {
    return !settings_text(s, "sweep.vary.trainer.dir") &&
           !strstr(settings_text(s, "trainer.dir"), "${");
}

static char *foresee_work_dir(const settings *s, const char *id, const char *dir) {
    AUTO_FREE char *config_path = NULL;
    settings_context context = run_context(id, dir, 1, 1, &config_path);
    AUTO_SETTINGS *resolved = settings_resolve(s, &context, NULL);
    return settings_work_dir(resolved ? resolved : s);
}

void run_describe(const settings *s, const char *id, json_t *manifest) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *work = foresee_work_dir(s, id, dir);
    proc_ref self = proc_self();
    jsonx_set_text(manifest, "name", settings_text(s, "run.name"));
    jsonx_set_real(manifest, "created", clock_now());
    jsonx_set_text(manifest, "host", self.host);
    jsonx_set(manifest, "creator", proc_ref_to_json(&self));
    jsonx_set_text(manifest, "code", settings_text(s, CODE_KEY));
    jsonx_set_text(manifest, "workdir", work);
    jsonx_set(manifest, "settings", settings_to_json(s));
}

static bool fill_folder(settings *s, const attempt_spec *spec, const char *id, json_t *manifest,
                        errinfo *err) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_STRVEC warnings = {0};
    bool has_earlier_code = settings_text(s, CODE_KEY);
    bool keeps_code = !json_object_get(manifest, "kind") || has_one_project(s);
    if ((keeps_code && !code_keep(s, spec, dir, &warnings, err)) || !labels_apply(s, dir, err) ||
        (!json_object_get(manifest, "sweep") && !after_hold(s, id, err)))
        return false;
    run_describe(s, id, manifest);
    jsonx_set(manifest, "code_is_new", json_boolean(!has_earlier_code));
    /* Today's commit says nothing of code that was kept earlier. */
    bool is_earlier = has_earlier_code && settings_text(s, CODE_KEY);
    if (!json_object_get(manifest, "git"))
        jsonx_set(manifest, "git", is_earlier ? json_null() : provenance_git(spec->dir));
    jsonx_set(manifest, "warnings", jsonx_texts(&warnings));
    /* While a sweep starts its trials, it stays what a command without RUN means. */
    bool is_trial = json_object_get(manifest, "sweep");
    return index_add(INDEX_ACTIVE, id, err) && (is_trial || index_add(INDEX_STARTED, id, err)) &&
           store_write_manifest(dir, manifest, err);
}

/* A trial has its sweep's code, and so its commit. */
static json_t *begin_manifest(const json_t *extra) {
    json_t *manifest = extra ? json_deep_copy(extra) : json_object();
    AUTO_FREE char *sweep = jsonx_dup_text(extra, "sweep");
    AUTO_FREE char *dir = sweep ? store_run_dir(sweep) : NULL;
    AUTO_JSON *sweeps = dir ? store_read_manifest(dir, NULL) : NULL;
    if (*jsonx_word(sweeps, "code"))
        json_object_set(manifest, "git", json_object_get(sweeps, "git"));
    return manifest;
}

char *run_create(const settings *given, const run_preview *preview, const json_t *extra,
                 errinfo *err) {
    AUTO_FREE char *home = store_home();
    AUTO_SETTINGS *s = settings_copy(given);
    if (!store_check_home(err) || !after_pin(s, err) || !check_space(home, "the run's log", err) ||
        !check_space(preview->spec.checkpoint_dir, "its checkpoints", err))
        return NULL;
    run_ensure_index();
    AUTO_JSON *manifest = begin_manifest(extra);
    AUTO_FREE char *id = store_take_id(settings_text(s, "run.name"), run_id_has_models, s, err);
    if (!id) {
        error_hint(err, "Runs are kept in %s; RUNNER_HOME names another place.", home);
        return NULL;
    }
    store_remember_home();
    AUTO_FREE char *dir = store_run_dir(id);
    if (fill_folder(s, &preview->spec, id, manifest, err))
        return TAKE(id);
    index_forget(id);
    disk_remove_tree(dir, NULL);
    return NULL;
}
