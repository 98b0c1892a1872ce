#include "catalog/surveyor.h"

#include "base/str.h"
#include "os/path.h"
#include "os/writers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

/* Seconds. */
#define JUST_AFTER 1e-6

typedef struct {
    char text[24];
} serial_key;

static serial_key key_of(const catalog_entry *entry) {
    serial_key key;
    snprintf(key.text, sizeof key.text, "%" PRId64, entry->serial);
    return key;
}

catalog_entry *survey_touch(surveyor *s, catalog_entry *entry) {
    bool is_new = entry->save == 0;
    if (!json_object_get(s->before, key_of(entry).text))
        jsonx_set(s->before, key_of(entry).text, is_new ? json_null() : catalog_entry_event(entry));
    return entry;
}

void survey_schedule(surveyor *s, catalog_entry *entry, bool renamed) {
    survey_touch(s, entry);
    jsonx_set(s->due, key_of(entry).text, json_boolean(renamed));
}

const json_t *survey_due(const surveyor *s, const catalog_entry *entry) {
    return json_object_get(s->due, key_of(entry).text);
}

const json_t *survey_before(const surveyor *s, const catalog_entry *entry) {
    const json_t *event = json_object_get(s->before, key_of(entry).text);
    return json_is_object(event) ? event : NULL;
}

catalog_entry *survey_entry_at(const surveyor *s, const json_t *by_path, const char *path) {
    const json_t *serial = json_object_get(by_path, path);
    return serial ? catalog_find(s->catalog, json_integer_value(serial)) : NULL;
}

bool survey_is_open(surveyor *s, const char *path) {
    const attempt_report *report = s->asked->report;
    if (!s->has_open_names && report->node_count && report->nodes[0].rank_count)
        writers_list("/", report->nodes[0].ranks[0].process.start, &s->open_names);
    s->has_open_names = true;
    AUTO_FREE char *real = scope_real(&s->scope, path);
    for (size_t i = 0; i < s->open_names.count; i++) {
        AUTO_FREE char *prefix = checkpoint_set_prefix(s->open_names.items[i]);
        if (path_below(s->open_names.items[i], real + 1) || str_equal(prefix, real + 1))
            return true;
    }
    return false;
}

bool survey_read(surveyor *s, const char *path, checkpoint_tree *tree, bool *is_absent) {
    errinfo trouble;
    bool was_read = checkpoint_tree_read(path, tree, &trouble);
    *is_absent = !was_read && (trouble.system == ENOENT || trouble.system == ENOTDIR);
    if (!was_read && !*is_absent && trouble.system != EACCES && !s->trouble.text[0])
        s->trouble = trouble;
    return was_read;
}

/* A file that grows is recorded when it is opened, has its first bytes, and is closed. */
static bool has_only_grown(const catalog_entry *entry, const json_t *before) {
    return entry->open && entry->place == PLACE_ORIGINAL && entry->health == HEALTH_WRITING &&
           jsonx_get_flag(before, "open") && jsonx_get_int(before, "size").value > 0 &&
           jsonx_get_real(before, "touched").value == entry->touched;
}

json_t *survey_changes(const surveyor *s) {
    json_t *changes = json_array();
    for (size_t i = 0; i < s->catalog->count; i++) {
        const catalog_entry *entry = &s->catalog->entries[i];
        json_t *before = json_object_get(s->before, key_of(entry).text);
        if (!before || has_only_grown(entry, before))
            continue;
        AUTO_JSON *event = catalog_entry_event(entry);
        json_object_set(before, "t", json_object_get(event, "t"));
        if (!json_equal(before, event))
            json_array_append(changes, event);
    }
    return changes;
}

bool catalog_observe(const run *r, int64_t attempt, observation *seen) {
    AUTO_STRVEC logs = {0};
    run_list_logs(r, attempt, &logs);
    return observe_refresh(seen, attempt, &logs);
}

static bool share_a_disk(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev;
}

catalog_entry *survey_add_entry(surveyor *s, const char *path, const checkpoint_shape *shape) {
    const char *below = path_below(path, s->scope.dir);
    AUTO_FREE char *parent = path_parent(path);
    catalog_entry *entry =
        catalog_add(s->catalog, below ? s->scope.dir : parent, below ? below : path_name(path));
    entry->vault = !below && share_a_disk(parent, s->scope.dir) ? str_dup(s->scope.dir) : NULL;
    entry->shape = *shape;
    entry->link = LINK_TOLD;
    json_object_set_new_nocheck(s->holders, path, json_integer(entry->serial));
    return survey_touch(s, entry);
}

catalog_order survey_next_order(const surveyor *s, double time) {
    int64_t era = s->attempt ? s->attempt->number : 0;
    const catalog *c = s->catalog;
    for (size_t i = c->count, seen = 0; i > 0 && seen++ < CATALOG_SAVE_SPAN; i--)
        if (c->entries[i - 1].order.era == era)
            time = fmax(time, c->entries[i - 1].order.time + JUST_AFTER);
    return (catalog_order){era, time};
}
