#include "snapshot/packs.h"

#include "os/file.h"
#include "os/path.h"
#include "store/store.h"

#include <stdio.h>
#include <string.h>
#include <zlib.h>

enum { SMALLEST_AIM = 16 << 10, MOST_PACKS_AIMED_AT = 128, ENTRY_WEIGHT = 128 };

static int64_t aimed_bytes(const snapshot *s) {
    int64_t total = 0;
    for (size_t i = 0; i < s->count; i++)
        total += s->entries[i].size + ENTRY_WEIGHT;
    int64_t aim = SMALLEST_AIM;
    while (total / aim > MOST_PACKS_AIMED_AT)
        aim *= 2;
    return aim;
}

/* By a chance that grows with its size and is drawn from its path, so an edit moves few ends. */
static bool ends_pack(const snapshot *s, size_t index, int64_t aim) {
    const snapshot_entry *entry = &s->entries[index];
    int64_t draw = (int64_t)crc32(0, (const Bytef *)entry->path, (uInt)strlen(entry->path));
    return index + 1 == s->count || entry[1].size >= aim || draw % aim < entry->size + ENTRY_WEIGHT;
}

pack_list packs_of(const snapshot *s) {
    pack_list packs = {0};
    snapshot_pack open = {0};
    AUTO_DIGEST members = {0};
    int64_t aim = aimed_bytes(s);
    for (size_t i = 0; i < s->count; i++) {
        digest_add(&members, s->entries[i].digest.hex, sizeof(digest_text) - 1);
        open.count++;
        open.bytes += s->entries[i].size;
        if (!ends_pack(s, i, aim))
            continue;
        snprintf(open.name, sizeof open.name, "%s.pack", digest_finish(&members).hex);
        *ARRAY_ADD(packs.items, packs.count) = open;
        open = (snapshot_pack){.first = i + 1};
    }
    return packs;
}

void packs_free(pack_list *packs) {
    free(packs->items);
    *packs = (pack_list){0};
}

char *packs_path(const char *folder, const char *name) {
    AUTO_FREE char *home = store_home();
    return str_format("%s/code/%s%s%s", home, folder, *name ? "/" : "", name);
}

static bool read_from_trash(const char *name, int64_t offset, size_t count, buffer *out) {
    AUTO_FREE char *trash = packs_path("trash", "");
    AUTO_STRVEC bins = {0};
    file_list(trash, &bins, NULL);
    for (size_t i = 0; i < bins.count; i++) {
        AUTO_FREE char *path = str_format("%s/%s/%s", trash, bins.items[i], name);
        if (file_read_range(path, offset, count, out, NULL))
            return true;
    }
    return false;
}

/* The last look is for a file that was put back meanwhile. */
bool packs_read(const char *name, int64_t offset, size_t count, buffer *out, errinfo *err) {
    AUTO_FREE char *path = packs_path("stored", name);
    size_t start = out->length;
    if (file_read_range(path, offset, count, out, NULL))
        return true;
    buffer_truncate(out, start);
    if (read_from_trash(name, offset, count, out))
        return true;
    buffer_truncate(out, start);
    return file_read_range(path, offset, count, out, err);
}

bool packs_has(const char *name, int64_t bytes) {
    AUTO_FREE char *path = packs_path("stored", name);
    return file_size(path) == bytes;
}
