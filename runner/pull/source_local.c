/* A pull's source on this machine's disks. */
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "pull/source.h"

#include <unistd.h>

static source_info describe(const struct stat *info) {
    return source_info_of(info->st_mode, info->st_size, file_modified(info));
}

static bool local_stat(pull_source *s, const char *path, source_info *info, errinfo *err) {
    (void)s;
    struct stat found;
    if (stat(path, &found) != 0)
        return error_system(err, "cannot read %s", path);
    *info = describe(&found);
    return true;
}

static bool local_list(pull_source *s, const char *path, source_entries *entries, errinfo *err) {
    (void)s;
    AUTO_STRVEC names = {0};
    bool ok = file_list(path, &names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        struct stat found;
        if (lstat(child, &found) == 0)
            ok = source_entries_add(entries, str_dup(names.items[i]), describe(&found), err);
    }
    return ok;
}

static bool local_read(pull_source *s, const char *path, int64_t from, int64_t to,
                       download_sink sink, void *context, errinfo *err) {
    enum { CHUNK = 256 << 10 };
    (void)s;
    AUTO_CLOSE int fd = file_open(path, err);
    if (fd < 0)
        return false;
    AUTO_FREE char *bytes = mem_resize(NULL, CHUNK, 1);
    while (from < to) {
        ssize_t got = pread(fd, bytes, (size_t)(to - from < CHUNK ? to - from : CHUNK), from);
        if (got == 0)
            errno = ESTALE;
        if (got <= 0)
            return error_system(err, "cannot read %s", path);
        if (!sink(context, bytes, (size_t)got, err))
            return false;
        from += got;
    }
    return true;
}

static bool local_run(pull_source *s, const char *script, const buffer *input, spawn_result *result,
                      errinfo *err) {
    enum { DAY = 86400 };
    (void)s;
    AUTO_STRVEC argv = {0};
    strvec_split(&argv, "sh -c", " ");
    strvec_add(&argv, script);
    return spawn_capture(&(spawn_options){.argv = &argv}, input ? input->data : NULL, DAY, result,
                         err);
}

static opt_real local_now(pull_source *s) {
    (void)s;
    return known_real(clock_now());
}

static void local_reset(pull_source *s) {
    (void)s;
}

pull_source source_local(void) {
    static const source_ops ops = {local_stat, local_list, local_read,
                                   local_run,  local_now,  local_reset};
    return (pull_source){.ops = &ops};
}
