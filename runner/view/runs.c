#include "view/runs.h"

#include "base/str.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/path.h"
#include "text/display.h"
#include "text/naming.h"
#include "view/curve.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

tone runs_tone(run_status status) {
    static const tone tones[] = {
        [RUN_QUEUED] = TONE_WARNING, [RUN_RUNNING] = TONE_ACTIVE,  [RUN_PAUSED] = TONE_WARNING,
        [RUN_FINISHED] = TONE_GOOD,  [RUN_FAILED] = TONE_BAD,      [RUN_STOPPED] = TONE_PLAIN,
        [RUN_LOST] = TONE_BAD,       [RUN_UNKNOWN] = TONE_WARNING,
    };
    return tones[status];
}

void runs_describe_position(const run_summary *s, buffer *out) {
    opt_int total = s->epoch.known ? s->total_epochs : s->total_steps;
    /* Counted from 0, the last of six epochs is number 5. */
    bool did_all = s->status == RUN_FINISHED && s->epoch.known &&
                   s->epoch.value + 1 == (double)total.value &&
                   s->fraction.value * (double)total.value > s->epoch.value + 0.5;
    if (did_all)
        buffer_addf(out, "%" PRId64, total.value);
    else if (s->epoch.known)
        buffer_addf(out, "%.*f", s->epoch.value == floor(s->epoch.value) ? 0 : 2, s->epoch.value);
    else if (s->step.known)
        buffer_addf(out, "step %" PRId64, s->step.value);
    else
        buffer_add_char(out, '-');
    if (total.known && (s->epoch.known || s->step.known))
        buffer_addf(out, "/%" PRId64, total.value);
}

/* Of "stopped on request", " on request"; NULL for a reason that does not repeat the state. */
static const char *rest_of_reason(const run_summary *s) {
    const char *rest = s->reason ? str_after(s->reason, run_status_name(s->status)) : NULL;
    return rest && *rest == ' ' ? rest : NULL;
}

void runs_describe_reason(const run_summary *s, buffer *out) {
    const char *rest = rest_of_reason(s);
    if (!s->reason)
        return;
    buffer_add_text(out, rest ? "" : ": ");
    AUTO_FREE char *reason = naming_advice(rest ? rest : s->reason);
    display_add_lines(out, reason);
}

void runs_add_note(table *rows, const run_summary *s) {
    AUTO_FREE char *note = naming_advice(s->reason ? s->reason : "");
    table_cellf(rows, "%.*s", (int)strcspn(note, "\n"), note);
}

static void add_row(table *rows, const run_summary *s, double now, buffer *scratch) {
    table_cell_run(rows, s->id);
    table_cell_toned(rows, runs_tone(s->status), run_status_name(s->status));
    table_cell(rows, s->gpus && !*s->gpus ? "cpu" : s->gpus);
    buffer_truncate(scratch, 0);
    runs_describe_position(s, scratch);
    table_cell(rows, scratch->data);
    table_cell(rows, units_score(s->loss).text);
    table_cell(rows, units_score(s->best).text);
    buffer_truncate(scratch, 0);
    buffer_add_text(scratch, s->checkpoint ? path_name(s->checkpoint) : "-");
    if (s->checkpoint && s->checkpoint_written.known)
        buffer_addf(scratch, ", %s", units_age(now - s->checkpoint_written.value).text);
    table_cell(rows, scratch->data);
    table_cell(rows, s->eta.known ? units_duration(s->eta.value).text : NULL);
    table_cell_energy(rows, s->joules);
    runs_add_note(rows, s);
}

void runs_render_table(const summary_list *runs, const view_style *style, buffer *out) {
    AUTO_TABLE rows = table_new(style, "RUN|STATE|GPUS|EPOCH|LOSS|BEST|CHECKPOINT|ETA|ENERGY|NOTE");
    rows.ends_in_prose = true;
    AUTO_BUFFER scratch = {0};
    double now = clock_now();
    for (size_t i = 0; i < runs->count; i++)
        add_row(&rows, &runs->items[i], now, &scratch);
    table_render(&rows, out);
}

json_t *runs_to_json(const summary_list *runs) {
    json_t *array = json_array();
    for (size_t i = 0; i < runs->count; i++)
        json_array_append_new(array, summary_to_json(&runs->items[i]));
    return array;
}

static void add_sparkline(const char *curve, const view_style *style, buffer *out) {
    double values[SCORE_RECENT];
    size_t count = 0;
    for (char *end = NULL; *curve && count < COUNT_OF(values); curve = end) {
        values[count++] = strtod(curve, &end);
        if (end == curve)
            return;
    }
    if (count > 1) {
        buffer_add_char(out, ' ');
        curve_sparkline(out, style, values, count);
    }
}

static void add_score(const char *name, opt_real value, buffer *out) {
    if (!name || !value.known)
        return;
    buffer_add_text(out, out->length ? "  " : "");
    display_add(out, name);
    buffer_addf(out, " %s", units_score(value).text);
}

void runs_render_progress(const run_summary *s, const view_style *style, buffer *out) {
    AUTO_BUFFER line = {0};
    if (s->epoch.known || s->step.known) {
        buffer_add_text(&line, s->epoch.known ? "epoch " : "");
        runs_describe_position(s, &line);
        if (style->terminal && s->fraction.known) {
            buffer_add_char(&line, ' ');
            style_add_bar(&line, style, s->fraction.value, style->width >= 100 ? 20 : 10);
        }
    }
    add_score("loss", s->loss, &line);
    if (style->terminal && s->loss.known && s->curve)
        add_sparkline(s->curve, style, &line);
    add_score(s->headline, s->headline_value, &line);
    if (line.length && s->eta.known)
        buffer_addf(&line, "  eta %s", units_duration(s->eta.value).text);
    buffer_add(out, line.data, line.length);
}

void runs_render_running(const run_summary *s, buffer *out) {
    display_add(out, naming_prefix());
    display_add(out, s->id);
    buffer_add_text(out, " is running");
    if (s->gpus) {
        buffer_add_text(out, *s->gpus ? " on GPU " : " on the CPU");
        display_add(out, s->gpus);
    }
}

void runs_render_headline(const run_summary *s, const view_style *style, buffer *out) {
    display_add(out, naming_prefix());
    display_add(out, s->id);
    buffer_add_char(out, ' ');
    style_add(out, style, runs_tone(s->status), run_status_name(s->status));
    opt_real took = summary_seconds(s);
    if (s->ended.known && took.known)
        buffer_addf(out, " after %s", units_duration(took.value).text);
    runs_describe_reason(s, out);
    buffer_add_char(out, '\n');
}
