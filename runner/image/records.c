/* The catalogue learns of images as of any checkpoint: from records as in observer/record.h. */
#include "helpers/observer/record.h"
#include "image/internal.h"
#include "os/clock.h"
#include "os/disk.h"
#include "store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

/* Of the file at `now`, under the name `path`. `second` may be "". */
static void add_record(buffer *records, record_kind kind, const char *now, const char *path,
                       const char *second, int64_t log_length) {
    struct stat info;
    if (lstat(now, &info) != 0)
        return;
    buffer_add_char(records, '\0');
    buffer_addf(records, "%c%.0f 0 %" PRId64 " %ju %" PRId64 " %zu %zu %s%s\n", (char)kind,
                clock_now() * 1e9, log_length, (uintmax_t)info.st_ino,
                (int64_t)info.st_ctim.tv_sec * 1000000000 + info.st_ctim.tv_nsec, strlen(path),
                strlen(second), path, second);
}

/* Without the observer there is no such file, and no need of it. */
static bool append(const char *stem, const char *ending, const buffer *records, errinfo *err) {
    AUTO_FREE char *path = stem ? str_format("%s%s", stem, ending) : NULL;
    if (!path || !file_exists(path))
        return true;
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_APPEND, 0, err);
    return fd >= 0 && disk_write(fd, path, records->data, records->length, err);
}

bool records_note_written(const char *stem, const char *now, const char *image, int64_t log_length,
                          errinfo *err) {
    AUTO_FREE char *folder = path_place(image);
    AUTO_STRVEC names = {0};
    AUTO_BUFFER records = {0};
    add_record(&records, RECORD_FOLDER, now, folder, "", log_length);
    file_list(now, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        AUTO_FREE char *present = path_join(now, names.items[i]);
        add_record(&records, RECORD_CREATED, present, path, "", log_length);
    }
    return append(stem, OBSERVER_WRITES, &records, err);
}

void records_note_loaded(const char *stem) {
    AUTO_BUFFER record = {0};
    buffer_add_char(&record, '\0');
    buffer_addf(&record, "%c%.0f 0 0 0 0 0 0 \n", (char)RECORD_LOADED, clock_now() * 1e9);
    append(stem, OBSERVER_WRITES, &record, NULL);
}

void records_note_read(const char *stem, const char *image) {
    AUTO_FREE char *folder = path_canonical(image);
    AUTO_FREE char *path = path_join(folder, "inventory.img");
    AUTO_BUFFER records = {0};
    add_record(&records, RECORD_READ, path, path, "", 0);
    append(stem, OBSERVER_READS, &records, NULL);
}

void records_note_renamed(const image_return *back, const char *from, const char *to) {
    AUTO_FREE char *log = store_log_path(back->run_dir, back->last, 0, 0);
    AUTO_FREE char *stem = str_ndup(log, strlen(log) - strlen(OBSERVER_LOG));
    AUTO_BUFFER record = {0};
    add_record(&record, RECORD_RENAMED, to, from, to, 0);
    append(stem, OBSERVER_WRITES, &record, NULL);
}

void records_read(const char *run_dir, int64_t last, observation *seen) {
    for (int64_t attempt = 1; attempt <= last; attempt++) {
        AUTO_STRVEC logs = {0};
        strvec_adopt(&logs, store_log_path(run_dir, attempt, 0, 0));
        observe_refresh(seen, attempt, &logs);
    }
}
