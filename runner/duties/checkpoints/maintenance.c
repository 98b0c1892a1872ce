/* Carries out the plan in a worker. */
#include "base/str.h"
#include "catalog/remove.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/disk.h"

#define BATCH_SECONDS 0.5 /* after this, the plan is made afresh */
#define REST_SECONDS 60.0 /* before a failed task is tried again */

typedef struct {
    const ckpt_duty *d;
    const ckpt_task *tasks; /* by entry */
} batch;

bool ckpt_make_copy(const ckpt_duty *d, const catalog_entry *entry, digest_text *sum,
                    errinfo *err) {
    AUTO_FREE char *to = catalog_copy_path(&d->catalog, entry);
    if (!ckpt_space_allows_copy(d, entry, err))
        return false;
    if (catalog_remove_copy(&d->catalog, entry, err) &&
        checkpoint_copy(entry->path, to, COPY_PLAIN, sum, err) &&
        (checkpoint_is_unchanged(to, entry->shape.stamp) ||
         (errno = EAGAIN, error_system(err, "%s has changed", entry->path))))
        return true;
    catalog_remove_copy(&d->catalog, entry, NULL);
    return false;
}

static bool pack(const catalog *c, const catalog_entry *e, errinfo *err) {
    AUTO_FREE char *from = catalog_path_at(c, e, PLACE_ORIGINAL);
    AUTO_FREE char *to = catalog_path_at(c, e, PLACE_PACKED);
    digest_text sum;
    if (disk_free_bytes(e->dir) >= 0 && disk_free_bytes(e->dir) / 2 < e->shape.size)
        return error_fail(err, "the disk has too little room");
    if ((catalog_is_at(c, e, PLACE_PACKED) && checkpoint_is_own_gzip(to) &&
         !disk_remove(to, err)) ||
        !checkpoint_copy(from, to, COPY_PACK, &sum, err))
        return false;
    if (str_equal(sum.hex, e->sha256.hex) && catalog_is_at(c, e, PLACE_PACKED))
        return catalog_remove_file(c, e, err);
    disk_remove(to, NULL);
    return error_fail(err, "its content has changed since it was written");
}

static bool prune_to_copy(const ckpt_duty *d, const catalog_entry *e, errinfo *err) {
    const catalog *c = &d->catalog;
    AUTO_FREE char *from = catalog_path_at(c, e, e->place), *to = catalog_copy_path(c, e);
    if (!ckpt_space_allows_copy(d, e, err) || !catalog_is_at(c, e, e->place) ||
        !catalog_remove_copy(c, e, err))
        return false;
    if (e->place == PLACE_ORIGINAL)
        return catalog_is_removable(c, e) && checkpoint_move(from, to, err);
    return checkpoint_copy(from, to, COPY_UNPACK, &(digest_text){0}, err) &&
           catalog_remove_file(c, e, err);
}

static bool put_back(const catalog *c, const catalog_entry *e, errinfo *err) {
    AUTO_FREE char *copy = catalog_copy_path(c, e);
    return checkpoint_move(copy, e->path, err) && catalog_remove_copy(c, e, err);
}

static bool carry_out(const ckpt_duty *d, ckpt_task what, const catalog_entry *e, digest_text *sum,
                      errinfo *err) {
    const catalog *c = &d->catalog;
    AUTO_FREE char *path = catalog_path_at(c, e, PLACE_ORIGINAL);
    AUTO_FREE char *aside = catalog_path_at(c, e, PLACE_ASIDE);
    switch (what) {
    case TASK_DROP_COPY:
        return catalog_remove_copy(c, e, err);
    case TASK_SET_ASIDE:
        return catalog_is_at(c, e, PLACE_ORIGINAL) && checkpoint_move(path, aside, err);
    case TASK_COPY:
        return ckpt_make_copy(d, e, sum, err);
    case TASK_PUT_BACK:
        return put_back(c, e, err);
    case TASK_PRUNE_TO_COPY:
        return prune_to_copy(d, e, err);
    case TASK_PRUNE:
        return catalog_remove_file(c, e, err);
    case TASK_HASH:
        return checkpoint_hash(path, sum, err) && catalog_is_at(c, e, PLACE_ORIGINAL);
    default:
        return pack(c, e, err);
    }
}

