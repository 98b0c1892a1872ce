#include "catalog/existing.h"

#include "base/json.h"
#include "base/str.h"
#include "checkpoint/order.h"
#include "checkpoint/timeline.h"
#include "os/path.h"

#include <math.h>
#include <string.h>

static void add_if_checkpoint(const catalog_scope *scope, const checkpoint_found *item,
                              existing_list *list) {
    AUTO_FREE char *path = path_join(scope->dir, item->name);
    AUTO_TREE tree = {0};
    checkpoint_site site = scope_site(scope, path, false);
    if (!checkpoint_tree_read(path, &tree, NULL))
        return;
    checkpoint_identity found = checkpoint_recognise(&site, &tree);
    if (found.kind == KIND_NONE)
        return;
    opt_int epoch = timeline_epoch_of(&(checkpoint_scores){.epoch = found.inside.epoch});
    bool trained = found.inside.has_optimizer || found.part == PART_STATE ||
                   checkpoint_name_tells_of_training(item->name);
    /* Base models are often kept among checkpoints, under a name or in a folder of their own. */
    bool is_plain =
        site.expected && !strchr(item->name, '/') && checkpoint_name_tells_of_model(item->name);
    *ARRAY_ADD(list->items, list->count) = (existing_checkpoint){
        str_dup(item->name),
        tree.shape,
        found.kind,
        found.part,
        epoch,
        found.inside.step,
        scope->pattern || (!checkpoint_looks_like_input(item->name) && (is_plain || trained))};
}

static void drop_doubtful(existing_list *list) {
    bool has_certain = false;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        has_certain |= list->items[i].kind == KIND_CERTAIN && list->items[i].part != PART_STATE;
    for (size_t i = 0; i < list->count; i++) {
        existing_checkpoint item = list->items[i];
        if (has_certain && item.kind != KIND_CERTAIN) {
            free(item.name);
            continue;
        }
        list->models += item.part != PART_STATE;
        list->items[kept++] = item;
    }
    list->count = kept;
}

/* "G_100.pth" is a save if there is a "G_200.pth"; "vit_b_16.pth" alone is not. */
static void mark_sequences(existing_list *list) {
    AUTO_JSON *sizes = json_object();
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < list->count; i++) {
            existing_checkpoint *item = &list->items[i];
            AUTO_FREE char *series = checkpoint_name_series(item->name);
            /* Saves of one model have one size, unlike resnet18.pth and resnet50.pth. */
            AUTO_FREE char *key =
                str_format("%s %.0f", series, 8 * log2((double)item->shape.size + 1));
            int64_t like = jsonx_get_int(sizes, key).value;
            if (pass == 0)
                json_object_set_new_nocheck(sizes, key, json_integer(like + 1));
            else
                item->is_earlier_save |= like > 1 && item->kind == KIND_CERTAIN &&
                                         !checkpoint_looks_like_input(item->name);
        }
    }
}

static bool has_progress(const existing_checkpoint *item) {
    return item->is_earlier_save ||
           ((item->step.known || item->epoch.known) && !checkpoint_looks_like_input(item->name));
}

static void sort(existing_list *list) {
    AUTO_FREE checkpoint_rank *ranks = mem_alloc(list->count + 1, sizeof *ranks);
    existing_checkpoint *sorted = mem_alloc(list->count + 1, sizeof *sorted);
    bool has_steps = false;
    size_t used = 0;
    for (size_t i = 0; i < list->count; i++)
        has_steps |= list->items[i].step.known;
    for (size_t i = 0; i < list->count; i++) {
        const existing_checkpoint *item = &list->items[i];
        ranks[i] = (checkpoint_rank){item->name, item->shape.modified, i,
                                     has_steps ? item->step : item->epoch};
    }
    checkpoint_sort(ranks, list->count);
    for (int is_save = 0; is_save < 2; is_save++)
        for (size_t i = 0; i < list->count; i++)
            if (has_progress(&list->items[ranks[i].index]) == is_save)
                sorted[used++] = list->items[ranks[i].index];
    free(list->items);
    list->items = sorted;
}

existing_list existing_among(const catalog_scope *scope, const checkpoint_listing *listing) {
    existing_list list = {0};
    for (size_t i = 0; i < listing->count; i++)
        add_if_checkpoint(scope, &listing->items[i], &list);
    drop_doubtful(&list);
    mark_sequences(&list);
    sort(&list);
    return list;
}

void existing_free(existing_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].name);
    free(list->items);
    *list = (existing_list){0};
}

bool ckpt_refuse_existing(const char *dir, size_t count, const char *newest, errinfo *err) {
    AUTO_FREE char *shown = path_for_display(dir);
    error_usage(err, "%s already holds %zu checkpoint%s (newest: %s)", shown, count,
                count == 1 ? "" : "s", newest);
    return error_hint(err, "Set checkpoint.existing = resume to continue from there, or archive to "
                           "start afresh, or choose another checkpoint.dir.");
}

bool ckpt_check_existing(const settings *resolved, char **resume_from, errinfo *err) {
    AUTO_SCOPE scope = scope_of(resolved, NULL);
    AUTO_LISTING listing = {0};
    *resume_from = NULL;
    if (!scope_scan(&scope, NULL, &listing, err))
        return false;
    if (settings_is(resolved, "checkpoint.existing", "archive"))
        return true;
    AUTO_EXISTING found = existing_among(&scope, &listing);
    for (size_t i = found.count; i > 0 && !*resume_from; i--) {
        const existing_checkpoint *item = &found.items[i - 1];
        AUTO_FREE char *path = path_join(scope.dir, item->name);
        if (item->part != PART_STATE && settings_is(resolved, "checkpoint.existing", "fail"))
            return ckpt_refuse_existing(scope.dir, found.models, item->name, err);
        if (item->part == PART_MODEL && (str_ends_with(path, ".gz") ||
                                         checkpoint_verify_path(path, 0).verdict != VERDICT_BROKEN))
            *resume_from = TAKE(path);
    }
    return true;
}
