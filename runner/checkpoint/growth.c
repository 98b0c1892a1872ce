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

typedef struct {
    growth_watch *watch;
    const char *checkpoint_dir;
} question;

static json_t *look(void *context) {
    const question *asked = context;
    strvec *watched = &asked->watch->watched;
    extent total = {0};
    if (!asked->watch->has_looked)
        choose_watched(asked->watch, asked->checkpoint_dir);
    for (size_t i = 0; i < watched->count; i++)
        measure(watched->items[i], 0, &total);
    json_t *answer = json_object();
    jsonx_set(answer, "watched", jsonx_texts(watched));
    jsonx_set_int(answer, "bytes", total.bytes);
    return answer;
}

/* Returns whether it still grows. */
static bool take_answer(growth_watch *watch, const json_t *answer) {
    int64_t bytes = jsonx_get_int(answer, "bytes").value;
    if (!watch->has_looked)
        jsonx_get_texts(answer, "watched", &watch->watched);
    if (!watch->has_looked || bytes > watch->largest) {
        watch->largest = bytes;
        watch->grew = clock_steady();
    }
    watch->has_looked = true;
    watch->next_check = clock_steady() + 0.25;
    return watch->watched.count && clock_steady() - watch->grew < QUIET_SECONDS;
}

bool growth_continues(growth_watch *watch, const char *checkpoint_dir) {
    AUTO_JSON *answer = NULL;
    if (watch->began == 0)
        watch->began = clock_steady();
    if (worker_collect(&watch->looking, &answer))
        return take_answer(watch, answer);
    if (clock_steady() - watch->began >= LONGEST_EXTENSION)
        return false;
    if (worker_is_busy(&watch->looking) || clock_steady() < watch->next_check)
        return true;
    return worker_start(&watch->looking, look, &(question){watch, checkpoint_dir}, NULL);
}

void growth_free(growth_watch *watch) {
    worker_cancel(&watch->looking);
    strvec_free(&watch->watched);
    *watch = (growth_watch){0};
}
