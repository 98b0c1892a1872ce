/* Readies a node and a run for an image's return. */
#include "image/internal.h"
#include "os/disk.h"
#include "store/store.h"

#include <fcntl.h>
#include <string.h>

/* The unfinished line is the start of the next log. */
static bool cut_log(const image_return *back, int64_t attempt, int64_t length, int64_t unfinished,
                    strvec *notes, errinfo *err) {
    AUTO_FREE char *log = store_log_path(back->run_dir, attempt, 0, 0);
    AUTO_FREE char *dir = store_attempt_dir(back->run_dir, attempt);
    AUTO_FREE char *undone = path_join(dir, "undone.log");
    int64_t size = file_size(log);
    if (size <= length)
        return true;
    if (size > length + unfinished) {
        if (!files_append(log, length, size, undone, err))
            return false;
        strvec_addf(notes, "what was printed after the image is in %s", undone);
    }
    AUTO_CLOSE int fd = disk_open(log, O_WRONLY, 0, err);
    return fd >= 0 && disk_truncate(fd, log, length, err);
}

/* Another run's image starts this one's logs. */
static bool cut_logs(const json_t *manifest, const image_return *back, strvec *notes,
                     errinfo *err) {
    AUTO_FREE char *run_dir = jsonx_dup_text(manifest, "run");
    AUTO_FREE char *line = jsonx_dup_text(manifest, "line");
    int64_t first = jsonx_get_int(manifest, "attempt").value;
    int64_t length = jsonx_get_int(manifest, "log").value;
    if (!str_equal(run_dir, back->run_dir) || !line || first < 1 || length < 0)
        return true;
    for (int64_t attempt = back->last; attempt >= first; attempt--)
        if (!cut_log(back, attempt, attempt == first ? length : 0, (int64_t)strlen(line), notes,
                     err))
            return false;
    AUTO_OBSERVATION seen = {0};
    records_read(back->run_dir, back->last, &seen);
    return files_remove_later(manifest, back, &seen, notes, err);
}

static bool make_socket_folders(const json_t *manifest, errinfo *err) {
    AUTO_STRVEC folders = {0};
    jsonx_get_texts(manifest, "sockets", &folders);
    for (size_t i = 0; i < folders.count; i++)
        if (!disk_make_dirs(folders.items[i], DISK_PRIVATE_DIR, err))
            return false;
    return true;
}

bool image_prepare(const image_return *back, strvec *notes, errinfo *err) {
    AUTO_JSON *manifest = manifest_read(back->image, err);
    AUTO_JSON *host = manifest ? host_describe(back->node, 0, &(int64_t){0}) : NULL;
    return manifest && host_matches(json_object_get(manifest, "host"), host, err) &&
           files_check(manifest, err) && make_socket_folders(manifest, err) &&
           files_put_back(manifest, back, notes, err) && cut_logs(manifest, back, notes, err);
}
