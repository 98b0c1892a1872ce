#include "view/leaderboard.h"

#include "base/str.h"
#include "base/units.h"
#include "text/display.h"
#include "text/naming.h"
#include "view/runs.h"
#include "view/table.h"

#include <inttypes.h>
#include <string.h>

enum { PLANNED_ROWS = 30 };

static char *key_of(const char *assignment) {
    return str_ndup(assignment, strcspn(assignment, "="));
}

static void list_differing_keys(const sweep_board *board, strvec *keys) {
    const strvec *first = &board->rows[0].trial->values;
    for (size_t k = 0; k < first->count; k++) {
        bool differs = board->row_count == 1;
        for (size_t i = 1; i < board->row_count && !differs; i++)
            differs = !strvec_contains(&board->rows[i].trial->values, first->items[k]);
        if (differs)
            strvec_adopt(keys, key_of(first->items[k]));
    }
}

static void add_speed(table *t, const run_summary *s) {
    double seconds = summary_seconds(s).value;
    if (s->steps_per_second.known)
        table_cellf(t, "%s steps/s", units_score(s->steps_per_second).text);
    else if (summary_seconds(s).known && s->epoch.value > 0 && seconds > 0)
        table_cellf(t, "%s s/epoch", units_score(known_real(seconds / s->epoch.value)).text);
    else
        table_cell(t, NULL);
}

static void add_row(table *t, const sweep_board *board, const sweep_row *row, const strvec *keys) {
    const char *metric = board->rows[0].summary.metric;
    const run_summary *s = &row->summary;
    table_cell_run(t, s->id);
    table_cell_toned(t, runs_tone(s->status), run_status_name(s->status));
    for (size_t k = 0; k < keys->count; k++)
        table_cell(t, strvec_lookup(&row->trial->values, keys->items[k]));
    table_cell(t, str_equal(s->metric, metric) ? units_score(s->best).text : NULL);
    if (board->averaged)
        table_cell(t, units_score(row->mean).text);
    AUTO_BUFFER position = {0};
    runs_describe_position(s, &position);
    table_cell(t, position.data);
    add_speed(t, s);
    table_cell_bytes(t, s->peak_gpu_bytes);
    table_cell_energy(t, s->joules);
    runs_add_note(t, s);
}

static void render_importance(const sweep_board *board, const strvec *keys, buffer *out) {
    AUTO_FREE opt_real *shares = mem_alloc(keys->count, sizeof *shares);
    for (size_t k = 0; k < keys->count; k++)
        shares[k] = sweep_board_importance(board, keys->items[k]);
    AUTO_FREE char *text = leaderboard_describe_importance(keys, shares);
    if (text) {
        display_add(out, text);
        buffer_add_char(out, '\n');
    }
}

char *leaderboard_describe_importance(const strvec *keys, const opt_real *shares) {
    AUTO_STRVEC parts = {0};
    for (long percent = 100; percent > 0; percent--)
        for (size_t k = 0; k < keys->count; k++)
            if (lround(100 * shares[k].value) == percent)
                strvec_addf(&parts, "%s %ld%%", keys->items[k], percent);
    AUTO_FREE char *listed = strvec_join(&parts, ", ");
    return parts.count
               ? str_format(
                     "Keys that mattered, by the share of the ranking that each explains: %s",
                     listed)
               : NULL;
}

