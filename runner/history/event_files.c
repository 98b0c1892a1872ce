#include "history/event_files.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "scores/reader_parts.h"
#include "scores/tensorboard/format.h"
#include "scores/tensorboard/scalars.h"

#include <fts.h>
#include <string.h>

enum { CHUNK = 128 << 10, DEEPEST = 8 };

static bool holds_any(const char *folder, const strvec *paths) {
    for (size_t i = 0; i < paths->count; i++) {
        const char *below = path_below(paths->items[i], folder);
        if (below && !strchr(below, '/'))
            return true;
    }
    return false;
}

/* A folder called "test" or "dev" that stands alone is more likely an experiment. */
char *event_files_part(const char *path, const strvec *others) {
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *above = path_parent(folder);
    AUTO_FREE char *train = path_join(above, "train");
    AUTO_FREE char *training = path_join(above, "training");
    const char *name = path_name(folder);
    bool names_phase = scalars_phase_of(name) != 0;
    bool is_part = holds_any(above, others) || str_equal(name, "validation") ||
                   (names_phase && (file_is_dir(train) || file_is_dir(training)));
    return str_dup(is_part ? name : "");
}

static bool list_files(const char *folder, strvec *paths, errinfo *err) {
    AUTO_FREE char *top = path_canonical(folder);
    FTS *walk = fts_open((char *const[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        return error_system(err, "cannot read %s", folder);
    for (FTSENT *entry; paths->count <= EVENT_FILES_MOST && (entry = fts_read(walk));) {
        if (entry->fts_level >= DEEPEST)
            fts_set(walk, entry, FTS_SKIP);
        struct stat info;
        if (tfevents_is_file_name(entry->fts_name) && stat(entry->fts_path, &info) == 0 &&
            S_ISREG(info.st_mode))
            strvec_add(paths, entry->fts_path);
    }
    fts_close(walk);
    if (paths->count > EVENT_FILES_MOST)
        return error_usage(err, "%s holds over %d event files; name one run's folder", folder,
                           EVENT_FILES_MOST);
    return paths->count ||
           error_fail(
               err,
               "%s is a directory with no TensorBoard event files; name a log or a table in it",
               folder);
}

/* A name goes on with the time at which the file was begun. */
static int compare_oldest_first(const void *a, const void *b) {
    const char *first = *(char *const *)a;
    const char *second = *(char *const *)b;
    int order = str_compare_natural(strstr(path_name(first), "tfevents"),
                                    strstr(path_name(second), "tfevents"));
    return order ? order : str_compare_natural(first, second);
}

static bool read_file(scalar_reader *scalars, size_t number, const char *path, const char *part,
                      errinfo *err) {
    AUTO_BUFFER chunk = {0};
    for (int64_t offset = 0;; offset += CHUNK) {
        buffer_truncate(&chunk, 0);
        if (!file_read_range(path, offset, CHUNK, &chunk, err))
            return false;
        scalars_feed(scalars, number, part, buffer_text(&chunk), chunk.length);
        if (chunk.length < CHUNK)
            return true;
    }
}

bool event_files_read(const char *folder, score_reader *reader, event_files_notes *notes,
                      errinfo *err) {
    AUTO_STRVEC paths = {0};
    if (!list_files(folder, &paths, err))
        return false;
    qsort(paths.items, paths.count, sizeof *paths.items, compare_oldest_first);
    AUTO(scalars_free) scalar_reader *scalars =
        scalars_new(score_reader_tracker(reader), NULL, NULL);
    AUTO_STRVEC runs = {0};
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *part = event_files_part(paths.items[i], &paths);
        AUTO_FREE char *own = path_parent(paths.items[i]);
        AUTO_FREE char *run = *part ? path_parent(own) : str_dup(own);
        if (!strvec_contains(&runs, run))
            strvec_add(&runs, run);
        if (!read_file(scalars, i, paths.items[i], part, err))
            return false;
    }
    scalars_flush(scalars);
    *notes = (event_files_notes){scalars_damaged(scalars), runs.count};
    return true;
}
