#include "remote/move/layout.h"

#include "base/str.h"
#include "base/units.h"
#include "checkpoint/copy.h"
#include "control/code.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/move/former.h"
#include "remote/move/offer.h"
#include "snapshot/manifest.h"

#include <string.h>
#include <unistd.h>

enum { SPARE_BYTES = 256 << 10 };

void layout_free(layout *l) {
    for (size_t i = 0; i < l->count; i++) {
        char *texts[] = {l->files[i].path, l->files[i].part, l->files[i].text, l->files[i].link};
        for (size_t k = 0; k < COUNT_OF(texts); k++)
            free(texts[k]);
    }
    free(l->files);
    catalog_free(&l->catalog);
}

static void set_path(laid_file *file, char *path) {
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *both = str_format("%s %s", file->sum.hex, path_name(path));
    free(file->path);
    free(file->part);
    file->path = path;
    file->part =
        str_format("%s/" PART_PREFIX "%.24s", folder, snapshot_digest_of(both, strlen(both)).hex);
}

static bool name_file(laid_file *file, const areas *here, const json_t *former, errinfo *err) {
    AUTO_FREE char *name = jsonx_dup_text(file->offered, "name");
    AUTO_FREE char *text = jsonx_dup_text(file->offered, "text");
    AUTO_FREE char *link = jsonx_dup_text(file->offered, "link");
    char *path = areas_path(here, name, &file->area, err);
    if (!path)
        return false;
    file->text = text ? areas_translate(here, former, text) : NULL;
    file->size = link   ? 0
                 : text ? (int64_t)strlen(file->text)
                        : jsonx_get_int(file->offered, "size").value;
    STR_COPY(file->sum.hex, jsonx_word(file->offered, "sha256"));
    if (text && file->sum.hex[0])
        file->sum = snapshot_digest_of(file->text, (size_t)file->size);
    set_path(file, path);
    if (!strchr(name, '/') || file->size < 0 || file->size > INT64_MAX >> 24)
        return error_fail(err, "the list of the run's files arrived damaged");
    return !link || (file->link = areas_path(here, link, NULL, err));
}

static bool name_entry(catalog *c, const areas *here, const json_t *offered, errinfo *err) {
    AUTO_FREE char *former_dir = jsonx_dup_text(offered, "dir");
    AUTO_FREE char *former_name = jsonx_dup_text(offered, "name");
    AUTO_FREE char *dir = areas_path(here, former_dir, NULL, err);
    AUTO_FREE char *name = dir ? areas_relative(here, former_name, err) : NULL;
    AUTO_JSON *event = json_deep_copy(offered);
    if (!name)
        return false;
    jsonx_set_text(event, "e", "checkpoint");
    jsonx_set_text(event, "dir", dir);
    jsonx_set_text(event, "name", name);
    bool has_vault = json_object_get(offered, "vault") &&
                     str_equal(jsonx_word(offered, "place"), catalog_place_name(PLACE_ORIGINAL));
    jsonx_set_text(event, "vault", has_vault ? here->folders[AREA_CHECKPOINTS] : NULL);
    catalog_apply(c, event);
    return true;
}

bool layout_name(layout *l, const areas *here, const json_t *offered, errinfo *err) {
    const json_t *files = json_object_get(offered, "files");
    const json_t *entries = json_object_get(offered, "entries");
    l->catalog.run_id = str_dup(here->id);
    for (size_t i = 0; i < json_array_size(files); i++) {
        laid_file *file = ARRAY_ADD(l->files, l->count);
        file->offered = json_array_get(files, i);
        if (!name_file(file, here, json_object_get(offered, "areas"), err))
            return false;
    }
    for (size_t i = 0; i < json_array_size(entries); i++)
        if (!name_entry(&l->catalog, here, json_array_get(entries, i), err))
            return false;
    catalog_sort(&l->catalog);
    return true;
}

static void add_to_set(json_t *set, const char *path) {
    AUTO_FREE char *real = path_place(path);
    json_object_set_new_nocheck(set, real, json_true());
}

static bool is_in_set(const json_t *set, const char *path) {
    AUTO_FREE char *real = path_place(path);
    return json_object_get(set, real) != NULL;
}

/* A folder that is a checkpoint must hold nothing but its own files. */
static void add_strays(layout *l) {
    AUTO_JSON *named = json_object();
    AUTO_STRVEC present = {0};
    for (size_t i = 0; i < l->count; i++)
        add_to_set(named, l->files[i].path);
    for (size_t i = 0; i < l->catalog.count; i++) {
        AUTO_FREE char *location = catalog_location(&l->catalog, &l->catalog.entries[i]);
        if (l->catalog.entries[i].kind != KIND_NONE)
            checkpoint_list_files(location, &present);
    }
    for (size_t i = 0; i < present.count; i++)
        if (!is_in_set(named, present.items[i]) &&
            !str_starts_with(path_name(present.items[i]), PART_PREFIX))
            *ARRAY_ADD(l->files, l->count) = (laid_file){.path = str_dup(present.items[i])};
}

