/* The report's table of settings. */
#include "view/report.h"

#include "base/str.h"
#include "sweep/importance.h"
#include "view/html.h"
#include "view/leaderboard.h"

/* Up to this many runs stand side by side; more get a row each. */
enum { MOST_RUN_COLUMNS = 6 };

static bool differs(const report *gathered, const char *key) {
    const json_t *first = NULL;
    for (size_t i = 0; i < gathered->count; i++) {
        const json_t *values = gathered->runs[i].traits.values;
        first = first ? first : values;
        if (values && !str_equal(json_string_value(json_object_get(values, key)),
                                 json_string_value(json_object_get(first, key))))
            return true;
    }
    return false;
}

/* Those that someone set in any of the runs. */
static void list_keys(const report *gathered, strvec *keys) {
    AUTO_JSON *seen = json_object();
    for (size_t i = 0; i < gathered->count; i++) {
        const strvec *given = &gathered->runs[i].traits.given;
        for (size_t k = 0; k < given->count; k++) {
            if (!json_object_get(seen, given->items[k]))
                strvec_add(keys, given->items[k]);
            json_object_set_new_nocheck(seen, given->items[k], json_true());
        }
    }
    strvec_sort_natural(keys);
}

static void add_value(buffer *out, const report *gathered, const report_run *entry,
                      const char *key) {
    AUTO_FREE char *shown = traits_show(&entry->traits, key, &gathered->secrets);
    html_element(out, "td", "text", shown);
}

static void render_by_key(buffer *out, const report *gathered, const strvec *keys) {
    buffer_add_text(out, "<div class=\"scroll\"><table>\n<tr><th>Key</th>");
    for (size_t i = 0; i < gathered->count; i++)
        report_render_name(out, "th", &gathered->runs[i]);
    for (size_t k = 0; k < keys->count; k++) {
        buffer_add_text(out, "</tr>\n<tr>");
        html_element(out, "td", NULL, keys->items[k]);
        for (size_t i = 0; i < gathered->count; i++)
            add_value(out, gathered, &gathered->runs[i], keys->items[k]);
    }
    buffer_add_text(out, "</tr>\n");
    html_table_close(out);
}

static void render_by_run(buffer *out, const report *gathered, const strvec *keys) {
    buffer_add_text(out, "<div class=\"scroll\"><table>\n<tr><th>Run</th>");
    for (size_t k = 0; k < keys->count; k++)
        html_element(out, "th", NULL, keys->items[k]);
    for (size_t i = 0; i < gathered->count; i++) {
        buffer_add_text(out, "</tr>\n<tr>");
        report_render_name(out, "td", &gathered->runs[i]);
        for (size_t k = 0; k < keys->count; k++)
            add_value(out, gathered, &gathered->runs[i], keys->items[k]);
    }
    buffer_add_text(out, "</tr>\n");
    html_table_close(out);
}

static void render_common(buffer *out, const report *gathered, const strvec *keys) {
    const report_run *entry = gathered->runs;
    while (!entry->traits.values)
        entry++;
    buffer_addf(out, "<details id=\"common\"%s>", gathered->count == 1 ? " open" : "");
    html_elementf(out, "summary", NULL,
                  gathered->count == 1 ? "Settings (%zu)" : "Settings that all share (%zu)",
                  keys->count);
    html_table_open(out, "Key|Value");
    for (size_t k = 0; k < keys->count; k++) {
        buffer_add_text(out, "<tr>");
        html_element(out, "td", NULL, keys->items[k]);
        add_value(out, gathered, entry, keys->items[k]);
        buffer_add_text(out, "</tr>\n");
    }
    html_table_close(out);
    buffer_add_text(out, "</details>\n");
}

static opt_real importance_in(const report *gathered, const char *key) {
    const run_summary *winner = &gathered->winner->summary;
    AUTO_FREE importance_sample *samples = mem_alloc(gathered->count, sizeof *samples);
    size_t count = 0;
    for (size_t i = 0; i < gathered->count; i++) {
        const run_summary *s = &gathered->runs[i].summary;
        const char *value =
            json_string_value(json_object_get(gathered->runs[i].traits.values, key));
        if (value && s->best.known && isfinite(s->best.value) && str_equal(s->sweep, winner->sweep))
            samples[count++] = (importance_sample){value, s->best.value};
    }
    return importance_of(samples, count);
}

/* Only a sweep varies its keys independently of each other. */
static void render_importance(buffer *out, const report *gathered, const strvec *keys) {
    if (!gathered->winner || !gathered->winner->summary.sweep)
        return;
    AUTO_FREE opt_real *shares = mem_alloc(keys->count, sizeof *shares);
    for (size_t k = 0; k < keys->count; k++)
        shares[k] = importance_in(gathered, keys->items[k]);
    AUTO_FREE char *text = leaderboard_describe_importance(keys, shares);
    if (text)
        html_element(out, "p", NULL, text);
}

void report_render_settings(buffer *out, const report *gathered) {
    AUTO_STRVEC keys = {0};
    AUTO_STRVEC different = {0};
    AUTO_STRVEC common = {0};
    list_keys(gathered, &keys);
    for (size_t k = 0; k < keys.count; k++)
        if (!differs(gathered, keys.items[k]))
            strvec_add(&common, keys.items[k]);
    AUTO_FREE const run_traits **all = mem_alloc(gathered->count, sizeof(run_traits *));
    for (size_t i = 0; i < gathered->count; i++)
        all[i] = &gathered->runs[i].traits;
    traits_list_differences(all, gathered->count, &different);
    if (different.count) {
        buffer_add_text(out, "<section id=\"different\"><h2>Settings that differ</h2>\n");
        render_importance(out, gathered, &different);
        if (gathered->count <= MOST_RUN_COLUMNS)
            render_by_key(out, gathered, &different);
        else
            render_by_run(out, gathered, &different);
        buffer_add_text(out, "</section>\n");
    }
    if (common.count)
        render_common(out, gathered, &common);
}
