/* Fills a mirror: first the snapshot's copies, then links to all else. */
#include "base/str.h"
#include "base/workspace.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "snapshot/kinds.h"
#include "snapshot/mirror_parts.h"
#include "snapshot/store.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* The root's parent gets its links however many they are; the folders above it only if few. */
enum { LEVELS_ABOVE = 3, MOST_LINKS_ABOVE = 1000 };
/* With `own`, loose files are copied, since a trainer would write through a link. */
enum { LARGEST_LOOSE_COPY = 16 << 20, MOST_LOOSE_COPIES = 2000 };
enum { SMALL_FOLDER_NAMES = 200, SMALL_FOLDER_BYTES = 128 << 20 };
static const int64_t MOST_WEIGHTS_COPIED = 2LL << 30;

typedef struct {
    const mirror *m;
    const mirror_plan *plan;
    strvec *warnings;
    json_t *changed;  /* the changed files, and each folder above one */
    json_t *datasets; /* what is_dataset has found */
    int64_t weights_copied;
    size_t loose_copies;
} layout;

static void note_changed(layout *l) {
    for (size_t i = 0; i < l->plan->changed->count; i++) {
        AUTO_FREE char *path = str_dup(l->plan->changed->items[i]);
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            json_object_set_new_nocheck(l->changed, path, json_true());
        }
    }
}

static bool is_named(const layout *l, const char *path, bool or_above_one) {
    for (size_t i = 0; i < l->plan->named->count; i++) {
        const char *below = path_below(l->plan->named->items[i], path);
        if (below && (or_above_one || !*below))
            return true;
    }
    return false;
}

static bool was_written_by_a_run(const layout *l, const char *path) {
    return l->plan->is_output && l->plan->is_output(l->plan->context, path);
}

/* Whether it has a package in it, or a script that the command names. */
static bool holds_program(const layout *l, const char *folder) {
    for (size_t i = 0; i < l->m->code.count; i++) {
        const char *path = l->m->code.entries[i].path;
        if (!path_below(path, folder) || kind_of_file(path) != KIND_SOURCE)
            continue;
        AUTO_FREE char *absolute = path_join(l->m->root, path);
        if (str_equal(path_name(path), "__init__.py") || is_named(l, absolute, false))
            return true;
    }
    return false;
}

static bool has_data_folder(const layout *l, const char *dir) {
    AUTO_STRVEC names = {0};
    file_list(dir, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(dir, names.items[i]);
        folder_kind kind = kind_of_folder(path);
        if ((kind == FOLDER_CODE || kind == FOLDER_DATA) && *names.items[i] != '.' &&
            !mirror_has_folder(l->m, path) && file_is_dir(path) && !was_written_by_a_run(l, path))
            return true;
    }
    return false;
}

/* As corpus/, with prepare.py beside train/. A walk from corpus/ would not follow a link there. */
static bool is_dataset(const layout *l, const char *folder) {
    if (!json_object_get(l->datasets, folder)) {
        AUTO_FREE char *absolute = path_join(l->m->root, folder);
        bool found = has_data_folder(l, absolute) && !holds_program(l, folder);
        json_object_set_new_nocheck(l->datasets, folder, json_boolean(found));
    }
    return json_is_true(json_object_get(l->datasets, folder));
}

/* A data folder with an unchanged script in it may hold a million files, so it is linked whole. */
static bool is_in_linked_folder(const layout *l, const char *path) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = str_ndup(path, (size_t)(slash - path));
        folder_kind kind = kind_of_folder(folder);
        if (kind == FOLDER_CONFIGS)
            return false;
        if (kind == FOLDER_CODE ? !is_dataset(l, folder)
                                : kind != FOLDER_DATA && (l->m->own || (kind != FOLDER_MODELS &&
                                                                        kind != FOLDER_OUTPUT)))
            continue;
        AUTO_FREE char *package = path_join(folder, "__init__.py");
        AUTO_FREE char *absolute = path_join(l->m->root, folder);
        if (!json_object_get(l->changed, folder) && !snapshot_find(&l->m->code, package) &&
            !path_below(l->m->work, absolute))
            return true;
    }
    return false;
}

/* A file that is not plainly code may be one that the trainer writes to. Python follows a link to
 * find its script's folder, so source is always copied. */
static bool is_copied(const layout *l, const snapshot_entry *entry) {
    file_kind kind = kind_of_file(entry->path);
    if (is_in_linked_folder(l, entry->path) || strvec_contains(&l->m->outputs, entry->path))
        return false;
    return l->m->own || kind == KIND_SOURCE || kind == KIND_CONFIG ||
           entry->mode != SNAPSHOT_FILE || json_object_get(l->changed, entry->path);
}

