#include "snapshot/receive.h"

#include "base/json.h"
#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/packs.h"
#include "snapshot/store.h"

#include <string.h>

enum { SNAPSHOTS_SEARCHED = 16 };

/* The objects that this host has, for the packs that it lacks. */
typedef struct {
    json_t *places; /* by digest: null while it is not found, else [pack, offset] */
    size_t unfound;
} supply;

static void supply_free(supply *from) {
    json_decref(from->places);
}

void snapshot_list_recent(strvec *digests) {
    AUTO_STRVEC dated = {0};
    AUTO_FREE char *folder = packs_path("stored", "");
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        struct stat info;
        if (str_ends_with(path, ".manifest") && stat(path, &info) == 0)
            strvec_addf(&dated, "%.0f %.64s", file_modified(&info) * 1e3, names.items[i]);
    }
    strvec_sort_natural(&dated);
    for (size_t i = 1; i <= dated.count && i <= SNAPSHOTS_SEARCHED; i++)
        strvec_add(digests, strchr(dated.items[dated.count - i], ' ') + 1);
}

static void search(supply *from, const char *sum) {
    AUTO_CODE_SNAPSHOT other = {0};
    if (!snapshot_load(sum, &other, NULL))
        return;
    AUTO_PACKS packs = packs_of(&other);
    for (const snapshot_pack *pack = packs.items; pack && pack < packs.items + packs.count;
         pack++) {
        json_int_t offset = 0;
        for (size_t i = pack->first; i < pack->first + pack->count; i++) {
            const char *object = other.entries[i].digest.hex;
            if (json_is_null(json_object_get(from->places, object)) &&
                packs_has(pack->name, pack->bytes)) {
                jsonx_set(from->places, object, json_pack("[sI]", pack->name, offset));
                from->unfound--;
            }
            offset += other.entries[i].size;
        }
    }
}

static supply find_supply(const snapshot *s) {
    supply from = {json_object(), 0};
    AUTO_PACKS packs = packs_of(s);
    for (const snapshot_pack *pack = packs.items; pack && pack < packs.items + packs.count;
         pack++) {
        if (packs_has(pack->name, pack->bytes))
            continue;
        for (size_t i = pack->first; i < pack->first + pack->count; i++) {
            AUTO_FREE char *arrived = packs_path("incoming", s->entries[i].digest.hex);
            if (file_size(arrived) != s->entries[i].size)
                jsonx_set(from.places, s->entries[i].digest.hex, json_null());
        }
    }
    from.unfound = json_object_size(from.places);
    AUTO_STRVEC stored = {0};
    if (from.unfound)
        snapshot_list_recent(&stored);
    for (size_t i = 0; from.unfound && i < stored.count; i++)
        search(&from, stored.items[i]);
    return from;
}

void snapshot_list_lacking(const snapshot *s, strvec *digests) {
    AUTO(supply_free) supply from = find_supply(s);
    const char *sum = NULL;
    json_t *place = NULL;
    json_object_foreach(from.places, sum, place) {
        if (json_is_null(place))
            strvec_add(digests, sum);
    }
}

bool snapshot_accept_object(const char *sum, const void *bytes, size_t count, errinfo *err) {
    if (!str_equal(snapshot_digest_of(bytes, count).hex, sum))
        return error_fail(err, "a file of the code arrived damaged");
    AUTO_FREE char *folder = packs_path("incoming", "");
    AUTO_FREE char *path = path_join(folder, sum);
    return disk_make_dirs(folder, DISK_PRIVATE_DIR, err) &&
           disk_write_file(path, bytes, count, DISK_PRIVATE, DISK_CACHED, err);
}

static bool read_supplied(void *context, const snapshot_entry *entry, buffer *content,
                          errinfo *err) {
    const json_t *place = json_object_get(((supply *)context)->places, entry->digest.hex);
    AUTO_FREE char *arrived = packs_path("incoming", entry->digest.hex);
    if (!json_is_array(place))
        return file_read(arrived, SNAPSHOT_MAX_FILE_BYTES, content, err) ||
               error_wrap(err, "%s has not arrived", entry->path);
    return packs_read(json_string_value(json_array_get(place, 0)),
                      json_integer_value(json_array_get(place, 1)), (size_t)entry->size, content,
                      err);
}

bool snapshot_assemble(const snapshot *s, digest_text *sum, errinfo *err) {
    AUTO(supply_free) supply from = find_supply(s);
    errinfo trouble;
    bool stored = snapshot_store(s, NULL, read_supplied, &from, sum, &trouble);
    /* Arrivals are not synced, so after a power cut they may be wrong and must come again. */
    for (size_t i = 0; (stored || trouble.system == EAGAIN) && i < s->count; i++) {
        AUTO_FREE char *arrived = packs_path("incoming", s->entries[i].digest.hex);
        if (file_exists(arrived))
            disk_remove(arrived, NULL);
    }
    return stored || error_fail(err, "%s", trouble.text);
}
