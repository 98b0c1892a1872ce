/* The host's half of project.h. */
#include "remote/project.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/build.h"

#include <string.h>
#include <unistd.h>

/* NULL for one that leads outside the project. */
static char *inner_path(const json_t *code, const char *key, errinfo *err) {
    AUTO_FREE char *path = jsonx_dup_text(code, key);
    AUTO_FREE char *parts = str_format("/%s/", path ? path : "..");
    if (path && !strstr(parts, "/../") && *path != '/')
        return TAKE(path);
    error_fail(err, "the folder %.200s of the code lies outside its project", parts + 1);
    return NULL;
}

static bool ends_in(const char *path, const char *below) {
    AUTO_FREE char *real = path_canonical(path);
    AUTO_FREE char *ending = str_format("/%s", below);
    return !*below || str_ends_with(real, ending);
}

static bool make_folder(const char *path, strvec *made, errinfo *err) {
    AUTO_FREE char *whole = path_canonical(path);
    AUTO_FREE char *parent = path_parent(whole);
    if (file_is_dir(whole) || str_equal(whole, parent))
        return true;
    if (!make_folder(parent, made, err) || !disk_make_dirs(whole, DISK_SHARED_DIR, err))
        return false;
    strvec_add(made, whole);
    return true;
}

static bool enter(const char *path, strvec *made, errinfo *err) {
    return make_folder(path, made, err) &&
           (chdir(path) == 0 || error_system(err, "cannot enter %s", path));
}

bool project_enter(const json_t *code, const char *missing, strvec *made, errinfo *err) {
    AUTO_FREE char *folder = inner_path(code, "folder", err);
    if (!folder || (missing && !enter(missing, made, err)))
        return false;
    return ends_in(".", folder) || enter(folder, made, err);
}

/* A trainer.dir that names the sender's folder in full has no meaning here, and one that does not
 * end as it does there stands for the root. */
static char *choose_work(const char *given, bool is_senders, const char *folder, const char *work) {
    if (is_senders && !file_is_dir(given)) {
        AUTO_FREE char *root = path_canonical(".");
        root[strlen(root) - strlen(folder)] = '\0';
        return path_absolute(*work ? work : ".", root);
    }
    return ends_in(given, work) ? str_dup(given) : path_join(given, work);
}

static void assign_text(strvec *assignments, const char *key, const char *text) {
    AUTO_FREE char *plain = str_substitute(text, "${", "$${");
    strvec_addf(assignments, "%s=%s", key, plain);
}

bool project_name_code(const json_t *code, const settings *s, bool builds, strvec *assignments,
                       errinfo *err) {
    AUTO_FREE char *folder = inner_path(code, "folder", err);
    AUTO_FREE char *setting = str_dup(jsonx_word(code, "snapshot"));
    if (!folder || (builds && !build_snapshot(s, folder, &setting, err)))
        return false;
    strvec_addf(assignments, CODE_KEY "=%s", setting);
    return true;
}

bool project_settle(const json_t *code, const settings *s, bool builds, strvec *assignments,
                    strvec *made, errinfo *err) {
    AUTO_FREE char *folder = inner_path(code, "folder", err);
    AUTO_FREE char *work = inner_path(code, "work", err);
    AUTO_FREE char *source = jsonx_dup_text(code, "source");
    AUTO_SPEC spec = {0};
    if (!folder || !work)
        return false;
    code_foresee_spec(s, "run", &spec);
    if (strstr(spec.dir, "${") || settings_text(s, "sweep.vary.trainer.dir"))
        return error_usage(
            err, "code cannot be sent to a trainer.dir that varies; set remote.code = host");
    bool is_senders =
        *settings_text(s, "trainer.dir") == '/' && source && str_ends_with(source, spec.dir);
    AUTO_FREE char *dir = choose_work(spec.dir, is_senders, folder, work);
    if (!str_equal(dir, spec.dir))
        assign_text(assignments, "trainer.dir", dir);
    assign_text(assignments, SETTINGS_SOURCE_KEY, source ? source : "unknown");
    if (!settings_flag(s, "code.freeze"))
        strvec_add(assignments, "code.freeze=true");
    return make_folder(dir, made, err) && project_name_code(code, s, builds, assignments, err);
}
