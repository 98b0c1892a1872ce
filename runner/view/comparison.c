#include "view/comparison.h"

#include "base/str.h"
#include "base/units.h"
#include "text/naming.h"
#include "text/quote.h"
#include "view/runs.h"

enum { KEYS_SHOWN = 12 };

/* The columns that would say nothing are left out. */
typedef struct {
    bool code, energy, tags;
    const char *metric; /* if all scores are of one */
    size_t keys;
} columns;

static columns choose_columns(const comparison *c) {
    columns shown = {.keys = c->keys.count < KEYS_SHOWN ? c->keys.count : KEYS_SHOWN};
    bool is_mixed = false;
    for (size_t i = 0; i < c->count; i++) {
        const run_summary *s = &c->runs[i].summary;
        shown.code |= s->code != NULL;
        shown.energy |= s->joules.known;
        shown.tags |= !str_is_empty(c->runs[i].tags);
        if (!s->metric || !s->best.known)
            continue;
        is_mixed |= shown.metric && !str_equal(shown.metric, s->metric);
        shown.metric = s->metric;
    }
    shown.metric = is_mixed ? NULL : shown.metric;
    return shown;
}

static void list_headings(const comparison *c, const columns *shown, strvec *headings) {
    strvec_split(headings, "RUN STATE", " ");
    for (size_t k = 0; k < shown->keys; k++)
        strvec_add(headings, c->keys.items[k]);
    if (shown->code)
        strvec_add(headings, "CODE");
    strvec_addf(headings, "BEST%s%s", shown->metric ? " " : "", shown->metric ? shown->metric : "");
    strvec_split(headings, shown->energy ? "TOOK ENERGY SIZE" : "TOOK SIZE", " ");
    if (shown->tags)
        strvec_add(headings, "TAGS");
}

static void add_row(table *rows, const comparison *c, const columns *shown, const compared_run *r) {
    const run_summary *s = &r->summary;
    table_cell_run(rows, s->id);
    table_cell_toned(rows, runs_tone(s->status), run_status_name(s->status));
    for (size_t k = 0; k < shown->keys; k++) {
        AUTO_FREE char *value = traits_show(&r->traits, c->keys.items[k], &c->secrets);
        table_cell(rows, value);
    }
    if (shown->code)
        table_cellf(rows, "%.7s", s->code ? s->code : "-");
    if (shown->metric || !s->metric || !s->best.known)
        table_cell(rows, units_score(s->best).text);
    else
        table_cellf(rows, "%s %s", units_score(s->best).text, s->metric);
    opt_real took = summary_seconds(s);
    table_cell(rows, took.known ? units_duration(took.value).text : NULL);
    if (shown->energy)
        table_cell_energy(rows, s->joules);
    table_cell_bytes(rows, r->bytes);
    if (shown->tags)
        table_cell(rows, r->tags);
}

void comparison_render(const comparison *c, const view_style *style, buffer *out) {
    columns shown = choose_columns(c);
    AUTO_STRVEC headings = {0};
    list_headings(c, &shown, &headings);
    AUTO_TABLE rows = table_new_headed(style, &headings);
    for (size_t i = 0; i < c->count; i++)
        add_row(&rows, c, &shown, &c->runs[i]);
    table_render(&rows, out);
    if (c->keys.count > shown.keys)
        buffer_addf(out, "%zu more settings differ; name fewer runs, or use --csv.\n",
                    c->keys.count - shown.keys);
}

/* A negative number is no formula. */
static void add_field(buffer *out, const char *text) {
    double number = 0;
    buffer_add_char(out, ',');
    if (text && number_parse_real(text, &number))
        buffer_add_text(out, text);
    else if (text)
        quote_csv(out, text);
}

static void add_number(buffer *out, opt_real number) {
    buffer_add_char(out, ',');
    if (number.known)
        buffer_addf(out, "%.15g", number.value);
}

void comparison_render_csv(const comparison *c, buffer *out) {
    buffer_add_text(out, "run,state");
    for (size_t k = 0; k < c->keys.count; k++)
        add_field(out, c->keys.items[k]);
    buffer_add_text(out, ",code,metric,best,seconds,energy_j,bytes,tags\n");
    for (const compared_run *r = c->runs; r && r < c->runs + c->count; r++) {
        AUTO_FREE char *id = str_format("%s%s", naming_prefix(), r->summary.id);
        quote_csv(out, id);
        add_field(out, run_status_name(r->summary.status));
        for (size_t k = 0; k < c->keys.count; k++) {
            AUTO_FREE char *value = traits_show(&r->traits, c->keys.items[k], &c->secrets);
            add_field(out, value);
        }
        add_field(out, r->summary.code);
        add_field(out, r->summary.best.known ? r->summary.metric : NULL);
        add_number(out, r->summary.best);
        add_number(out, summary_seconds(&r->summary));
        add_number(out, r->summary.joules);
        add_number(out, (opt_real){r->bytes.known, (double)r->bytes.value});
        add_field(out, r->tags);
        buffer_add_char(out, '\n');
    }
}

json_t *comparison_to_json(const comparison *c) {
    json_t *runs = json_array();
    for (size_t i = 0; i < c->count; i++) {
        json_t *one =
            c->runs[i].json ? json_copy(c->runs[i].json) : summary_to_json(&c->runs[i].summary);
        json_t *differs = json_object();
        for (size_t k = 0; k < c->keys.count; k++) {
            AUTO_FREE char *value = traits_show(&c->runs[i].traits, c->keys.items[k], &c->secrets);
            jsonx_set_text(differs, c->keys.items[k], value);
        }
        jsonx_set(one, "bytes", jsonx_int(c->runs[i].bytes));
        jsonx_set(one, "differs", differs);
        json_array_append_new(runs, one);
    }
    return json_pack("{so}", "runs", runs);
}