static json_t *outcome_of(const ckpt_duty *d, ckpt_task what, const catalog_entry *e) {
    static const char *const verbs[] = {
        "remove the copy of", "move", "put back", "copy", "remove", "remove", "read", "compress"};
    json_t *outcome = json_object();
    digest_text sum = {0};
    errinfo trouble = {0};
    jsonx_set_int(outcome, "serial", e->serial);
    jsonx_set(outcome, "only_read", json_boolean(what == TASK_HASH));
    jsonx_set(outcome, "put_back", json_boolean(what == TASK_PUT_BACK));
    if (carry_out(d, what, e, &sum, &trouble)) {
        jsonx_set_text(outcome, "sha256", sum.hex);
        jsonx_set(outcome, "pruned", json_boolean(what == TASK_PRUNE_TO_COPY));
    } else if (what == TASK_PRUNE_TO_COPY) {
        jsonx_set(outcome, "refused", json_boolean(catalog_is_at(&d->catalog, e, e->place)));
    } else if (what == TASK_COPY && (trouble.system == ENOSPC || trouble.system == EDQUOT)) {
        jsonx_set_text(outcome, "no_room", trouble.text);
        jsonx_set(outcome, "over_quota", json_boolean(trouble.system == EDQUOT));
    } else if (what == TASK_DROP_COPY || catalog_is_at(&d->catalog, e, e->place)) {
        AUTO_FREE char *text = str_format("cannot %s %s: %s", verbs[what], e->name, trouble.text);
        jsonx_set_text(outcome, "error", text);
    }
    return outcome;
}

static json_t *work(void *context) {
    const batch *p = context;
    const catalog *c = &p->d->catalog;
    json_t *outcomes = json_array();
    double deadline = clock_steady() + BATCH_SECONDS;
    for (ckpt_task what = 0; what < TASK_NONE; what++)
        for (size_t i = c->count; i > 0; i--)
            if (p->tasks[i - 1] == what &&
                (!json_array_size(outcomes) || clock_steady() < deadline))
                json_array_append_new(outcomes, outcome_of(p->d, what, &c->entries[i - 1]));
    return json_pack("{so}", "outcomes", outcomes);
}

bool ckpt_maintenance_start(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    if (d->replan_at > 0 && clock_steady() > d->replan_at) {
        d->replan_at = 0;
        d->may_need_maintenance = true;
    }
    if (!d->may_need_maintenance || c->count == 0)
        return false;
    AUTO_FREE ckpt_task *tasks = ckpt_plan(d);
    bool any = false;
    for (size_t i = 0; i < c->count; i++)
        any |= tasks[i] != TASK_NONE;
    return d->may_need_maintenance =
               any && ckpt_worker_start(d, &d->maintenance, work, &(batch){d, tasks}, NULL);
}

static void take_outcome(ckpt_duty *d, const json_t *outcome, bool is_believed) {
    catalog_entry *entry = catalog_find(&d->catalog, jsonx_get_int(outcome, "serial").value);
    AUTO_FREE char *error = jsonx_dup_text(outcome, "error");
    AUTO_FREE char *no_room = jsonx_dup_text(outcome, "no_room");
    if (!entry)
        return;
    if (!jsonx_get_flag(outcome, "only_read") || !*jsonx_word(outcome, "sha256"))
        entry->memo.disturbed = d->stale = d->moved = true;
    if (!is_believed)
        return;
    d->space.refuses_pruned |= jsonx_get_flag(outcome, "refused");
    /* One whose name has been taken meanwhile stays as an ordinary copy. */
    if (jsonx_get_flag(outcome, "pruned") || jsonx_get_flag(outcome, "put_back")) {
        entry->pruned = jsonx_get_flag(outcome, "pruned");
        ckpt_record_entry(d, entry);
    } else if (no_room) {
        entry->memo.copy_refused = true;
        d->space.over_quota |= jsonx_get_flag(outcome, "over_quota");
        ckpt_space_warn_of_copy(d, no_room);
    } else if (error) {
        entry->memo.rest_until = clock_steady() + REST_SECONDS;
        supervisor_note(d->sup, NOTE_WARNING, "%s", error);
    } else if (*jsonx_word(outcome, "sha256") && !entry->sha256.hex[0]) {
        STR_COPY(entry->sha256.hex, jsonx_word(outcome, "sha256"));
        ckpt_record_entry(d, entry);
    }
}

void ckpt_maintenance_collect(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    if (!worker_collect(&d->maintenance.process, &result))
        return;
    bool is_believed = ckpt_worker_is_believed(d, &d->maintenance, result);
    const json_t *outcomes = json_object_get(result, "outcomes");
    for (size_t i = 0; i < json_array_size(outcomes); i++)
        take_outcome(d, json_array_get(outcomes, i), is_believed);
    /* A worker that was killed is not replaced until something changes. */
    d->may_need_maintenance = result != NULL;
    if (!result)
        d->stale = d->moved = true;
}
