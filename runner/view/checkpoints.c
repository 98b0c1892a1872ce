#include "view/checkpoints.h"

#include "base/str.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/path.h"
#include "view/table.h"

typedef struct {
    const catalog *catalog;
    const catalog_entry *latest, *best;
    best_basis basis;
} marks;

static marks marks_of(const catalog *c) {
    return (marks){c, catalog_latest(c), catalog_best(c), catalog_best_basis(c)};
}

/* What "best" went by: a metric's name, "trainer", or NULL. */
static const char *basis_of(const marks *m) {
    if (m->basis == BEST_BY_TRAINER)
        return "trainer";
    return m->basis == BEST_BY_LOSS ? "loss" : m->best ? m->best->metric : NULL;
}

/* The files of its save that have no row of their own. */
static void list_hidden_parts(const marks *m, const catalog_entry *e, strvec *paths) {
    const catalog_entry *first_listed = NULL;
    for (const catalog_entry *part = NULL; (part = catalog_next_part(m->catalog, e, part));) {
        first_listed = first_listed || !catalog_is_listed(part) ? first_listed : part;
        if (first_listed && first_listed != e)
            break;
        if (!catalog_is_listed(part))
            strvec_adopt(paths, catalog_location(m->catalog, part));
    }
    if (first_listed != e)
        strvec_free(paths);
}

static void describe(const marks *m, const catalog_entry *e, strvec *remarks) {
    AUTO_FREE char *location = catalog_location(m->catalog, e);
    AUTO_FREE char *shown = path_for_display(location);
    if (e == m->latest)
        strvec_add(remarks, "latest");
    if (e == m->best)
        strvec_addf(remarks, "best by %s",
                    m->basis == BEST_BY_TRAINER ? "the trainer's choice"
                    : basis_of(m)               ? basis_of(m)
                                                : "its save's score");
    if (e->reason)
        strvec_add(remarks, e->reason);
    else if (catalog_has_diverged(e))
        strvec_add(remarks, "the loss was not finite");
    AUTO_STRVEC parts = {0};
    list_hidden_parts(m, e, &parts);
    if (parts.count)
        strvec_addf(remarks, parts.count > 1 ? "with %s and %zu more" : "with %s",
                    path_name(parts.items[0]), parts.count - 1);
    if (e->link == LINK_UNTOLD)
        strvec_add(remarks, "its score cannot be told");
    if (e->attempt == 0)
        strvec_add(remarks, "not written by this run");
    if (e->place == PLACE_PACKED)
        strvec_add(remarks, "compressed");
    else if (e->place != PLACE_ORIGINAL)
        strvec_addf(remarks, "%s %s", e->place == PLACE_ASIDE ? "moved to" : "kept as", shown);
}

static tone tone_of(const catalog_entry *e) {
    if (e->health == HEALTH_GOOD)
        return catalog_has_diverged(e) ? TONE_WARNING : TONE_GOOD;
    return e->health == HEALTH_WRITING ? TONE_ACTIVE : TONE_BAD;
}

static void add_row(table *t, const marks *m, const catalog_entry *e, const char *metric) {
    /* One that was found elsewhere says where. */
    AUTO_FREE char *shown = strvec_contains(&m->catalog->folders, e->dir)
                                ? str_dup(e->name)
                                : path_for_display(e->path);
    table_cellf(t, "%s%s", shown, e->shape.is_folder ? "/" : "");
    table_cellf(t, e->scores.epoch.known ? "%.6g" : "-", e->scores.epoch.value);
    table_cell_int(t, e->scores.step);
    table_cell(t, units_score(e->scores.loss).text);
    if (metric)
        table_cell(t, str_equal(e->metric, metric) ? units_score(e->scores.score).text : NULL);
    table_cell(t, units_bytes(e->shape.size).text);
    table_cell(t, units_age(clock_now() - e->shape.modified).text);
    table_cell_toned(t, tone_of(e), checkpoint_health_name(e->health));
    AUTO_STRVEC remarks = {0};
    describe(m, e, &remarks);
    AUTO_FREE char *note = strvec_join(&remarks, ", ");
    table_cell(t, note);
}