void leaderboard_render(const sweep_board *board, size_t most, const view_style *style,
                        buffer *out) {
    if (!board->row_count)
        return;
    const char *metric = board->rows[0].summary.metric;
    AUTO_STRVEC keys = {0};
    AUTO_STRVEC headings = {0};
    list_differing_keys(board, &keys);
    strvec_split(&headings, "RUN|STATE", "|");
    strvec_extend(&headings, &keys);
    strvec_addf(&headings, "BEST%s%s", metric ? " " : "", metric ? metric : "");
    if (board->averaged)
        strvec_addf(&headings, "MEAN OVER %s", board->averaged);
    strvec_split(&headings, "EPOCH|SPEED|PEAK MEMORY|ENERGY|NOTE", "|");
    AUTO_TABLE t = table_new_headed(style, &headings);
    t.ends_in_prose = true;
    for (size_t i = 0; i < board->row_count && i < most; i++)
        add_row(&t, board, &board->rows[i], &keys);
    table_render(&t, out);
    if (board->row_count > most) {
        AUTO_FREE char *more = str_format("and %zu more; `runner status %s` lists them all\n",
                                          board->row_count - most, board->sweep.id);
        AUTO_FREE char *advice = naming_advice(more);
        display_add_lines(out, advice);
    }
    render_importance(board, &keys, out);
}

void leaderboard_render_warnings(const run *sweep, buffer *out) {
    for (size_t i = 0; i < sweep->state.note_count; i++) {
        if (sweep->state.notes[i].level == NOTE_WARNING) {
            display_add_lines(out, sweep->state.notes[i].text);
            buffer_add_char(out, '\n');
        }
    }
}

static json_t *values_to_json(const strvec *assignments) {
    json_t *values = json_object();
    for (size_t i = 0; i < assignments->count; i++) {
        AUTO_FREE char *key = key_of(assignments->items[i]);
        jsonx_set_text(values, key, strvec_lookup(assignments, key));
    }
    return values;
}

static json_t *importance_to_json(const sweep_board *board) {
    json_t *shares = json_object();
    AUTO_STRVEC keys = {0};
    if (board->row_count)
        list_differing_keys(board, &keys);
    for (size_t k = 0; k < keys.count; k++)
        jsonx_set(shares, keys.items[k], jsonx_real(sweep_board_importance(board, keys.items[k])));
    return shares;
}

json_t *leaderboard_to_json(const sweep_board *board) {
    json_t *runs = json_array();
    for (size_t i = 0; i < board->row_count; i++) {
        const sweep_row *row = &board->rows[i];
        json_t *object = summary_to_json(&row->summary);
        jsonx_set(object, "values", values_to_json(&row->trial->values));
        jsonx_set(object, "mean", board->averaged ? jsonx_real(row->mean) : NULL);
        jsonx_set(object, "cut_at", row->trial->cut ? json_integer(row->trial->rung) : json_null());
        jsonx_set(object, "steps_per_second", jsonx_real(row->summary.steps_per_second));
        jsonx_set(object, "peak_gpu_bytes", jsonx_int(row->summary.peak_gpu_bytes));
        json_array_append_new(runs, object);
    }
    json_t *report = json_object();
    jsonx_set(report, "sweep", summary_to_json(&board->sweep));
    jsonx_set(report, "runs", runs);
    jsonx_set(report, "importance", importance_to_json(board));
    return report;
}

void leaderboard_render_plan(const sweep_space *space, const sweep_plan *plan,
                             const view_style *style, buffer *out) {
    AUTO_STRVEC headings = {0};
    strvec_add(&headings, "TRIAL");
    for (size_t k = 0; k < space->axis_count; k++)
        strvec_add(&headings, space->axes[k].key);
    AUTO_TABLE t = table_new_headed(style, &headings);
    t.ends_in_prose = true;
    size_t shown = 0;
    for (; shown < plan->count && shown < PLANNED_ROWS; shown++) {
        table_cellf(&t, "%zu", shown + 1);
        for (size_t k = 0; k < space->axis_count; k++)
            table_cell(&t, strvec_lookup(&plan->trials[shown], space->axes[k].key));
    }
    table_render(&t, out);
    if (space->trials > (int64_t)shown)
        buffer_addf(out, "and %" PRId64 " more%s\n", space->trials - (int64_t)shown,
                    space->learns ? ", chosen by the scores so far" : "");
}

json_t *leaderboard_plan_to_json(const sweep_plan *plan) {
    json_t *trials = json_array();
    for (size_t i = 0; i < plan->count; i++)
        json_array_append_new(trials, values_to_json(&plan->trials[i]));
    return trials;
}
