#include "checkpoint/growth.h"

#include "checkpoint/names.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"

#include <math.h>

enum { QUIET_SECONDS = 3, LONGEST_EXTENSION = 3600, DEEPEST = 8 };

typedef struct {
    int64_t bytes;
    double written;
} extent;

static void measure(const char *path, int depth, extent *total) {
    struct stat info;
    if (lstat(path, &info) != 0)
        return;
    if (S_ISREG(info.st_mode) && !checkpoint_name_is_log(path)) {
        /* Some writers set a file's size first, and then only its blocks grow. */
        total->bytes += info.st_size + info.st_blocks * S_BLKSIZE;
        total->written = fmax(total->written, file_modified(&info));
    }
    AUTO_STRVEC names = {0};
    if (S_ISDIR(info.st_mode) && depth < DEEPEST)
        file_list(path, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        measure(child, depth + 1, total);
    }
}

static void choose_watched(growth_watch *watch, const char *checkpoint_dir) {
    AUTO_STRVEC names = {0};
    file_list(checkpoint_dir, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(checkpoint_dir, names.items[i]);
        extent entry = {0};
        measure(path, 0, &entry);
        if (clock_now() - entry.written < QUIET_SECONDS)
            strvec_add(&watch->watched, path);
    }
}

bool growth_continues(growth_watch *watch, const char *checkpoint_dir) {
    double now = clock_steady();
    if (watch->began == 0) {
        watch->began = watch->grew = now;
        choose_watched(watch, checkpoint_dir);
    }
    if (now >= watch->next_check) {
        extent total = {0};
        for (size_t i = 0; i < watch->watched.count; i++)
            measure(watch->watched.items[i], 0, &total);
        if (total.bytes > watch->largest) {
            watch->largest = total.bytes;
            watch->grew = now;
        }
        watch->next_check = now + 0.25;
    }
    return watch->watched.count && now - watch->grew < QUIET_SECONDS &&
           now - watch->began < LONGEST_EXTENSION;
}

void growth_free(growth_watch *watch) {
    strvec_free(&watch->watched);
    *watch = (growth_watch){0};
}
