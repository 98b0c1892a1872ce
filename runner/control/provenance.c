#include "control/provenance.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

enum { GIT_SECONDS = 5, CHECKSUM_LIMIT = 1 << 20 };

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

char *provenance_fingerprint(const char *path) {
    struct stat info;
    AUTO_BUFFER content = {0};
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return NULL;
    if (info.st_size > CHECKSUM_LIMIT || !file_read(path, CHECKSUM_LIMIT, &content, NULL))
        return str_format("%" PRId64 " bytes, written %.6f", (int64_t)info.st_size,
                          file_modified(&info));
    return str_format("%zu bytes, crc32 %08x", content.length,
                      (unsigned)crc32(0, (const Bytef *)content.data, (uInt)content.length));
}

static void add_program(json_t *programs, const char *path) {
    AUTO_FREE char *print = path ? provenance_fingerprint(path) : NULL;
    if (!print)
        return;
    json_t *program = json_object();
    jsonx_set_text(program, "path", path);
    jsonx_set_text(program, "fingerprint", print);
    json_array_append_new(programs, program);
}

bool provenance_is_script_name(const char *word) {
    static const char *const endings[] = {".py", ".sh", ".bash", ".jar", ".R",  ".r",
                                          ".jl", ".js", ".lua",  ".pl",  ".rb", NULL};
    return *word != '-' && str_is_one_of(strrchr(word, '.'), endings);
}

json_t *provenance_programs(const attempt_spec *spec) {
    json_t *programs = json_array();
    AUTO_FREE char *program = spec_find_program(spec);
    add_program(programs, program);
    AUTO_STRVEC words = {0};
    for (size_t i = 1; i < spec->argv.count; i++) {
        if (str_equal(spec->argv.items[i - 1], "-c"))
            strvec_split(&words, spec->argv.items[i], " \t\n;&|\"'");
        else
            strvec_add(&words, spec->argv.items[i]);
    }
    for (size_t i = 0; i < words.count; i++) {
        AUTO_FREE char *path = path_absolute(words.items[i], spec->dir);
        if (provenance_is_script_name(words.items[i]))
            add_program(programs, path);
    }
    return programs;
}