/* Half the cost of a draft. Without `own`, a mirror that was not finished is removed whole. */
static bool write_in_place(const mirror *m, const char *place, mode_t mode, const buffer *content,
                           errinfo *err) {
    int fd = disk_open(place, O_WRONLY | O_CREAT | O_EXCL, mode, err);
    if (fd < 0)
        return file_exists(place);
    bool written = disk_write(fd, place, content->data, content->length, err);
    futimens(fd, (struct timespec[]){mirror_copy_time(m), mirror_copy_time(m)});
    bool closed = close(fd) == 0;
    return written && (closed || error_system(err, "cannot write %s", place));
}

static bool write_copy(const mirror *m, const snapshot_entry *entry, const char *place,
                       const buffer *content, errinfo *err) {
    mode_t mode = entry->mode == SNAPSHOT_PROGRAM ? 0777 : DISK_SHARED;
    if (entry->mode == SNAPSHOT_LINK)
        return disk_symlink(buffer_text(content), place, err);
    if (!m->own)
        return write_in_place(m, place, mode, content, err);
    AUTO_DRAFT draft = {0};
    if (!disk_draft_open(&draft, place, mode, err) ||
        !disk_draft_write(&draft, content->data, content->length, err))
        return false;
    futimens(draft.fd, (struct timespec[]){mirror_copy_time(m), mirror_copy_time(m)});
    return disk_draft_commit(&draft, DISK_CACHED, err);
}

/* Links come last, so that nothing is written through one. */
static bool copy_snapshot(const layout *l, bool links, errinfo *err) {
    const mirror *m = l->m;
    AUTO_SNAPSHOT_READER *reader = snapshot_reader_new(&m->code);
    AUTO_FREE char *top = mirror_place(m, m->root);
    AUTO_FREE char *made = NULL;
    for (size_t i = 0; i < m->code.count; i++) {
        const snapshot_entry *entry = &m->code.entries[i];
        if ((entry->mode == SNAPSHOT_LINK) != links || !is_copied(l, entry))
            continue;
        AUTO_FREE char *place = path_join(top, entry->path);
        AUTO_FREE char *folder = path_parent(place);
        AUTO_BUFFER content = {0};
        if ((m->own || links) && file_exists(place))
            continue;
        if ((!str_equal(folder, made) && !disk_make_dirs(folder, DISK_SHARED_DIR, err)) ||
            !snapshot_read(reader, entry, &content, err) ||
            !write_copy(m, entry, place, &content, err))
            return false;
        str_replace(&made, folder);
    }
    return true;
}

static bool bring_loose_file(layout *l, const char *path, const struct stat *info, errinfo *err) {
    bool is_weights = kind_of_file(path) == KIND_WEIGHTS;
    AUTO_FREE char *folder = path_parent(path);
    if (is_weights && !is_named(l, path, false) &&
        (was_written_by_a_run(l, path) || was_written_by_a_run(l, folder)))
        return true;
    bool fits = is_weights
                    ? l->weights_copied + info->st_size <= MOST_WEIGHTS_COPIED
                    : info->st_size <= LARGEST_LOOSE_COPY && l->loose_copies < MOST_LOOSE_COPIES &&
                          kind_of_file(path) != KIND_SECRET;
    if (!fits && is_weights && !is_named(l, path, false)) {
        strvec_addf(l->warnings,
                    "%s is too large to copy into the run's own folder, and is not linked in case "
                    "the trainer saves over it; if it is an input, name it in the command",
                    path);
        return true;
    }
    AUTO_FREE char *place = mirror_place(l->m, path);
    struct timespec time = mirror_copy_time(l->m);
    errinfo trouble;
    l->weights_copied += fits && is_weights ? info->st_size : 0;
    l->loose_copies += fits;
    if (fits && mirror_copy_file(path, place, &time, &trouble))
        return true;
    return !fits || trouble.system == EACCES || trouble.system == ENOENT
               ? mirror_link_back(l->m, path, err)
               : error_fail(err, "%s", trouble.text);
}

static bool link_rest(layout *l, const char *dir, bool only_named, errinfo *err);

static bool holds_outputs(const layout *l, const char *path) {
    folder_kind kind = kind_of_folder(path);
    return kind == FOLDER_OUTPUT || kind == FOLDER_RECORDS ||
           ((kind == FOLDER_CODE || kind == FOLDER_CONFIGS) && !mirror_has_folder(l->m, path) &&
            was_written_by_a_run(l, path));
}

typedef struct {
    size_t names;
    int64_t bytes;
} extent;

