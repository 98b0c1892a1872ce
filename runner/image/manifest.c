/* Writing, reading and checking what an image says of itself. */
#include "checkpoint/names.h"
#include "image/internal.h"
#include "os/disk.h"
#include "store/store.h"

#include <string.h>
#include <unistd.h>

enum { FORMAT = 1 };

void manifest_start_flush(const char *image) {
    AUTO_STRVEC names = {0};
    file_list(image, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(image, names.items[i]);
        AUTO_CLOSE int fd = file_open(path, NULL);
        disk_start_flush(fd, 0, 0);
    }
}

static bool sum_and_sync(const char *image, const strvec *names, json_t *sums, errinfo *err) {
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(image, names->items[i]);
        int64_t size = file_size(path), sum = 0;
        if (!sum_range(path, 0, size, &sum, err))
            return false;
        jsonx_set(sums, names->items[i],
                  json_pack("{sI sI}", "size", (json_int_t)size, "sum", (json_int_t)sum));
    }
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(image, names->items[i]);
        if (!disk_sync_path(path, err))
            return false;
    }
    return true;
}

bool manifest_seal(const char *image, json_t *manifest, errinfo *err) {
    AUTO_STRVEC names = {0};
    AUTO_FREE char *path = path_join(image, CHECKPOINT_IMAGE_MANIFEST);
    json_t *sums = json_object();
    jsonx_set_int(manifest, "format", FORMAT);
    jsonx_set(manifest, "sums", sums);
    return file_list(image, &names, err) && sum_and_sync(image, &names, sums, err) &&
           store_write_json(path, manifest, err);
}

json_t *manifest_read(const char *image, errinfo *err) {
    AUTO_FREE char *path = path_join(image, CHECKPOINT_IMAGE_MANIFEST);
    struct stat info;
    /* Restoring one is running its maker's program. */
    if (stat(image, &info) == 0 && info.st_uid != geteuid()) {
        (void)error_fail(err, "%s is another user's", image);
        return NULL;
    }
    AUTO_JSON *manifest = store_read_json(path, err);
    if (!manifest && err && !err->system)
        err->system = EBADMSG;
    if (manifest && jsonx_get_int(manifest, "format").value > FORMAT) {
        (void)error_fail(err, "%s was made by a later release of runner", image);
        return NULL;
    }
    return TAKE(manifest);
}

bool manifest_is_of(const json_t *manifest, const char *run_dir) {
    AUTO_FREE char *maker = jsonx_dup_text(manifest, "run");
    return str_equal(maker, run_dir);
}

bool image_verify(const char *image, errinfo *err) {
    AUTO_JSON *manifest = manifest_read(image, err);
    const char *name;
    json_t *facts, *sums = json_object_get(manifest, "sums");
    bool is_whole = json_object_size(sums) > 0;
    if (!manifest)
        return false;
    json_object_foreach(sums, name, facts) {
        AUTO_FREE char *path = path_join(image, name);
        int64_t size = jsonx_get_int(facts, "size").value, sum = 0;
        is_whole = is_whole && !file_is_absent(path);
        if (is_whole && !sum_range(path, 0, size, &sum, err))
            return false;
        is_whole = is_whole && file_size(path) == size && sum == jsonx_get_int(facts, "sum").value;
    }
    errno = EBADMSG;
    return is_whole || error_system(err, "%s is not as it was written", image);
}

bool image_has_command(const char *image, const strvec *argv) {
    AUTO_JSON *manifest = manifest_read(image, NULL);
    AUTO_JSON *given = jsonx_texts(argv);
    return !manifest || json_equal(given, json_object_get(manifest, "argv"));
}
