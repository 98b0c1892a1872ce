/* Which of a run's files travel: the latest save and the best, what points at them, its logs and
 * scores, and as much of the rest of what it wrote as is small. */
#include "remote/move/offer.h"

#include "base/str.h"
#include "catalog/scope.h"
#include "checkpoint/copy.h"
#include "checkpoint/pointer.h"
#include "control/code.h"
#include "history/score_file_test.h"
#include "os/file.h"
#include "os/path.h"

#include <fnmatch.h>
#include <glob.h>
#include <string.h>

enum { OTHER_FILE_BYTES = 64 << 20, OTHER_BYTES = 256 << 20, OTHER_FILES = 1000 };

typedef struct {
    offer *offer;
    json_t *decided; /* its keys are the paths that need no further look */
    int64_t other_bytes, other_files;
    strvec left;
} lister;

static void lister_free(lister *l) {
    json_decref(l->decided);
    strvec_free(&l->left);
}

void offer_free(offer *o) {
    areas_free(&o->areas);
    strvec_free(&o->paths);
    *o = (offer){0};
}

/* False if it had been decided on before. */
static bool decide(lister *l, const char *path) {
    AUTO_FREE char *real = path_place(path);
    return !json_object_get(l->decided, real) &&
           json_object_set_new_nocheck(l->decided, real, json_true()) == 0;
}

static json_t *add_file(offer *o, const char *path, const char *name, const char *kind) {
    AUTO_FREE char *real = path_place(path);
    const observed_file *seen = observe_find(o->seen, real);
    struct stat info = {0};
    stat(path, &info);
    json_t *file = json_pack("{so ss}", "name", jsonx_text(name), "kind", kind);
    jsonx_set_text(file, "path", path);
    jsonx_set_int(file, "size", info.st_size);
    jsonx_set_int(file, "modified", info.st_mtim.tv_sec * 1000000000 + info.st_mtim.tv_nsec);
    jsonx_set_int(file, "mode", info.st_mode & 0777);
    if (seen && observed_file_is_written(seen) && observed_file_stands(seen)) {
        jsonx_set_int(file, "attempt", seen->began.attempt);
        jsonx_set_real(file, "began", seen->began.time);
    }
    json_array_append_new(o->files, file);
    strvec_add(&o->paths, path);
    return file;
}

static bool has_room(lister *l, const char *path, int64_t bytes, int64_t files) {
    if (bytes > OTHER_FILE_BYTES || l->other_bytes + bytes > OTHER_BYTES ||
        l->other_files + files > OTHER_FILES) {
        strvec_adopt(&l->left, path_for_display(path));
        return false;
    }
    l->other_bytes += bytes;
    l->other_files += files;
    return true;
}

/* A trainer that is told where its checkpoint is can be given it anywhere. */
static char *name_folder(const offer *o, const catalog_entry *e) {
    AUTO_FREE char *real = path_canonical(e->dir);
    char *name = areas_name(&o->areas, real);
    bool is_told = e->kind != KIND_NONE && settings_is_given(o->resolved, "trainer.resumeArgs");
    return name || !is_told ? name : str_dup(area_name(AREA_CHECKPOINTS));
}

static void add_pointer(lister *l, const checkpoint_pointer *pointer, const catalog_entry *e,
                        const char *folder) {
    AUTO_FREE char *place = path_place(pointer->path);
    AUTO_FREE char *real = path_place(e->path);
    AUTO_FREE char *name = areas_name(&l->offer->areas, place);
    bool is_list = e->shape.members > 1 && !e->shape.is_folder && pointer->text &&
                   str_equal(path_name(place), "checkpoint");
    if (!name || !(is_list || checkpoint_pointer_names(pointer, real)) || !decide(l, place))
        return;
    json_t *file = add_file(l->offer, place, name, FILE_CHECKPOINT);
    const char *inside = pointer->target ? pointer->target + strlen(real) : NULL;
    AUTO_FREE char *link = inside ? str_format("%s/%s%s", folder, e->name, inside) : NULL;
    jsonx_set_text(file, link ? "link" : "text", link ? link : pointer->text);
}

static void add_pointers(lister *l, const catalog_entry *e, const char *folder) {
    AUTO_POINTERS pointers = {0};
    AUTO_FREE char *parent = path_parent(e->path);
    checkpoint_pointers_find(parent, true, &pointers);
    if (!str_equal(parent, e->dir))
        checkpoint_pointers_find(e->dir, true, &pointers);
    for (size_t i = 0; i < pointers.count; i++)
        add_pointer(l, &pointers.items[i], e, folder);
}

/* One of which only runner's copy is left arrives with that copy in its own folder. */
static char *location_below_dir(const catalog *c, catalog_entry e) {
    e.vault = NULL;
    return catalog_location(c, &e);
}

