#include "view/checkpoints.h"

#include "base/str.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/path.h"
#include "view/table.h"

typedef struct {
    const catalog *catalog;
    const catalog_entry *latest, *best;
} marks;

static marks marks_of(const catalog *c) {
    return (marks){c, catalog_latest(c), catalog_best(c)};
}

static void describe(const marks *m, const catalog_entry *e, strvec *remarks) {
    AUTO_FREE char *location = catalog_location(m->catalog, e);
    AUTO_FREE char *shown = path_for_display(location);
    if (e == m->latest)
        strvec_add(remarks, "latest");
    if (e == m->best)
        strvec_add(remarks, "best");
    if (e->reason)
        strvec_add(remarks, e->reason);
    else if (catalog_has_diverged(e))
        strvec_add(remarks, "the loss was not finite");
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
    table_cellf(t, "%s%s", e->name, e->shape.is_folder ? "/" : "");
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
    const char *metric = m.best && !str_equal(m.best->metric, "loss") ? m.best->metric : NULL;
    AUTO_BUFFER headings = {0};
    buffer_add_text(&headings, "CHECKPOINT|EPOCH|STEP|LOSS|");
    for (const char *at = metric; at && *at; at++) {
        bool is_lower = *at >= 'a' && *at <= 'z';
        buffer_add_char(&headings, (char)(*at == '|' ? '_' : is_lower ? *at - 'a' + 'A' : *at));
    }
    buffer_addf(&headings, "%sSIZE|AGE|HEALTH|NOTE", metric ? "|" : "");
    AUTO_TABLE t = table_new(style, headings.data);
    for (size_t i = 0; i < c->count; i++)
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
    return object;
}

json_t *checkpoints_to_json(const catalog *c) {
    marks m = marks_of(c);
    json_t *list = json_array();
    for (size_t i = 0; i < c->count; i++)
        json_array_append_new(list, entry_to_json(&m, &c->entries[i]));
    json_t *object = json_object();
    jsonx_set_text(object, "run", c->run_id);
    jsonx_set(object, "checkpoints", list);
    return object;
}
