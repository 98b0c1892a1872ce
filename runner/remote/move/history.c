#include "remote/move/history.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "run/events.h"

static bool travels(const json_t *event) {
    static const bool kinds[] = {
        [EVENT_RESUMED] = true,  [EVENT_PLACED] = true,    [EVENT_ATTEMPT] = true,
        [EVENT_STOPPING] = true, [EVENT_EXITED] = true,    [EVENT_DECIDED] = true,
        [EVENT_PAUSING] = true,  [EVENT_PAUSED] = true,    [EVENT_UNPAUSED] = true,
        [EVENT_NOTE] = true,     [EVENT_ENDED] = true,     [EVENT_OUTAGE] = true,
        [EVENT_LATEST] = true,   [EVENT_CONTINUED] = true,
    };
    event_kind kind = events_kind(event);
    return kind < COUNT_OF(kinds) && kinds[kind];
}

/* The settings travel with all their changes applied. */
static void keep_event(void *list, const json_t *event) {
    if (!travels(event))
        return;
    json_t *copy = json_deep_copy(event);
    json_object_del(copy, "assignments");
    json_object_del(copy, "changes");
    json_object_del(copy, "ticket");
    json_array_append_new(list, copy);
}

static void keep_mark(void *list, const json_t *mark) {
    if (str_equal(jsonx_word(mark, "e"), "mark"))
        json_array_append_new(list, json_deep_copy(mark));
}

bool history_read(const run *r, buffer *history, errinfo *err) {
    json_t *events = json_array(), *marks = json_array();
    AUTO_JSON *both = json_pack("{so so}", "events", events, "marks", marks);
    if (!owner_read(r->dir, "events", &(owner_cursor){0}, keep_event, events) ||
        !owner_read(r->dir, "marks", &(owner_cursor){0}, keep_mark, marks))
        return error_system(err, "cannot read the records in %s", r->dir);
    jsonx_dump(history, both);
    return true;
}

static bool remove_owners(const char *run_dir, errinfo *err) {
    static const char *const prefixes[] = {"owner.", "events.", "marks.", "written-off.",
                                           "summary"};
    AUTO_STRVEC names = {0};
    if (!file_list(run_dir, &names, err))
        return false;
    for (size_t i = 0; i < names.count * COUNT_OF(prefixes); i++) {
        const char *name = names.items[i / COUNT_OF(prefixes)];
        AUTO_FREE char *path = path_join(run_dir, name);
        if (str_starts_with(name, prefixes[i % COUNT_OF(prefixes)]) && !disk_remove(path, err))
            return false;
    }
    return true;
}

static bool write_journal(const char *run_dir, const char *series, const json_t *records,
                          errinfo *err) {
    AUTO_FREE char *path = owner_journal_path(run_dir, series, 1);
    AUTO(journal_close) journal j = {0};
    bool ok = journal_create(&j, path, err);
    for (size_t i = 0; ok && i < json_array_size(records); i++)
        ok = journal_append(&j, json_array_get(records, i), i + 1 == json_array_size(records), err);
    return ok;
}

static json_t *filtered(const json_t *list, journal_visitor keep) {
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(list); i++)
        keep(kept, json_array_get(list, i));
    return kept;
}

bool history_write(const char *run_dir, const buffer *history, const json_t *more, errinfo *err) {
    AUTO_JSON *offered = jsonx_parse(buffer_text(history), history->length, err);
    if (!offered)
        return error_wrap(err, "the run's history arrived damaged");
    AUTO_JSON *events = filtered(json_object_get(offered, "events"), keep_event);
    AUTO_JSON *marks = filtered(json_object_get(offered, "marks"), keep_mark);
    for (size_t i = 0; i < json_array_size(more); i++)
        json_array_append(events, json_array_get(more, i));
    json_array_append_new(events, events_released());
    return remove_owners(run_dir, err) && owner_claim(run_dir, 1, err) &&
           write_journal(run_dir, "marks", marks, err) &&
           write_journal(run_dir, "events", events, err);
}