/* What has turned out to be no checkpoint keeps its entry, or it would be taken for one again. */
static bool add_entry(lister *l, const catalog_entry *e, bool wanted, errinfo *err) {
    offer *o = l->offer;
    AUTO_FREE char *location = catalog_location(o->catalog, e);
    AUTO_FREE char *root = location_below_dir(o->catalog, *e);
    AUTO_FREE char *folder = name_folder(o, e);
    AUTO_TREE tree = {0};
    if (wanted && !folder) {
        error_fail(err,
                   "%s saves outside its project and checkpoint.dir, in %s, so nothing tells "
                   "where its trainer would look on another host",
                   o->run->id, e->dir);
        return error_hint(err,
                          "Say how it is told: 'trainer.resumeArgs=--resume ${run.checkpoint}'");
    }
    /* A trainer that runs may have replaced it just now; see offer_hash. */
    if (!checkpoint_tree_read(location, &tree, NULL))
        return true;
    bool travels =
        wanted || (folder && e->kind == KIND_NONE && e->attempt > 0 && e->place == PLACE_ORIGINAL &&
                   has_room(l, location, tree.shape.size, tree.shape.members));
    json_t *members = json_array();
    for (size_t i = 0; i < tree.member_count; i++) {
        AUTO_FREE char *path = checkpoint_member_path(tree.form, location, tree.members[i].name);
        AUTO_FREE char *there = checkpoint_member_path(tree.form, root, tree.members[i].name);
        AUTO_FREE char *name = travels ? path_join(folder, path_below(there, e->dir)) : NULL;
        if (!decide(l, path) || !travels)
            continue;
        json_array_append_new(members, json_pack("[oI]", jsonx_text(tree.members[i].name),
                                                 (json_int_t)o->paths.count));
        add_file(o, path, name, wanted ? FILE_CHECKPOINT : FILE_OTHER);
    }
    AUTO_JSON *event = catalog_entry_event(e);
    jsonx_set_text(event, "dir", folder);
    jsonx_set(event, "files", members);
    if (travels)
        json_array_append(o->entries, event);
    if (wanted && e->place == PLACE_ORIGINAL)
        add_pointers(l, e, folder);
    return true;
}

static bool add_entries(lister *l, errinfo *err) {
    const catalog *c = l->offer->catalog;
    const catalog_entry *latest = catalog_latest(c), *best = catalog_best(c);
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *e = &c->entries[i - 1];
        bool wanted = e->kind != KIND_NONE && e->health == HEALTH_GOOD &&
                      (catalog_same_save(e, latest) || catalog_same_save(e, best));
        if (!add_entry(l, e, wanted, err))
            return false;
    }
    return true;
}

static void add_output(lister *l, const char *path, bool holds_scores) {
    struct stat info;
    if (lstat(path, &info) != 0 || !S_ISREG(info.st_mode) || strstr(path, "/__pycache__/") ||
        !decide(l, path))
        return;
    score_file_kind kind = score_file_test(path);
    AUTO_FREE char *name = areas_name(&l->offer->areas, path);
    if (holds_scores || kind == SCORE_FILE_TABLE || kind == SCORE_FILE_EVENTS) {
        name = name ? name : str_format("%s%s", area_name(AREA_CARRIED), path);
        add_file(l->offer, path, name, FILE_SCORES);
    } else if (name && !str_starts_with(name, area_name(AREA_ATTEMPTS)) &&
               has_room(l, path, info.st_size, 1)) {
        add_file(l->offer, path, name, FILE_OTHER);
    }
}

static void add_named_scores(lister *l) {
    AUTO_FREE char *pattern = settings_path(l->offer->resolved, "score.file");
    glob_t found = {0};
    if (pattern)
        glob(pattern, GLOB_BRACE | GLOB_NOCHECK, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *path = path_canonical(found.gl_pathv[i]);
        struct stat info;
        if (stat(path, &info) == 0 &&
            file_modified(&info) > l->offer->run->state.attempts[0].started - 1)
            add_output(l, path, true);
    }
    globfree(&found);
}

/* Appends the paths of the files below a folder, except what runner has put away there. */
static void list_below(const char *folder, int depth, strvec *paths) {
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = 0; i < names.count && paths->count < SCAN_MAX_ENTRIES; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        struct stat info;
        if (lstat(path, &info) != 0 || str_starts_with(names.items[i], ".runner"))
            continue;
        if (S_ISREG(info.st_mode))
            strvec_adopt(paths, TAKE(path));
        else if (S_ISDIR(info.st_mode) && depth < SCAN_MAX_DEPTH)
            list_below(path, depth + 1, paths);
    }
}

