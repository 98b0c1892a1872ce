#include "catalog/witness.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <math.h>

/* The trainer may put an earlier run's checkpoint out of its way. A draft or a file from elsewhere
 * is more likely the work of a program that the observer could not follow; one from /proc had no
 * name. */
static bool is_merely_moved(const surveyor *s, const observed_file *file) {
    return file->origin == OBSERVED_MOVED && !str_starts_with(file->former_path, "/proc/") &&
           !checkpoint_name_is_temporary(file->former_path) &&
           !(s->scope.is_dedicated && path_below(file->path, s->scope.real_dir) &&
             !path_below(file->former_path, s->scope.real_dir));
}

/* A folder that has been away may be back from a copy, in which every file has another inode. */
static bool may_stand(const surveyor *s, const observed_file *file) {
    return observed_file_stands(file) || (!file->removed && s->attempt && s->attempt->outage.known);
}

witness witness_of(const surveyor *s, const char *path, const checkpoint_tree *tree) {
    AUTO_FREE char *real = scope_real(&s->scope, path);
    witness w = {.all = tree->member_count > 0};
    bool is_in_own_folder = s->scope.is_own && path_below(path, s->scope.dir);
    int64_t largest = -1;
    if (tree->member_count == 0 && s->attempt && observe_made_folder(s->asked->seen, real))
        return (witness){true, true, .began = {.order = INT64_MAX, .time = tree->shape.modified},
                         .touched = tree->shape.modified};
    for (size_t i = 0; i < tree->member_count; i++) {
        AUTO_FREE char *member = checkpoint_member_path(tree->form, real, tree->members[i].name);
        const observed_file *file = observe_find(s->asked->seen, member);
        bool stands = file && may_stand(s, file) && !(file->is_symlink && tree->form == FORM_FILE);
        w.all &= stands && observed_file_is_written(file) &&
                 (is_in_own_folder || observed_file_surely_stands(file));
        if (!stands || !s->attempt || file->touched.attempt != s->attempt->number ||
            is_merely_moved(s, file))
            continue;
        w.any = true;
        w.touched = fmax(w.touched, file->touched.time);
        if (tree->members[i].size <= largest)
            continue;
        largest = tree->members[i].size;
        /* A name that is written again may be updated in place. */
        bool is_update = !file->former_path && !checkpoint_name_numbers(path).counts;
        w.began =
            is_update || file->began.attempt != s->attempt->number ? file->touched : file->began;
        w.rewritten = file->began_before.attempt == s->attempt->number &&
                      file->began_before.log_length != file->began.log_length;
        w.renamed =
            tree->form == FORM_FILE && file->former_path && file->touched.order > file->began.order;
        w.is_old = w.renamed && !checkpoint_name_is_temporary(file->former_path);
    }
    return w;
}

static bool made_extras(const surveyor *s, const catalog_entry *entry,
                        const checkpoint_tree *tree) {
    if (entry->proof == PROOF_FOLDER || entry->is_image)
        return s->asked->moment != SURVEY_LATER && entry->attempt == s->attempt->number;
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    for (size_t i = 0; i < tree->extras.count; i++) {
        AUTO_FREE char *path = checkpoint_member_path(tree->form, real, tree->extras.items[i]);
        AUTO_FREE char *target = file_read_link(path);
        const observed_file *file = observe_find(s->asked->seen, path);
        if (target ? !(file && file->is_symlink && may_stand(s, file))
                   : !observe_made_folder(s->asked->seen, path))
            return false;
    }
    return true;
}

void witness_extras(surveyor *s, catalog_entry *entry, const checkpoint_tree *tree) {
    int64_t extras = tree->shape.extras;
    if (extras != entry->shape.extras)
        survey_touch(s, entry)->shape.extras = extras;
    if (extras && extras != entry->own_extras && entry->attempt > 0 && made_extras(s, entry, tree))
        survey_touch(s, entry)->own_extras = extras;
}

bool witness_saw_save(const surveyor *s, int64_t first_attempt) {
    for (size_t i = s->catalog->count; s->attempt && i > 0; i--) {
        const catalog_entry *entry = &s->catalog->entries[i - 1];
        if (entry->attempt >= first_attempt && entry->touched > 0 && entry->kind == KIND_CERTAIN &&
            entry->part != PART_STATE)
            return true;
    }
    return false;
}

/* These have another process, which is not the trainer's descendant, do the work. */
static bool delegates(const settings *resolved) {
    static const char *const clients[] = {
        "docker", "docker-compose", "podman", "nerdctl", "kubectl", "ssh", "ray", NULL};
    AUTO_STRVEC words = {0};
    const char *command = settings_text(resolved, "trainer.command");
    strvec_split(&words, command ? command : "", " \t'\";&|");
    for (size_t i = 0; i < words.count; i++)
        if (str_is_one_of(path_name(words.items[i]), clients))
            return true;
    return false;
}

static bool is_crowded(const surveyor *s) {
    const observation *seen = s->asked->seen;
    for (size_t i = 0; i < seen->crowded.count; i++)
        if (str_equal(seen->crowded.items[i], "/") ||
            path_below(seen->crowded.items[i], s->scope.real_dir))
            return true;
    return false;
}

bool witness_has_gaps(const surveyor *s) {
    const observation *seen = s->asked->seen;
    return !seen->loaded || seen->unseen.count || is_crowded(s) || delegates(s->asked->resolved);
}

bool witness_may_miss(const surveyor *s) {
    if (is_crowded(s))
        return true;
    return s->scope.is_own ? witness_has_gaps(s) || !witness_saw_save(s, 1)
                           : witness_has_gaps(s) && !witness_saw_save(s, s->asked->seen->attempt);
}
