#include "control/provenance.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"

#include <string.h>

enum { GIT_SECONDS = 5 };

static bool is_in_checkout(const char *dir) {
    AUTO_FREE char *marker = path_join(dir, ".git");
    AUTO_FREE char *parent = path_parent(dir);
    return file_exists(marker) || (!str_equal(parent, dir) && is_in_checkout(parent));
}

static char *ask_git(const char *dir, const char *arguments) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_SPAWN_RESULT result = {0};
    strvec_split(&argv, arguments, " ");
    strvec_add(&env, "GIT_OPTIONAL_LOCKS=0");
    spawn_options options = {.argv = &argv, .env = &env, .dir = dir};
    bool answered = spawn_capture(&options, NULL, GIT_SECONDS, &result, NULL) && result.status == 0;
    return answered ? buffer_take(&result.output) : NULL;
}

json_t *provenance_git(const char *dir) {
    AUTO_FREE char *real = path_canonical(dir);
    AUTO_FREE char *commit = is_in_checkout(real) ? ask_git(dir, "git rev-parse HEAD") : NULL;
    if (!commit)
        return json_null();
    AUTO_FREE char *changes = ask_git(dir, "git status --porcelain --untracked-files=no");
    json_t *git = json_object();
    jsonx_set_text(git, "commit", str_trim(commit));
    jsonx_set(git, "modified", changes ? json_boolean(*changes) : json_null());
    return git;
}

bool provenance_is_script_name(const char *word) {
    static const char *const endings[] = {".py", ".sh", ".bash", ".jar", ".R",  ".r",
                                          ".jl", ".js", ".lua",  ".pl",  ".rb", NULL};
    return *word != '-' && str_is_one_of(strrchr(word, '.'), endings);
}