static void add_outputs(lister *l) {
    const offer *o = l->offer;
    AUTO_SCOPE scope = scope_of(o->resolved, o->run->id);
    AUTO_STRVEC paths = {0};
    add_named_scores(l);
    for (size_t i = 0; i < o->seen->file_count; i++)
        if (observed_file_is_written(&o->seen->files[i]) &&
            observed_file_stands(&o->seen->files[i]))
            strvec_add(&paths, o->seen->files[i].path);
    if (scope.is_own)
        list_below(scope.real_dir, 0, &paths);
    for (size_t i = 0; i < paths.count; i++)
        add_output(l, paths.items[i], false);
}

/* The observer's records name this host's files, and the rest serves a trainer that runs. */
static bool is_history(const char *name) {
    static const char *const patterns[] = {"*/*/spec.json",       "*/*/config.properties",
                                           "*/*/packages*",       "*/*/node-*/rank-*.log",
                                           "*/*/node-*/keeper.*", "*/*/node-*/samples.*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static void add_attempts(offer *o) {
    AUTO_STRVEC paths = {0};
    list_below(o->areas.real[AREA_ATTEMPTS], 0, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *name = areas_name(&o->areas, paths.items[i]);
        if (is_history(name))
            add_file(o, paths.items[i], name, FILE_OTHER);
    }
}

static void add_evidence(const offer *o, json_t *fields) {
    AUTO_STRVEC inputs = {0};
    json_t *stamps = json_array();
    offer_list_inputs(o, &inputs);
    for (size_t i = 0; i < o->catalog->count; i++)
        json_array_append_new(stamps, json_integer(o->catalog->entries[i].shape.stamp));
    jsonx_set(fields, "stamps", stamps);
    jsonx_set(fields, "inputs", jsonx_texts(&inputs));
    jsonx_set(fields, "observed", json_boolean(observe_is_complete(o->seen)));
}

bool offer_list(offer *o, json_t *fields, errinfo *err) {
    AUTO(lister_free) lister l = {o, .decided = json_object()};
    o->areas = areas_of(o->resolved, o->run->id, NULL);
    jsonx_set(fields, "areas", areas_to_json(&o->areas));
    jsonx_set(fields, "files", o->files = json_array());
    jsonx_set(fields, "entries", o->entries = json_array());
    if (!o->run->state.attempt_count)
        return true;
    if (!add_entries(&l, err))
        return false;
    add_outputs(&l);
    add_attempts(o);
    add_evidence(o, fields);
    AUTO_FREE char *left = code_name_files(&l.left);
    if (l.left.count)
        notes_add(fields, "of what %s wrote beside its checkpoints, this is too much to carry: %s",
                  o->run->id, left);
    return true;
}

static bool check_entry(const offer *o, const json_t *event, errinfo *err) {
    const catalog_entry *e = catalog_find(o->catalog, jsonx_get_int(event, "serial").value);
    const json_t *members = json_object_get(event, "files");
    AUTO_DIGEST whole = {0};
    digest_text sum = {0};
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        AUTO_FREE char *name = jsonx_dup(json_array_get(member, 0));
        size_t index = (size_t)json_integer_value(json_array_get(member, 1));
        STR_COPY(sum.hex, jsonx_word(json_array_get(o->files, index), "sha256"));
        digest_add_member(&whole, name, &sum);
    }
    if (e->shape.is_folder || e->shape.members > 1)
        sum = digest_finish(&whole);
    return !e->sha256.hex[0] || e->kind == KIND_NONE || e->place == PLACE_PACKED ||
           str_equal(sum.hex, e->sha256.hex) ||
           error_fail(err, "%s has changed since it was written", e->path);
}

static bool has_entry(const offer *o, const catalog_entry *e) {
    for (size_t i = 0; i < json_array_size(o->entries); i++)
        if (jsonx_get_int(json_array_get(o->entries, i), "serial").value == e->serial)
            return true;
    return false;
}

bool offer_hash(offer *o, errinfo *err) {
    const catalog_entry *latest = catalog_latest(o->catalog);
    for (const catalog_entry *e = NULL; latest && (e = catalog_next_part(o->catalog, latest, e));)
        if (e->health == HEALTH_GOOD && !has_entry(o, e))
            return error_fail(err, "cannot read %s", e->path);
    for (size_t i = 0; i < o->paths.count; i++) {
        json_t *file = json_array_get(o->files, i);
        digest_text sum = {0};
        if (!json_object_get(file, "link") && !checkpoint_hash(o->paths.items[i], &sum, err))
            return false;
        jsonx_set_text(file, "sha256", sum.hex);
    }
    for (size_t i = 0; i < json_array_size(o->entries); i++)
        if (!check_entry(o, json_array_get(o->entries, i), err))
            return false;
    return true;
}
