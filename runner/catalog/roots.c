/* From the files that the trainer touched to the files, folders and sets that may be checkpoints.
 */
#include "base/str.h"
#include "catalog/surveyor.h"
#include "checkpoint/move.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"

/* How far below its checkpoint's folder a file may lie. */
enum { DEEPEST_MEMBER = 8 };
/* How many files that have yet to show are looked for again, and for how many seconds. */
enum { MOST_AWAITED = 64, AWAITED_SECONDS = 600 };

/* "tmp-checkpoint-5" is a save under way, but "/tmp/tmpa8x2" may be where the user wants them. */
static bool is_draft(const surveyor *s, const char *folder) {
    if (!checkpoint_name_is_temporary(folder) || *path_name(folder) == '.')
        return false;
    return (s->scope.is_dedicated && path_below(folder, s->scope.real_dir)) ||
           checkpoint_name_tells_of_training(folder) || str_ends_with(folder, ".tmp");
}

static bool is_one_checkpoint(const surveyor *s, const char *folder) {
    AUTO_FREE char *path = scope_spelled(&s->scope, folder);
    checkpoint_site site = scope_site(&s->scope, path, true);
    AUTO_TREE tree = {0};
    /* A folder that was there, such as /scratch/4711, may hold anything and any amount. */
    return checkpoint_name_classify(site.below, true, site.pattern) == NAME_CHECKPOINT &&
           (site.expected || site.pattern || checkpoint_name_tells_of_model(folder) ||
            observe_made_folder(s->asked->seen, folder)) &&
           checkpoint_tree_read(path, &tree, NULL) &&
           (site.pattern || checkpoint_folder_is_one(path, &tree));
}

/* The outermost checkpoint that a folder is part of, "" if it is in a draft, or else JSON's null.
 */
static const json_t *enclosing(const surveyor *s, const char *folder, int depth, json_t *known) {
    const json_t *found = json_object_get(known, folder);
    if (found)
        return found;
    if (depth == DEEPEST_MEMBER || path_below(s->scope.project, folder) ||
        path_below(s->scope.real_dir, folder))
        return json_null();
    AUTO_FREE char *parent = path_parent(folder);
    json_t *answer = json_deep_copy(enclosing(s, parent, depth + 1, known));
    if (json_is_null(answer) && is_draft(s, folder))
        answer = jsonx_text("");
    else if (json_is_null(answer) && is_one_checkpoint(s, folder))
        answer = jsonx_text(folder);
    json_object_set_new_nocheck(known, folder, answer);
    return answer;
}

static char *root_of(const surveyor *s, const char *path, json_t *known) {
    AUTO_FREE char *folder = path_parent(path);
    char *root = jsonx_dup(enclosing(s, folder, 0, known));
    if (root)
        return root;
    if (!s->scope.pattern && checkpoint_marks_folder(path) &&
        !path_below(s->scope.project, folder) && !path_below(s->scope.real_dir, folder))
        return TAKE(folder);
    AUTO_FREE char *prefix = checkpoint_set_prefix(path);
    if (prefix && (checkpoint_set_is_shard(path) || checkpoint_is_set(prefix)))
        return checkpoint_name_is_set(prefix, s->scope.pattern) ? TAKE(prefix) : str_dup("");
    return str_dup(path);
}

static void add_root(surveyor *s, const char *path, json_t *known) {
    if (!s->scope.pattern && checkpoint_is_by_product(path))
        return;
    AUTO_FREE char *root = root_of(s, path, known);
    AUTO_FREE char *spelled = scope_spelled(&s->scope, root);
    if (*root)
        json_object_set_new_nocheck(s->roots, spelled, json_true());
}

/* A trainer that was killed as it began a save has left a folder and no file, and may take that for
 * its latest checkpoint. */
static void add_empty_folders(surveyor *s, const char *parent) {
    AUTO_STRVEC names = {0};
    file_list(parent, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        if (!checkpoint_name_numbers(names.items[i]).counts)
            continue;
        AUTO_FREE char *path = path_join(parent, names.items[i]);
        AUTO_FREE char *real = scope_real(&s->scope, path);
        if (observe_made_folder(s->asked->seen, real) && is_one_checkpoint(s, real))
            json_object_set_new_nocheck(s->roots, path, json_true());
    }
}

/* What is written among frozen code, or on another node, takes a moment to show here. */
static void await_if_absent(surveyor *s, const char *path) {
    const observed_file *file = observe_find(s->asked->seen, path);
    if (s->asked->moment == SURVEY_DURING && s->again.count < MOST_AWAITED && file &&
        !file->removed && clock_now() - file->touched.time < AWAITED_SECONDS &&
        !checkpoint_name_is_temporary(path) && !file_exists(path))
        strvec_add(&s->again, path);
}

void survey_find_roots(surveyor *s) {
    const observation *seen = s->asked->seen;
    json_t *touched = s->asked->touched;
    AUTO_JSON *known = json_object();
    for (void *at = json_object_iter(touched); at; at = json_object_iter_next(touched, at)) {
        await_if_absent(s, json_object_iter_key(at));
        add_root(s, json_object_iter_key(at), known);
    }
    for (size_t i = 0; !touched && i < seen->file_count; i++)
        if (!seen->files[i].removed && seen->files[i].touched.attempt == seen->attempt)
            add_root(s, seen->files[i].path, known);
    if (s->asked->moment != SURVEY_AT_END)
        return;
    const catalog_entry *latest = catalog_latest(s->catalog);
    AUTO_FREE char *beside = latest && latest->shape.is_folder ? path_parent(latest->path) : NULL;
    add_empty_folders(s, beside ? beside : s->scope.dir);
}
