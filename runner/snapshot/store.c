#include "snapshot/store.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/packs.h"

#include <string.h>

/* Files on their way to the disk at once. */
enum { BATCH_FILES = 64, READ_BYTES = 1 << 20 };

struct snapshot_reader {
    const snapshot *of;
    pack_list packs;
    size_t *pack_of; /* by entry */
    int64_t *offset_of;
};

snapshot_reader *snapshot_reader_new(const snapshot *s) {
    snapshot_reader *reader = mem_alloc(1, sizeof *reader);
    *reader = (snapshot_reader){s, packs_of(s), mem_alloc(s->count, sizeof(size_t)),
                                mem_alloc(s->count, sizeof(int64_t))};
    for (size_t p = 0; p < reader->packs.count; p++) {
        const snapshot_pack *pack = &reader->packs.items[p];
        int64_t offset = 0;
        for (size_t i = pack->first; i < pack->first + pack->count; i++) {
            reader->pack_of[i] = p;
            reader->offset_of[i] = offset;
            offset += s->entries[i].size;
        }
    }
    return reader;
}

void snapshot_reader_free(snapshot_reader **reader) {
    if (!*reader)
        return;
    packs_free(&(*reader)->packs);
    free((*reader)->pack_of);
    free((*reader)->offset_of);
    mem_release(reader);
}

static bool is_content_of(const snapshot_entry *entry, const buffer *content, size_t start) {
    size_t count = content->length - start;
    return (int64_t)count == entry->size &&
           str_equal(snapshot_digest_of(buffer_text(content) + start, count).hex,
                     entry->digest.hex);
}

bool snapshot_read(const snapshot_reader *reader, const snapshot_entry *entry, buffer *content,
                   errinfo *err) {
    size_t index = (size_t)(entry - reader->of->entries);
    size_t start = content->length;
    const char *name = reader->packs.items[reader->pack_of[index]].name;
    if (!packs_read(name, reader->offset_of[index], (size_t)entry->size, content, err))
        return error_wrap(err, "the kept copy of %s", entry->path);
    if (is_content_of(entry, content, start))
        return true;
    AUTO_FREE char *path = packs_path("stored", name);
    return error_fail(err, "the kept copy of %s is damaged; delete %s", entry->path, path);
}

bool snapshot_load(const char *sum, snapshot *s, errinfo *err) {
    if (!snapshot_is_digest(sum))
        return error_usage(err, "'%.80s' is not the digest of a snapshot", sum);
    AUTO_FREE char *name = str_format("%s.manifest", sum);
    AUTO_BUFFER manifest = {0};
    for (size_t wanted = 0; manifest.length == wanted && wanted < SNAPSHOT_MAX_MANIFEST_BYTES;) {
        wanted += READ_BYTES;
        if (!packs_read(name, (int64_t)manifest.length, READ_BYTES, &manifest, err))
            return error_wrap(err, "the snapshot %.7s", sum);
    }
    if (!str_equal(snapshot_digest_of(manifest.data, manifest.length).hex, sum))
        return error_fail(err, "the list of the snapshot %.7s's files is damaged", sum);
    return snapshot_parse(manifest.data, manifest.length, s, err) ||
           error_wrap(err, "the snapshot %.7s", sum);
}

typedef struct {
    disk_draft drafts[BATCH_FILES];
    size_t count;
    bool has_written;
} batch;

static void batch_discard(batch *b) {
    while (b->count)
        disk_draft_discard(&b->drafts[--b->count]);
}

static bool batch_commit(batch *b, errinfo *err) {
    for (size_t i = 0; i < b->count; i++)
        if (!disk_sync(b->drafts[i].fd, b->drafts[i].path, err))
            return false;
    for (size_t i = 0; i < b->count; i++)
        if (!disk_draft_commit(&b->drafts[i], DISK_CACHED, err))
            return false;
    b->count = 0;
    return true;
}

static bool batch_add(batch *b, const char *name, const buffer *content, errinfo *err) {
    AUTO_FREE char *folder = packs_path("stored", "");
    AUTO_FREE char *path = path_join(folder, name);
    if ((b->count == BATCH_FILES && !batch_commit(b, err)) ||
        (!b->has_written && !disk_make_dirs(folder, DISK_PRIVATE_DIR, err)))
        return false;
    b->has_written = true;
    disk_draft *draft = &b->drafts[b->count++];
    if (!disk_draft_open(draft, path, DISK_PRIVATE, err) ||
        !disk_draft_write(draft, content->data, content->length, err))
        return false;
    disk_start_flush(draft->fd, 0, 0);
    return true;
}

static bool gather(const snapshot *s, const snapshot_pack *pack, snapshot_source source,
                   void *context, buffer *content, errinfo *err) {
    for (size_t i = pack->first; i < pack->first + pack->count; i++) {
        size_t start = content->length;
        if (!source(context, &s->entries[i], content, err))
            return false;
        if (!is_content_of(&s->entries[i], content, start)) {
            error_record(err, ERROR_FAILED, EAGAIN, "%s changed while it was being kept",
                         s->entries[i].path);
            return false;
        }
    }
    return true;
}

static bool make_hold(const char *sum, const char *run_dir, errinfo *err) {
    AUTO_FREE char *folder = run_dir ? str_dup(run_dir) : packs_path("incoming", "");
    AUTO_FREE char *path = str_format("%s/" HOLD_PREFIX "%s", folder, sum);
    /* A hold without a run counts from when it was last written. */
    return run_dir ? disk_touch(path, err)
                   : disk_make_dirs(folder, DISK_PRIVATE_DIR, err) &&
                         disk_write_file(path, "", 0, DISK_PRIVATE, DISK_CACHED, err);
}

bool snapshot_store(const snapshot *s, const char *run_dir, snapshot_source source, void *context,
                    digest_text *sum, errinfo *err) {
    AUTO_BUFFER content = {0};
    AUTO(batch_discard) batch b = {0};
    snapshot_format(s, &content);
    *sum = snapshot_digest_of(content.data, content.length);
    AUTO_FREE char *name = str_format("%s.manifest", sum->hex);
    /* A hold covers the packs only through the manifest, so that comes before they are checked. */
    if (!make_hold(sum->hex, run_dir, err) ||
        (!packs_has(name, (int64_t)content.length) &&
         !(batch_add(&b, name, &content, err) && batch_commit(&b, err))))
        return false;
    AUTO_PACKS packs = packs_of(s);
    for (size_t i = 0; i < packs.count; i++) {
        const snapshot_pack *pack = &packs.items[i];
        buffer_truncate(&content, 0);
        if (!packs_has(pack->name, pack->bytes) &&
            !(gather(s, pack, source, context, &content, err) &&
              batch_add(&b, pack->name, &content, err)))
            return false;
    }
    AUTO_FREE char *folder = packs_path("stored", "");
    return !b.has_written || (batch_commit(&b, err) && disk_sync_path(folder, err));
}

static bool read_stored(void *reader, const snapshot_entry *entry, buffer *content, errinfo *err) {
    return snapshot_read(reader, entry, content, err);
}

bool snapshot_hold(const char *sum, const char *run_dir, errinfo *err) {
    AUTO_CODE_SNAPSHOT s = {0};
    if (!snapshot_load(sum, &s, err))
        return false;
    AUTO_SNAPSHOT_READER *reader = snapshot_reader_new(&s);
    digest_text same;
    return snapshot_store(&s, run_dir, read_stored, reader, &same, err);
}
