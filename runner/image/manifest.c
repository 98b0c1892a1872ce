/* Writing, reading and checking what an image says of itself. */
#include "checkpoint/names.h"
#include "image/internal.h"
#include "os/disk.h"
#include "store/store.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { FORMAT = 1, BLOCK = 256 << 10, LEAST_SHARE = 16 << 20, MOST_THREADS = 8 };

typedef struct {
    int fd;
    int trouble; /* an errno */
    int64_t start, end;
    uLong crc;
    pthread_t thread;
    bool is_threaded;
} share;

static void *sum_share(void *argument) {
    share *s = argument;
    AUTO_FREE Bytef *block = mem_resize(NULL, BLOCK, 1);
    for (int64_t at = s->start; at < s->end && !s->trouble;) {
        ssize_t got = pread(s->fd, block, s->end - at < BLOCK ? (size_t)(s->end - at) : BLOCK, at);
        s->trouble = got < 0 ? errno : got == 0 ? EBADMSG : 0;
        s->crc = crc32(s->crc, block, got > 0 ? (uInt)got : 0);
        at += got;
    }
    return NULL;
}

bool manifest_checksum(const char *path, int64_t size, int64_t *crc, errinfo *err) {
    AUTO_CLOSE int fd = file_open(path, err);
    if (fd < 0)
        return false;
    share shares[MOST_THREADS];
    int64_t count = size < 2 * (int64_t)LEAST_SHARE ? 1 : (int64_t)proc_cpu_count();
    count = count < MOST_THREADS ? count : MOST_THREADS;
    for (int64_t i = count; i-- > 0;) {
        share *s = &shares[i];
        *s = (share){fd, .start = size / count * i,
                     .end = i + 1 < count ? size / count * (i + 1) : size};
        s->is_threaded = i > 0 && pthread_create(&s->thread, NULL, sum_share, s) == 0;
        if (!s->is_threaded)
            sum_share(s);
    }
    uLong whole = 0;
    int trouble = 0;
    for (share *s = shares; s < shares + count; s++) {
        if (s->is_threaded)
            pthread_join(s->thread, NULL);
        whole = crc32_combine(whole, s->crc, s->end - s->start);
        trouble = trouble ? trouble : s->trouble;
    }
    *crc = (int64_t)whole;
    errno = trouble;
    return !trouble || error_system(err, "cannot read %s", path);
}

/* The disk takes the bytes while they are summed. */
static bool sum_and_sync(const char *image, const strvec *names, json_t *sums, errinfo *err) {
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(image, names->items[i]);
        AUTO_CLOSE int fd = file_open(path, NULL);
        disk_start_flush(fd, 0, 0);
    }
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(image, names->items[i]);
        int64_t size = file_size(path), crc = 0;
        if (!manifest_checksum(path, size, &crc, err))
            return false;
        jsonx_set(sums, names->items[i],
                  json_pack("{sI sI}", "size", (json_int_t)size, "crc", (json_int_t)crc));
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

bool image_verify(const char *image, errinfo *err) {
    AUTO_JSON *manifest = manifest_read(image, err);
    const char *name;
    json_t *sum, *sums = json_object_get(manifest, "sums");
    bool is_whole = json_object_size(sums) > 0;
    if (!manifest)
        return false;
    json_object_foreach(sums, name, sum) {
        AUTO_FREE char *path = path_join(image, name);
        int64_t size = jsonx_get_int(sum, "size").value, crc = 0;
        is_whole = is_whole && !file_is_absent(path);
        if (is_whole && !manifest_checksum(path, size, &crc, err))
            return false;
        is_whole = is_whole && file_size(path) == size && crc == jsonx_get_int(sum, "crc").value;
    }
    errno = EBADMSG;
    return is_whole || error_system(err, "%s is not as it was written", image);
}

bool image_has_command(const char *image, const strvec *argv) {
    AUTO_JSON *manifest = manifest_read(image, NULL);
    AUTO_JSON *given = jsonx_texts(argv);
    return !manifest || json_equal(given, json_object_get(manifest, "argv"));
}
