#include "pull/examine.h"

#include "base/str.h"
#include "checkpoint/names.h"
#include "os/path.h"
#include "text/quote.h"

#include <string.h>

static bool samples_agree(const original *from, const char *path, int64_t extent, bool *agree,
                          errinfo *err) {
    enum { SAMPLES = 12, SAMPLE_SIZE = 4096 };
    pull_source disk = source_local();
    int64_t size = extent < SAMPLES * SAMPLE_SIZE ? extent : SAMPLE_SIZE;
    int64_t last = extent - size;
    *agree = true;
    for (int64_t i = last ? 0 : SAMPLES - 1; i < SAMPLES && *agree; i++) {
        int64_t at = i == SAMPLES - 1 ? last : last / (SAMPLES - 1) * i;
        AUTO_BUFFER there = {0};
        AUTO_BUFFER here = {0};
        if (!inventory_read(from->source, from->root, from->content, at, at + size, source_collect,
                            &there, err) ||
            !inventory_read(&disk, path, from->content, at, at + size, source_collect, &here, err))
            return false;
        *agree = memcmp(buffer_text(&here), buffer_text(&there), (size_t)size) == 0;
    }
    return true;
}

bool examine_likeness(const original *from, const char *path, hasher *sum, int64_t extent,
                      likeness *result, errinfo *err) {
    digest_text there;
    digest_text here;
    if (hasher_ask_source(from->source, from->root, from->content, &there, err)) {
        bool hashed = hasher_finish(sum, &here, err);
        *result = hashed && str_equal(here.hex, there.hex) ? LIKENESS_SAME : LIKENESS_DIFFERENT;
        return hashed;
    }
    bool agree = false;
    if (err->system != ENOEXEC || !samples_agree(from, path, extent, &agree, err))
        return false;
    *result = agree ? LIKENESS_SAMPLED : LIKENESS_DIFFERENT;
    return true;
}

bool examine_writers(const original *from, bool *found, errinfo *err) {
    AUTO_BUFFER script = {0};
    buffer_add_text(&script, "readlink -f -- ");
    quote_shell(&script, from->root);
    /* The permissions of a link in /proc/PID/fd tell how the file was opened. */
    buffer_add_text(&script, " && find /proc/[0-9]*/fd -perm -200 -lname '/*' -printf '%l\\n' "
                             "2>/dev/null");
    AUTO_SPAWN_RESULT result = {0};
    *found = false;
    if (!from->source->ops->run(from->source, script.data, NULL, &result, err))
        return err->system == ENOEXEC;
    AUTO_STRVEC paths = {0};
    strvec_split(&paths, buffer_text(&result.output), "\n");
    for (size_t i = 1; i < paths.count && !*found; i++)
        *found =
            path_below(paths.items[i], paths.items[0]) && !checkpoint_name_is_log(paths.items[i]);
    return true;
}

typedef struct {
    const original *files;
    const checkpoint_member *members;
} format_reader;

static bool copy_out(void *cursor, const void *bytes, size_t count, errinfo *err) {
    (void)err;
    char **to = cursor;
    *to = mempcpy(*to, bytes, count);
    return true;
}

static bool read_member(void *context, size_t member, int64_t offset, void *bytes, size_t count,
                        errinfo *err) {
    const format_reader *reader = context;
    pull_source *s = reader->files->source;
    AUTO_FREE char *path = checkpoint_member_path(reader->files->content->form, reader->files->root,
                                                  reader->members[member].name);
    char *cursor = bytes;
    return s->ops->read(s, path, offset, offset + (int64_t)count, copy_out, &cursor, err);
}

checkpoint_check examine_format(const original *files, const char *name) {
    const source_entries *entries = &files->content->entries;
    AUTO_FREE checkpoint_member *members = mem_alloc(entries->count + 1, sizeof *members);
    size_t count = 0;
    for (size_t i = 0; i < entries->count; i++)
        if (entries->items[i].info.kind == SOURCE_FILE)
            members[count++] = (checkpoint_member){.name = entries->items[i].name,
                                                   .size = entries->items[i].info.size};
    format_reader reader = {files, members};
    return checkpoint_verify_files(
        name, &(checkpoint_files){files->content->form, members, count, read_member, &reader});
}