void checkpoints_render(const catalog *c, const view_style *style, buffer *out) {
    marks m = marks_of(c);
    const catalog_entry *scored = catalog_best_scored(c);
    const char *metric = scored && !str_equal(scored->metric, "loss") ? scored->metric : NULL;
    AUTO_BUFFER headings = {0};
    buffer_add_text(&headings, "CHECKPOINT|EPOCH|STEP|LOSS|");
    for (const char *at = metric; at && *at; at++) {
        bool is_lower = *at >= 'a' && *at <= 'z';
        buffer_add_char(&headings, (char)(*at == '|' ? '_' : is_lower ? *at - 'a' + 'A' : *at));
    }
    buffer_addf(&headings, "%sSIZE|AGE|HEALTH|NOTE", metric ? "|" : "");
    AUTO_TABLE t = table_new(style, headings.data);
    for (size_t i = 0; i < c->count; i++)
        if (catalog_is_shown(&c->entries[i]))
            add_row(&t, &m, &c->entries[i], metric);
    table_render(&t, out);
}

static json_t *entry_to_json(const marks *m, const catalog_entry *e) {
    AUTO_FREE char *location = catalog_location(m->catalog, e);
    json_t *object = json_object();
    jsonx_set_text(object, "name", e->name);
    jsonx_set_text(object, "path", location);
    jsonx_set_text(object, "place", e->place == PLACE_GONE ? "copy" : catalog_place_name(e->place));
    jsonx_set_text(object, "health", checkpoint_health_name(e->health));
    jsonx_set_text(object, "reason", e->reason);
    jsonx_set_text(object, "format", e->format);
    jsonx_set(object, "folder", json_boolean(e->shape.is_folder));
    jsonx_set_int(object, "size", e->shape.size);
    jsonx_set_real(object, "written", e->shape.modified);
    jsonx_set_text(object, "sha256", e->sha256.hex[0] ? e->sha256.hex : NULL);
    jsonx_set(object, "attempt", jsonx_int((opt_int){e->attempt > 0, e->attempt}));
    jsonx_set(object, "epoch", jsonx_real(e->scores.epoch));
    jsonx_set(object, "step", jsonx_int(e->scores.step));
    jsonx_set(object, "loss", jsonx_real(e->scores.loss));
    jsonx_set_text(object, "metric", e->metric);
    jsonx_set(object, "score", jsonx_real(e->scores.score));
    jsonx_set(object, "copied", json_boolean(e->copied));
    jsonx_set(object, "latest", json_boolean(e == m->latest));
    jsonx_set(object, "best", json_boolean(e == m->best));
    jsonx_set_int(object, "save", e->save);
    jsonx_set(object, "removable", json_boolean(catalog_may_change(e)));
    AUTO_STRVEC parts = {0};
    list_hidden_parts(m, e, &parts);
    jsonx_set(object, "parts", jsonx_texts(&parts));
    return object;
}

json_t *checkpoints_to_json(const catalog *c) {
    marks m = marks_of(c);
    json_t *list = json_array();
    for (size_t i = 0; i < c->count; i++)
        if (catalog_is_shown(&c->entries[i]))
            json_array_append_new(list, entry_to_json(&m, &c->entries[i]));
    json_t *object = json_object();
    jsonx_set_text(object, "run", c->run_id);
    jsonx_set_text(object, "best_by", basis_of(&m));
    jsonx_set(object, "checkpoints", list);
    return object;
}

static int64_t bytes_of(const removal *removed) {
    int64_t bytes = 0;
    for (size_t i = 0; i < removed->count; i++)
        bytes += removed->files[i].bytes;
    return bytes;
}

void removal_render(const removal *removed, const view_style *style, buffer *out) {
    AUTO_TABLE t = table_new(style, "SIZE|WOULD GO");
    t.ends_in_prose = true;
    for (size_t i = 0; i < removed->count; i++) {
        AUTO_FREE char *shown = path_for_display(removed->files[i].path);
        table_cell(&t, units_bytes(removed->files[i].bytes).text);
        table_cell(&t, shown);
    }
    table_cell(&t, units_bytes(bytes_of(removed)).text);
    table_cell(&t, "in all");
    table_render(&t, out);
}

json_t *removal_to_json(const strvec *ids, const removal *removed) {
    json_t *paths = json_array();
    for (size_t i = 0; i < removed->count; i++)
        json_array_append_new(paths, jsonx_text(removed->files[i].path));
    return json_pack("{so so sI}", "runs", jsonx_texts(ids), "files", paths, "bytes",
                     (json_int_t)bytes_of(removed));
}