static bool is_same(const laid_file *file) {
    AUTO_FREE char *target = file_read_link(file->path);
    AUTO_FREE char *leads_to = target ? path_canonical(file->path) : NULL;
    AUTO_FREE char *should = file->link ? path_canonical(file->link) : NULL;
    digest_text sum;
    if (!file->offered || file->link)
        return should && str_equal(leads_to, should);
    /* Before the run has stopped, the time stands in for the content. */
    struct stat info;
    return stat(file->path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size == file->size &&
           (file->sum.hex[0]
                ? checkpoint_hash(file->path, &sum, NULL) && str_equal(sum.hex, file->sum.hex)
                : info.st_mtime == jsonx_get_int(file->offered, "modified").value / 1000000000);
}

static bool is_kind(const laid_file *file, const char *kind) {
    return str_equal(file->offered ? jsonx_word(file->offered, "kind") : FILE_CHECKPOINT, kind);
}

static bool judge(laid_file *file, const arrival *a, const json_t *former, errinfo *err) {
    bool is_there = file_exists(file->path);
    if (is_there && is_same(file))
        file->fate = FATE_PRESENT;
    else if (!is_there || arrival_has_placed(a, file->path))
        file->fate = file->offered ? FATE_WANTED : FATE_STAYS;
    else if (is_in_set(former, file->path))
        file->fate = FATE_REPLACES;
    else
        file->fate = FATE_STAYS;
    if (file->fate != FATE_STAYS || arrival_has_placed(a, file->path) || is_kind(file, FILE_OTHER))
        return true;
    if (is_kind(file, FILE_CHECKPOINT)) {
        error_fail(err, "%s is in the way of the run's checkpoint, and is not the run's",
                   file->path);
        return error_hint(err,
                          "Move it away, or give the run another checkpoint.dir or remote.dir.");
    }
    if (file->area == AREA_CARRIED)
        return true;
    set_path(file, str_format("%s%s", a->areas.folders[AREA_CARRIED], file->path));
    file->area = AREA_CARRIED;
    return judge(file, a, former, err);
}

bool layout_judge(layout *l, const arrival *a, json_t *notes, errinfo *err) {
    AUTO_JSON *former = json_object();
    AUTO_STRVEC paths = {0};
    AUTO_STRVEC staying = {0};
    former_list_files(a, &paths);
    for (size_t i = 0; i < paths.count; i++)
        add_to_set(former, paths.items[i]);
    add_strays(l);
    for (laid_file *file = l->files; l->count && file < l->files + l->count; file++) {
        if (!judge(file, a, former, err))
            return false;
        if (file->offered && file->fate == FATE_STAYS)
            strvec_adopt(&staying, path_for_display(file->path));
    }
    AUTO_FREE char *names = code_name_files(&staying);
    if (staying.count && notes)
        notes_add(notes, "other files have these names here, so the run's stay behind: %s", names);
    return true;
}

static bool check_folder(const char *path, int64_t bytes, errinfo *err) {
    AUTO_FREE char *existing = str_dup(path);
    while (!file_exists(existing) && existing[1]) {
        AUTO_FREE char *inner = existing;
        existing = path_parent(inner);
    }
    if (access(existing, W_OK | X_OK) != 0)
        return error_system(err, "cannot write to %s", existing);
    int64_t room = disk_free_bytes(existing);
    return room < 0 || room >= bytes + SPARE_BYTES ||
           error_fail(err, "the disk is full: %s has %s free, and the run needs %s there", existing,
                      units_bytes(room).text, units_bytes(bytes + SPARE_BYTES).text);
}

bool layout_check_room(const layout *l, const arrival *a, errinfo *err) {
    int64_t needed[AREA_COUNT] = {0};
    for (const laid_file *file = l->files; l->count && file < l->files + l->count; file++)
        if (laid_file_comes(file))
            needed[file->area] +=
                file->size - (file_exists(file->part) ? file_size(file->part) : 0);
    for (area i = 0; i < AREA_COUNT; i++)
        if ((needed[i] || i == AREA_ATTEMPTS) && !check_folder(a->areas.folders[i], needed[i], err))
            return false;
    return true;
}

json_t *layout_shared(const layout *l, const arrival *a) {
    AUTO_JSON *found = json_object();
    json_t *stamps = json_array();
    for (size_t i = 0; i < l->count; i++)
        if (l->files[i].fate == FATE_PRESENT && !arrival_has_placed(a, l->files[i].path))
            add_to_set(found, l->files[i].path);
    for (size_t i = 0; i < l->catalog.count; i++) {
        AUTO_FREE char *location = catalog_location(&l->catalog, &l->catalog.entries[i]);
        AUTO_STRVEC members = {0};
        bool is_shared = false;
        checkpoint_list_files(location, &members);
        for (size_t k = 0; k < members.count; k++)
            is_shared |= is_in_set(found, members.items[k]);
        if (is_shared)
            json_array_append_new(stamps, json_integer(l->catalog.entries[i].shape.stamp));
    }
    return stamps;
}
