#include "status/standing.h"

#include "base/str.h"
#include "catalog/catalog.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/worker.h"

/* After the first of these, a run whose checkpoint has gone is shown with none. */
#define REPLACING_SECONDS 0.3
#define PATIENCE_SECONDS 3.0
#define SAME_TIME 1e-5

typedef struct {
    const run_summary *items;
    size_t count;
} summary_span;

static bool is_checked(const run_summary *s) {
    return s->checkpoint && s->ended.known && run_status_has_ended(s->status);
}

/* A folder that is missing as well may only be away. */
static bool has_changed(const char *path, double earliest, double latest) {
    AUTO_TREE tree = {0};
    errinfo trouble;
    if (checkpoint_tree_read(path, &tree, &trouble))
        return tree.shape.modified < earliest || tree.shape.modified > latest;
    AUTO_FREE char *folder = path_parent(path);
    return trouble.system == ENOENT && file_is_dir(folder);
}

static bool is_outdated(const run_summary *s) {
    double written = s->checkpoint_written.value;
    return has_changed(s->checkpoint, written - SAME_TIME, written + SAME_TIME) ||
           (s->best_checkpoint && !str_equal(s->best_checkpoint, s->checkpoint) &&
            has_changed(s->best_checkpoint, 0, s->ended.value));
}

static void set_location(json_t *object, const char *key, const catalog *c,
                         const catalog_entry *entry) {
    AUTO_FREE char *path = entry ? catalog_location(c, entry) : NULL;
    jsonx_set_text(object, key, path);
}

static void add_standing(json_t *object, const char *id) {
    AUTO_RUN r = {0};
    AUTO_CATALOG c = {0};
    if (!run_open(&r, id, NULL))
        return;
    catalog_read(&r, &c);
    for (size_t i = 0; i < c.count; i++) {
        catalog_entry *entry = &c.entries[i];
        if (catalog_is_at(&c, entry, entry->place))
            continue;
        AUTO_FREE char *copy = catalog_copy_path(&c, entry);
        entry->place = PLACE_GONE;
        entry->kind = checkpoint_is_unchanged(copy, entry->shape.stamp) ? entry->kind : KIND_NONE;
    }
    const catalog_entry *latest = catalog_latest(&c);
    set_location(object, "checkpoint", &c, latest);
    set_location(object, "best", &c, catalog_best(&c));
    if (latest)
        jsonx_set_real(object, "written", latest->shape.modified);
}

static json_t *find_outdated(void *context) {
    const summary_span *span = context;
    json_t *by_id = json_object();
    double deadline = clock_steady() + REPLACING_SECONDS;
    for (const run_summary *s = span->items; s < span->items + span->count; s++) {
        if (!is_checked(s) || !is_outdated(s))
            continue;
        jsonx_set(by_id, s->id, json_object());
        if (json_object_size(by_id) == 1 || clock_steady() < deadline)
            add_standing(json_object_get(by_id, s->id), s->id);
    }
    return by_id;
}

void status_check_checkpoints(run_summary *summaries, size_t count) {
    bool any = false;
    for (size_t i = 0; i < count; i++)
        any |= is_checked(&summaries[i]);
    worker looking = {0};
    if (!any || !worker_start(&looking, find_outdated, &(summary_span){summaries, count}, NULL))
        return;
    AUTO_JSON *by_id = worker_await(&looking, PATIENCE_SECONDS);
    for (run_summary *s = summaries; s < summaries + count; s++) {
        const json_t *standing = json_object_get(by_id, s->id);
        if (!standing)
            continue;
        free(s->checkpoint);
        free(s->best_checkpoint);
        s->checkpoint = jsonx_dup_text(standing, "checkpoint");
        s->best_checkpoint = jsonx_dup_text(standing, "best");
        s->checkpoint_written = jsonx_get_real(standing, "written");
    }
}
