#include "remote/build.h"

#include "base/str.h"
#include "control/create.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/random.h"
#include "snapshot/hashes.h"
#include "snapshot/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static bool write_entry(const snapshot_reader *reader, const snapshot_entry *entry,
                        const char *root, bool compiled, errinfo *err) {
    AUTO_FREE char *path = path_join(root, entry->path);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_BUFFER content = {0};
    if (file_exists(path))
        return true;
    if (!snapshot_read(reader, entry, &content, err))
        return false;
    if (!compiled && str_starts_with(buffer_text(&content), "\177ELF"))
        return true;
    if (!disk_make_dirs(parent, DISK_PRIVATE_DIR, err))
        return false;
    return entry->mode == SNAPSHOT_LINK
               ? disk_symlink(buffer_text(&content), path, err)
               : disk_write_file(path, content.data, content.length,
                                 entry->mode == SNAPSHOT_PROGRAM ? DISK_PRIVATE_DIR : DISK_PRIVATE,
                                 DISK_CACHED, err);
}

/* Writes the files that are not there. */
static bool fill(const snapshot *code, const char *root, bool compiled, errinfo *err) {
    AUTO_SNAPSHOT_READER *reader = snapshot_reader_new(code);
    for (size_t i = 0; i < code->count; i++)
        if (!write_entry(reader, &code->entries[i], root, compiled, err))
            return false;
    return true;
}

static bool add_tree(hash_cache *hashes, const char *root, const char *below, snapshot *code,
                     errinfo *err) {
    AUTO_FREE char *folder = path_join(root, below);
    AUTO_STRVEC names = {0};
    bool ok = file_list(folder, &names, err);
    for (size_t i = 0; ok && i < names.count; i++) {
        AUTO_FREE char *name = str_format("%s%s%s", below, *below ? "/" : "", names.items[i]);
        AUTO_FREE char *path = path_join(root, name);
        snapshot_entry entry = {.path = name};
        struct stat info;
        if (lstat(path, &info) != 0)
            return error_system(err, "cannot read %s", path);
        if (code->count == SNAPSHOT_MAX_FILES || info.st_size > SNAPSHOT_MAX_FILE_BYTES)
            return error_fail(err,
                              "trainer.build made over %d files or one of over %d MiB, at %s; "
                              "make data in trainer.setup",
                              SNAPSHOT_MAX_FILES, SNAPSHOT_MAX_FILE_BYTES >> 20, name);
        if (S_ISDIR(info.st_mode)) {
            ok = add_tree(hashes, root, name, code, err);
        } else if (hash_cache_describe(hashes, &info, &entry)) {
            entry.path = TAKE(name);
            *ARRAY_ADD(code->entries, code->count) = entry;
        }
    }
    return ok;
}

static bool read_built(void *root, const snapshot_entry *entry, buffer *content, errinfo *err) {
    return hashes_read_entry(root, entry, content, err);
}

static bool keep(char *root, digest_text *sum, errinfo *err) {
    AUTO_HASH_CACHE *hashes = hash_cache_open(root);
    AUTO_CODE_SNAPSHOT built = {0};
    if (!add_tree(hashes, root, "", &built, err))
        return false;
    snapshot_sort(&built);
    return snapshot_store(&built, NULL, read_built, root, sum, err);
}

static bool build_in(const settings *s, const char *root, const char *folder, errinfo *err) {
    AUTO_FREE char *dir = path_join(root, folder);
    AUTO_CLOSE int before = open(".", O_PATH | O_CLOEXEC);
    if (!disk_make_dirs(dir, DISK_PRIVATE_DIR, err))
        return false;
    bool ok = chdir(dir) == 0 ? run_build(s, err) : error_system(err, "cannot enter %s", dir);
    return fchdir(before) == 0 ? ok : error_system(err, "cannot go back to remote.dir");
}

bool build_snapshot(const settings *s, const char *folder, char **setting, errinfo *err) {
    if (str_is_empty(settings_text(s, "trainer.build")))
        return true;
    const char *levels = strchrnul(*setting, ':');
    AUTO_FREE char *sent = str_ndup(*setting, (size_t)(levels - *setting));
    AUTO_FREE char *cache = path_xdg("XDG_CACHE_HOME", ".cache");
    AUTO_FREE char *root = str_format("%s/runner/build-%016" PRIx64, cache, random_bits());
    AUTO_CODE_SNAPSHOT code = {0};
    digest_text sum;
    bool ok = snapshot_load(sent, &code, err) && fill(&code, root, false, err) &&
              build_in(s, root, folder, err) && fill(&code, root, true, err) &&
              keep(root, &sum, err);
    disk_remove_tree(root, NULL);
    AUTO_FREE char *built = ok ? str_format("%s%s", sum.hex, levels) : NULL;
    if (ok)
        str_replace(setting, built);
    return ok;
}
