#include "snapshot/hashes.h"

#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/packs.h"

#include <string.h>
#include <zlib.h>

/* The file is these, in the order of their stamps, and then its CRC-32. */
typedef struct {
    struct {
        uint64_t inode, size, modified, changed;
    } stamp;
    char digest[sizeof(digest_text) - 1];
} record;

struct hash_cache {
    char *root, *path;
    buffer stored;
    size_t stored_count;
    const record **used; /* by index in `stored`; NULL for those not asked for */
    record *added;
    size_t added_count;
};

static uint32_t checksum(const void *bytes, size_t count) {
    return (uint32_t)crc32(0, bytes, (uInt)count);
}

hash_cache *hash_cache_open(const char *root) {
    hash_cache *cache = mem_alloc(1, sizeof *cache);
    cache->root = str_dup(root);
    cache->path = packs_path("hashes", snapshot_digest_of(root, strlen(root)).hex);
    buffer *stored = &cache->stored;
    int64_t size = file_size(cache->path);
    uint32_t sum = 0;
    if (size > 0 && (size_t)size <= SNAPSHOT_MAX_FILES * sizeof(record) + sizeof sum &&
        file_read_range(cache->path, 0, (size_t)size, stored, NULL) &&
        stored->length % sizeof(record) == sizeof sum) {
        memcpy(&sum, stored->data + stored->length - sizeof sum, sizeof sum);
        if (sum == checksum(stored->data, stored->length - sizeof sum))
            cache->stored_count = stored->length / sizeof(record);
    }
    cache->used = mem_alloc(cache->stored_count, sizeof(record *));
    return cache;
}

void hash_cache_free(hash_cache **cache) {
    if (!*cache)
        return;
    free((*cache)->root);
    free((*cache)->path);
    buffer_free(&(*cache)->stored);
    free((*cache)->used);
    free((*cache)->added);
    mem_release(cache);
}

static int by_stamp(const void *left, const void *right) {
    const record *a = left;
    const record *b = right;
    if (a->stamp.inode != b->stamp.inode)
        return a->stamp.inode < b->stamp.inode ? -1 : 1;
    return memcmp(&a->stamp, &b->stamp, sizeof a->stamp);
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A file can change again within one tick of its file system's clock, and keep its stamp. */
static bool has_settled(const struct stat *info) {
    double tick = info->st_ctim.tv_nsec ? 0.05 : 2;
    return clock_now() - (double)nanoseconds(info->st_ctim) / 1e9 > tick;
}

bool hashes_read_entry(const char *root, const snapshot_entry *entry, buffer *content,
                       errinfo *err) {
    AUTO_FREE char *path = path_join(root, entry->path);
    if (entry->mode != SNAPSHOT_LINK)
        return file_read_range(path, 0, (size_t)entry->size, content, err);
    AUTO_FREE char *target = file_read_link(path);
    buffer_add_text(content, target ? target : "");
    return target || error_system(err, "cannot read the link %s", path);
}

bool hash_cache_describe(hash_cache *cache, const struct stat *info, snapshot_entry *entry) {
    if ((!S_ISREG(info->st_mode) && !S_ISLNK(info->st_mode)) ||
        info->st_size > SNAPSHOT_MAX_FILE_BYTES)
        return false;
    entry->mode = S_ISLNK(info->st_mode)    ? SNAPSHOT_LINK
                  : info->st_mode & S_IXUSR ? SNAPSHOT_PROGRAM
                                            : SNAPSHOT_FILE;
    entry->size = info->st_size;
    record wanted = {.stamp = {info->st_ino, (uint64_t)info->st_size, nanoseconds(info->st_mtim),
                               nanoseconds(info->st_ctim)}};
    const record *all = (const void *)cache->stored.data;
    const record *known =
        all ? bsearch(&wanted, all, cache->stored_count, sizeof wanted, by_stamp) : NULL;
    if (known) {
        cache->used[known - all] = known;
        entry->digest = (digest_text){0};
        memcpy(entry->digest.hex, known->digest, sizeof known->digest);
        return true;
    }
    AUTO_BUFFER content = {0};
    bool settled = has_settled(info);
    if (!hashes_read_entry(cache->root, entry, &content, NULL))
        return false;
    entry->size = (int64_t)content.length;
    entry->digest = snapshot_digest_of(content.data, content.length);
    memcpy(wanted.digest, entry->digest.hex, sizeof wanted.digest);
    if (settled && entry->size == info->st_size)
        *ARRAY_ADD(cache->added, cache->added_count) = wanted;
    return true;
}

void hash_cache_save(hash_cache *cache) {
    if (!cache->added_count)
        return;
    AUTO_BUFFER out = {0};
    buffer_add(&out, cache->added, cache->added_count * sizeof(record));
    for (size_t i = 0; i < cache->stored_count; i++)
        if (cache->used[i])
            buffer_add(&out, cache->used[i], sizeof(record));
    qsort(out.data, out.length / sizeof(record), sizeof(record), by_stamp);
    uint32_t sum = checksum(out.data, out.length);
    buffer_add(&out, &sum, sizeof sum);
    AUTO_FREE char *folder = path_parent(cache->path);
    if (disk_make_dirs(folder, DISK_PRIVATE_DIR, NULL))
        disk_write_file(cache->path, out.data, out.length, DISK_PRIVATE, DISK_CACHED, NULL);
}
