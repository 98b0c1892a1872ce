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
    AUTO_FREE char *line = jsonx_dup_text(manifest, "line");
    int64_t first = jsonx_get_int(manifest, "attempt").value;
    int64_t length = jsonx_get_int(manifest, "log").value;
    if (!manifest_is_of(manifest, back->run_dir) || !line || first < 1 || length < 0)
        return true;
    for (int64_t attempt = back->last; attempt >= first; attempt--)
        if (!cut_log(back, attempt, attempt == first ? length : 0, (int64_t)strlen(line), notes,
                     err))
            return false;
    return true;
}

static bool make_socket_folders(const json_t *manifest, errinfo *err) {
    AUTO_STRVEC folders = {0};
    jsonx_get_texts(manifest, "sockets", &folders);
    for (size_t i = 0; i < folders.count; i++)
        if (!disk_make_dirs(folders.items[i], DISK_PRIVATE_DIR, err))
            return false;
    return true;
}

static bool try_if_standing_in(const json_t *manifest, const image_return *back, errinfo *err) {
    if (!back->stands_in)
        return true;
    AUTO_FREE char *scratch = store_node_dir(back->run_dir, back->last, 0);
    return trial_alone(back->image, manifest, scratch, err) != TRIAL_FAILED;
}

bool image_prepare(const image_return *back, strvec *notes, errinfo *err) {
    AUTO_JSON *manifest = manifest_read(back->image, err);
    if (!manifest)
        return false;
    AUTO_JSON *host = host_describe(back->node, 0, &(int64_t){0});
    AUTO(later_free) later since;
    later_read(&since, manifest, back);
    return host_matches(json_object_get(manifest, "host"), host, err) &&
           files_check(manifest, since.moved, err) && make_socket_folders(manifest, err) &&
           try_if_standing_in(manifest, back, err) && later_undo(&since, notes, err) &&
           files_put_back(&since, notes, err) && cut_logs(manifest, back, notes, err);
}
