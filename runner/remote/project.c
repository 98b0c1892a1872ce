/* The sending machine's half of project.h. */
#include "remote/project.h"

#include "base/str.h"
#include "control/provenance.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/kinds.h"

#include <string.h>

static json_t *describe(const run_code *code, const char *folder, const char *source, json_t *git) {
    AUTO_FREE char *setting = run_code_setting(code);
    AUTO_FREE char *real = path_canonical(folder);
    AUTO_FREE char *own = str_format("%s:%s", proc_host_name(), code->work);
    const char *below = path_below(real, code->root);
    json_t *described = json_object();
    jsonx_set_text(described, "snapshot", setting);
    jsonx_set_text(described, "source", source ? source : own);
    jsonx_set_text(described, "folder", below ? below : "");
    jsonx_set_text(described, "work", path_below(code->work, code->root));
    jsonx_set_int(described, "files", (int64_t)code->files.count);
    jsonx_set(described, "git", git ? git : json_null());
    return described;
}

/* Values that only the host can fill are left as far as they got. */
static void foresee(const settings *here, const settings *there, attempt_spec *spec) {
    AUTO_SPEC its = {0};
    code_foresee_spec(here, "run", spec);
    code_foresee_spec(there, "run", &its);
    strvec_free(&spec->argv);
    strvec_extend(&spec->argv, &its.argv);
    if (!spec->dir)
        spec->dir = path_canonical(".");
    if (!spec->checkpoint_dir)
        spec->checkpoint_dir = path_join(spec->dir, "models");
}

/* Appends the files that the command names and that could be code. A package stands for its main.
 */
static void list_candidates(const attempt_spec *spec, strvec *files) {
    AUTO_STRVEC named = {0};
    AUTO_FREE char *work = path_canonical(spec->dir);
    AUTO_FREE char *root = select_find_root(work);
    code_list_named(&spec->argv, spec->dir, &named);
    for (size_t i = 0; i < named.count; i++) {
        const char *name = named.items[i];
        AUTO_FREE char *path = file_is_dir(name) ? path_join(name, "__main__.py") : str_dup(name);
        AUTO_FREE char *folder = path_parent(path);
        if (file_exists(path) && !kind_is_data(kind_of_file(path)) &&
            (path_below(path, root) || path_below(root, folder)))
            strvec_adopt(files, TAKE(path));
    }
}

static bool has_any(const run_code *code, const strvec *files) {
    for (size_t i = 0; i < files->count; i++) {
        const char *below = path_below(files->items[i], code->root);
        if (below && snapshot_find(&code->files, below))
            return true;
    }
    return false;
}

bool project_would_send(const settings *here, const settings *there) {
    AUTO_SPEC spec = {0};
    AUTO_STRVEC files = {0};
    if (settings_text(there, "remote.code"))
        return settings_is(there, "remote.code", "send");
    foresee(here, there, &spec);
    list_candidates(&spec, &files);
    return files.count > 0;
}

static bool take(const settings *s, const attempt_spec *spec, run_code *code, strvec *warnings,
                 errinfo *err) {
    if (!file_is_dir(spec->dir)) {
        error_usage(err, "trainer.dir: there is no folder %s here to send the code of", spec->dir);
        return error_hint(err, "The host's folder goes in on.ALIAS.trainer.dir or remote.dir.");
    }
    if (!code_take(s, spec, NULL, code, err))
        return false;
    if (code->report.warning)
        strvec_add(warnings, code->report.warning);
    return true;
}

bool project_take(const settings *here, const settings *there, json_t **code, strvec *warnings,
                  errinfo *err) {
    AUTO_SPEC spec = {0};
    AUTO_STRVEC files = {0};
    AUTO_RUN_CODE taken = {0};
    if (!project_would_send(here, there))
        return true;
    foresee(here, there, &spec);
    list_candidates(&spec, &files);
    if (!take(here, &spec, &taken, warnings, err))
        return false;
    if (settings_text(there, "remote.code") || has_any(&taken, &files))
        *code = describe(&taken, ".", NULL, provenance_git(spec.dir));
    return true;
}

json_t *project_of_run(const run *r, const settings *s) {
    AUTO_SPEC spec = {0};
    AUTO_RUN_CODE code = {0};
    AUTO_FREE char *folder = jsonx_dup_text(json_object_get(r->manifest, "settings"), "folder");
    code_foresee_spec(s, r->id, &spec);
    if (!folder || !code_load(s, spec.dir, &code, NULL) || !code.digest)
        return NULL;
    return describe(&code, folder, settings_text(s, SETTINGS_SOURCE_KEY),
                    json_incref(json_object_get(r->manifest, "git")));
}

bool project_take_again(const json_t *earlier, const settings *s, json_t **code, strvec *warnings,
                        errinfo *err) {
    AUTO_FREE char *source = jsonx_dup_text(earlier, "source");
    AUTO_FREE char *prefix = str_format("%s:", proc_host_name());
    const char *work = source ? str_after(source, prefix) : NULL;
    AUTO_SPEC spec = {0};
    AUTO_RUN_CODE taken = {0};
    AUTO_FREE char *real = work ? path_canonical(work) : NULL;
    AUTO_FREE char *here = path_canonical(".");
    AUTO_FREE char *root = select_find_root(here);
    if (!work || !file_is_dir(work) || !path_below(real, root))
        return true;
    settings_words(s, "trainer.command", &spec.argv, NULL);
    const char *saves = settings_text(s, "checkpoint.dir");
    spec.dir = str_dup(work);
    spec.checkpoint_dir = path_absolute(saves ? saves : "models", work);
    if (!take(s, &spec, &taken, warnings, err))
        return false;
    if (!path_below(taken.root, root))
        return true;
    *code = describe(&taken, work, NULL, provenance_git(work));
    json_object_set(*code, "folder", json_object_get(earlier, "folder"));
    return true;
}
