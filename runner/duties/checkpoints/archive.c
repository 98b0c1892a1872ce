/* Runs in a worker: moves the checkpoints of earlier trainings out of a new run's way. */
#include "base/str.h"
#include "catalog/existing.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "duties/checkpoints/ckpt.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"

enum { RUNS_ASKED = 200, NAMED = 5, ROOM_PER_COPY = 100 };

/* "model.pt" beside the code is a base model, unless a run is known to have saved it. */
static void ask_earlier_runs(const catalog_scope *scope, existing_list *found) {
    AUTO_JSON *doubtful = json_object();
    AUTO_STRVEC ids = {0};
    for (size_t i = 0; i < found->count; i++) {
        AUTO_FREE char *path = path_join(scope->real_dir, found->items[i].name);
        if (!found->items[i].is_earlier_save)
            json_object_set_new_nocheck(doubtful, path, json_integer((json_int_t)i));
    }
    if (json_object_size(doubtful))
        store_list(&ids);
    strvec_sort_natural(&ids);
    for (size_t i = ids.count; i > 0 && ids.count - i < RUNS_ASKED; i--) {
        AUTO_RUN r = {0};
        AUTO_CATALOG c = {0};
        if (run_open(&r, ids.items[i - 1], NULL))
            catalog_read(&r, &c);
        for (const catalog_entry *e = c.entries; c.count && e < c.entries + c.count; e++) {
            AUTO_FREE char *real = scope_real(scope, e->path);
            const json_t *index = json_object_get(doubtful, real);
            existing_checkpoint *item = index ? &found->items[json_integer_value(index)] : NULL;
            if (item && e->attempt > 0 && e->kind != KIND_NONE &&
                e->shape.stamp == item->shape.stamp)
                item->is_earlier_save = true;
        }
    }
}

/* What points at a checkpoint goes with it, and so does TensorFlow's list. */
static bool archive_one(const char *dir, const char *name, const checkpoint_pointers *pointers,
                        const char *archive, errinfo *err) {
    AUTO_FREE char *from = path_join(dir, name);
    AUTO_FREE char *to = path_join(archive, name);
    AUTO_FREE char *real = path_canonical(from);
    for (size_t i = 0; i < pointers->count; i++) {
        const checkpoint_pointer *pointer = &pointers->items[i];
        AUTO_FREE char *beside = path_join(archive, path_below(pointer->path, dir));
        if ((pointer->target || checkpoint_pointer_is_named(pointer->path)) &&
            checkpoint_pointer_names(pointer, real) && file_exists(pointer->path) &&
            !checkpoint_move(pointer->path, beside, err))
            return false;
    }
    return checkpoint_move(from, to, err) && checkpoint_list_fetch(to, from, err);
}

/* What stays in a folder that is meant for checkpoints may be one that the trainer writes over. */
static void copy_if_small(const ckpt_duty *d, const existing_checkpoint *item, const char *archive,
                          int64_t *bytes) {
    AUTO_SCOPE scope = scope_of(supervisor_resolved(d->sup), NULL);
    AUTO_FREE char *from = path_join(d->dir, item->name);
    AUTO_FREE char *to = path_join(archive, item->name);
    if (!scope.is_dedicated || item->kind != KIND_CERTAIN ||
        checkpoint_looks_like_input(item->name) || *bytes + item->shape.size > PRECAUTION_BYTES ||
        disk_free_bytes(d->dir) / ROOM_PER_COPY < item->shape.size)
        return;
    *bytes += item->shape.size;
    checkpoint_copy(from, to, COPY_PLAIN, &(digest_text){0}, NULL);
}

static bool archive_all(const ckpt_duty *d, const existing_list *found, strvec *notes,
                        errinfo *err) {
    AUTO_FREE char *archive = str_format("%s/.runner/before-%s", d->dir, d->catalog.run_id);
    AUTO_FREE char *shown = path_for_display(archive);
    AUTO_FREE char *folder = NULL;
    AUTO_POINTERS pointers = {0};
    size_t moved = 0, left = 0;
    int64_t copied_bytes = 0;
    for (const existing_checkpoint *item = found->items; item < found->items + found->count;
         item++) {
        AUTO_FREE char *path = path_join(d->dir, item->name);
        AUTO_FREE char *parent = path_parent(path);
        if (!item->is_earlier_save) {
            if (left++ < NAMED)
                strvec_addf(notes, "left %s in place, as nothing shows that a training saved it",
                            item->name);
            copy_if_small(d, item, archive, &copied_bytes);
            continue;
        }
        if (!str_equal(parent, folder)) {
            checkpoint_pointers_free(&pointers);
            pointers = ckpt_pointers_near(d, path);
            str_replace(&folder, parent);
        }
        if (!archive_one(d->dir, item->name, &pointers, archive, err))
            return false;
        moved += item->part != PART_STATE;
    }
    if (moved)
        strvec_addf(notes, "archived %zu earlier checkpoint%s in %s", moved, moved == 1 ? "" : "s",
                    shown);
    return true;
}

json_t *ckpt_archive_work(void *duty) {
    const ckpt_duty *d = duty;
    AUTO_SCOPE scope = scope_of(supervisor_resolved(d->sup), d->catalog.run_id);
    AUTO_LISTING listing = {0};
    AUTO_STRVEC notes = {0};
    errinfo trouble;
    bool ok = scope_scan(&scope, NULL, &listing, &trouble);
    AUTO_EXISTING found = existing_among(&scope, &listing);
    ask_earlier_runs(&scope, &found);
    ok = ok && archive_all(d, &found, &notes, &trouble);
    json_t *result = json_pack("{so}", "notes", jsonx_texts(&notes));
    if (!ok)
        jsonx_set_text(result, "error", trouble.text);
    return result;
}
