#include "control/rerun.h"

#include "base/str.h"
#include "control/code.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

/* A trial is named after its sweep's id, and another run of that name would pass for one. */
static bool leave_sweep(const run *r, settings *s, errinfo *err) {
    AUTO_FREE char *name = jsonx_dup_text(r->manifest, "sweep");
    char *number = name ? strrchr(name, '-') : NULL;
    if (!number)
        return true;
    *number = '\0';
    AUTO_STRVEC assignments = {0};
    strvec_addf(&assignments, "run.name=%s", name);
    return run_assign_all(s, &assignments, SETTINGS_COMMAND_LINE, err);
}

static bool restore_folder(const run *r, const settings *s, errinfo *err) {
    AUTO_SPEC spec = {0};
    AUTO_RUN_CODE code = {0};
    code_foresee_spec(s, r->id, &spec);
    if (file_exists(spec.dir))
        return true;
    if (!code_load(s, spec.dir, &code, err))
        return false;
    AUTO_FREE char *above = path_parent(code.root);
    return !code.digest || !file_is_dir(above) || disk_make_dirs(spec.dir, DISK_SHARED_DIR, err);
}

static bool forget_code(settings *s, errinfo *err) {
    const char *source = settings_text(s, SETTINGS_SOURCE_KEY);
    return source ? error_usage(err, "--new-code must be run where the project is: %s", source)
                  : settings_assign(s, CODE_KEY, "", SETTINGS_COMMAND_LINE, err);
}

settings *rerun_settings(const run *r, const rerun_changes *changes, strvec *warnings,
                         errinfo *err) {
    AUTO_SETTINGS *s = settings_from_json(json_object_get(r->manifest, "settings"), err);
    bool ok = s && run_assign_all(s, &r->state.assignments, SETTINGS_COMMAND_LINE, err) &&
              leave_sweep(r, s, err) && (!changes->new_code || forget_code(s, err)) &&
              settings_override_all(s, changes->assignments, changes->command, warnings, err) &&
              (changes->dry_run || restore_folder(r, s, err));
    if (ok && !changes->new_code && !settings_text(s, CODE_KEY))
        strvec_addf(warnings, "%s has kept no code, so the files are taken as they are now", r->id);
    return ok ? TAKE(s) : NULL;
}

json_t *rerun_git(const run *r, const settings *s) {
    const char *code = settings_text(s, CODE_KEY);
    const json_t *first = json_object_get(r->manifest, "git");
    if (!code || !settings_flag(s, "code.freeze") || !json_is_object(first))
        return NULL;
    json_t *git = json_deep_copy(first);
    /* `resume` has taken newer code. */
    if (!str_equal(code, jsonx_word(r->manifest, "code")))
        jsonx_set(git, "modified", json_true());
    return git;
}