/* All of it or none is unfolded, since os.walk would not follow a link to a folder inside. */
static bool is_small(const char *path, extent *seen) {
    struct stat info;
    AUTO_STRVEC names = {0};
    if (stat(path, &info) != 0)
        return true;
    seen->bytes += info.st_size;
    if (++seen->names > SMALL_FOLDER_NAMES || seen->bytes > SMALL_FOLDER_BYTES)
        return false;
    bool fits = !S_ISDIR(info.st_mode) ||
                (info.st_size <= SMALL_FOLDER_NAMES * NAME_MAX && file_list(path, &names, NULL) &&
                 kind_of_folder(path) != FOLDER_DATA && !strvec_contains(&names, "pyvenv.cfg"));
    for (size_t i = 0; fits && i < names.count; i++) {
        AUTO_FREE char *inner = path_join(path, names.items[i]);
        fits = is_small(inner, seen);
    }
    return fits;
}

/* A link is how a user says that a folder is shared. */
static bool may_be_written_into(const char *path) {
    AUTO_FREE char *target = file_read_link(path);
    return !target && kind_of_folder(path) == FOLDER_CODE && *path_name(path) != '.' &&
           is_small(path, &(extent){0});
}

/* With `own`, a folder that trainers write into is made afresh. */
static bool bring_own(layout *l, const char *path, errinfo *err) {
    struct stat info;
    if (stat(path, &info) != 0 || (!S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode)))
        return mirror_link_back(l->m, path, err);
    if (S_ISREG(info.st_mode))
        return bring_loose_file(l, path, &info, err);
    bool is_output = holds_outputs(l, path);
    if (!is_output && kind_of_folder(path) != FOLDER_MODELS && !may_be_written_into(path))
        return mirror_link_back(l->m, path, err);
    AUTO_FREE char *place = mirror_place(l->m, path);
    return disk_make_dirs(place, DISK_SHARED_DIR, err) &&
           link_rest(l, path, is_output && !is_named(l, path, false), err);
}

static bool link_one(layout *l, const char *path, bool only_named, errinfo *err) {
    AUTO_FREE char *place = mirror_place(l->m, path);
    bool is_own = l->m->own && path_below(path, l->m->root);
    struct stat info;
    if (lstat(place, &info) == 0)
        return !S_ISDIR(info.st_mode) || path_below(l->m->root, path) ||
               link_rest(l, path, is_own && !path_below(l->m->work, path) && holds_outputs(l, path),
                         err);
    const char *below = path_below(path, l->m->root);
    bool intrudes = below && json_object_get(l->changed, below) && !mirror_entry(l->m, path);
    /* A link to the folder that holds the mirror would send a search round in circles. */
    bool loops = path_below(l->m->prefix, path) && str_equal(path_name(path), WORKSPACE_OWN);
    if ((only_named || intrudes || loops) && !is_named(l, path, true))
        return true;
    return is_own ? bring_own(l, path, err) : mirror_link_back(l->m, path, err);
}

static bool link_names(layout *l, const char *dir, const strvec *names, bool only_named,
                       errinfo *err) {
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *path = path_join(dir, names->items[i]);
        if (!mirror_skips(names->items[i]) && !link_one(l, path, only_named, err))
            return false;
    }
    return true;
}

/* A folder that cannot be listed may only be gone from the project. */
static bool link_rest(layout *l, const char *dir, bool only_named, errinfo *err) {
    AUTO_STRVEC names = {0};
    errinfo trouble;
    if (!file_list(dir, &names, &trouble) && trouble.system != ENOENT &&
        trouble.system != ENOTDIR && trouble.system != EACCES)
        return error_fail(err, "%s", trouble.text);
    return link_names(l, dir, &names, only_named, err);
}

static bool link_above(layout *l, errinfo *err) {
    AUTO_FREE char *dir = str_dup(l->m->root);
    for (int level = 1; level <= LEVELS_ABOVE && !str_equal(dir, "/"); level++) {
        AUTO_FREE char *parent = path_parent(dir);
        AUTO_STRVEC names = {0};
        str_replace(&dir, parent);
        file_list(dir, &names, NULL);
        if ((level == 1 || names.count <= MOST_LINKS_ABOVE) &&
            !link_names(l, dir, &names, false, err))
            return false;
    }
    return true;
}

bool mirror_lay_out(const mirror *m, const mirror_plan *plan, strvec *warnings, errinfo *err) {
    AUTO_JSON *changed = json_object();
    AUTO_JSON *datasets = json_object();
    AUTO_FREE char *work = mirror_place(m, m->work);
    layout l = {
        .m = m, .plan = plan, .warnings = warnings, .changed = changed, .datasets = datasets};
    note_changed(&l);
    return disk_make_dirs(work, DISK_SHARED_DIR, err) && copy_snapshot(&l, false, err) &&
           copy_snapshot(&l, true, err) && link_rest(&l, m->root, false, err) &&
           link_above(&l, err);
}
