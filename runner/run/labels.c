#include "run/labels.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

#define TAG_PREFIX "tag."

run_labels labels_read(const char *run_dir) {
    AUTO_FREE char *dir = path_join(run_dir, "labels");
    AUTO_STRVEC names = {0};
    run_labels labels = {0};
    file_list(dir, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        const char *tag = str_after(names.items[i], TAG_PREFIX);
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        AUTO_BUFFER note = {0};
        if (tag)
            strvec_adopt(&labels.tags, str_substitute(tag, ",", "/"));
        else if (str_equal(names.items[i], "note") &&
                 file_read(path, LABEL_MAX_NOTE_BYTES, &note, NULL))
            str_replace(&labels.note, buffer_text(&note));
    }
    strvec_sort_natural(&labels.tags);
    return labels;
}

void labels_free(run_labels *labels) {
    strvec_free(&labels->tags);
    mem_release(&labels->note);
}

void labels_add_to_json(const run_labels *labels, json_t *object) {
    jsonx_set(object, "tags", jsonx_texts(&labels->tags));
    jsonx_set_text(object, "note", labels->note);
}

bool labels_check(const strvec *tags, const char *note, errinfo *err) {
    for (size_t i = 0; i < tags->count; i++)
        if (strlen(tags->items[i]) > LABEL_MAX_TAG_BYTES)
            return error_usage(err, "the tag '%.40s...' is over %d bytes; make it a note",
                               tags->items[i], LABEL_MAX_TAG_BYTES);
    return !note || strlen(note) <= LABEL_MAX_NOTE_BYTES ||
           error_usage(err, "the note is over the limit of %d KiB", LABEL_MAX_NOTE_BYTES >> 10);
}

/* Commas separate tags, so one can stand for a slash. */
static char *tag_path(const char *run_dir, const char *tag) {
    AUTO_FREE char *name = str_substitute(tag, "/", ",");
    return str_format("%s/labels/" TAG_PREFIX "%s", run_dir, name);
}

bool labels_add(const char *run_dir, const strvec *tags, const char *note, errinfo *err) {
    AUTO_FREE char *dir = path_join(run_dir, "labels");
    AUTO_FREE char *note_path = path_join(dir, "note");
    if (!tags->count && !note)
        return true;
    if (!labels_check(tags, note, err) ||
        (!file_is_dir(dir) && !disk_make_dir(dir, DISK_PRIVATE_DIR, err) && !file_is_dir(dir)))
        return false;
    for (size_t i = 0; i < tags->count; i++) {
        AUTO_FREE char *path = tag_path(run_dir, tags->items[i]);
        if (!disk_touch(path, err))
            return false;
    }
    if (!str_is_empty(note))
        return disk_write_file(note_path, note, strlen(note), DISK_PRIVATE, DISK_DURABLE, err);
    return (!note || disk_remove(note_path, err)) && disk_sync_path(dir, err);
}

bool labels_remove(const char *run_dir, const strvec *tags, errinfo *err) {
    for (size_t i = 0; i < tags->count; i++) {
        AUTO_FREE char *path = tag_path(run_dir, tags->items[i]);
        if (!disk_remove(path, err))
            return false;
    }
    return true;
}

bool labels_apply(const settings *s, const char *run_dir, errinfo *err) {
    AUTO_STRVEC tags = {0};
    const char *note = settings_text(s, "run.note");
    settings_list(s, "run.tags", &tags);
    return run_dir ? labels_add(run_dir, &tags, note, err) : labels_check(&tags, note, err);
}
