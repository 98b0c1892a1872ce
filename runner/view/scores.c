#include "view/scores.h"

#include "base/str.h"
#include "base/units.h"
#include "text/naming.h"
#include "text/quote.h"
#include "view/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { CURVE_COLUMNS = 78, CURVE_ROWS = 10, MOST_COLUMNS = 6, CSV_PIECE = 64 * 1024 };

#define AUTO_ROWS AUTO(score_rows_free) score_rows

/* A walk that stands before the first of the wanted rows. */
static score_rows first_wanted(const score_history *history, scores_rows wanted) {
    int64_t count = 0;
    if (wanted.last >= 0) {
        AUTO_ROWS all = score_rows_new(history, wanted.by_epoch);
        while (score_rows_next(&all))
            count++;
    }
    score_rows rows = score_rows_new(history, wanted.by_epoch);
    for (; wanted.last >= 0 && count > wanted.last; count--)
        score_rows_next(&rows);
    return rows;
}

static opt_real last_value(const score_series *series) {
    return known_real(series->samples[series->count - 1].value);
}

static void add_position(buffer *out, opt_real epoch, opt_int epochs, opt_int step, opt_int steps) {
    if (epoch.known)
        buffer_addf(out, "epoch %.6g", epoch.value);
    if (epoch.known && epochs.known)
        buffer_addf(out, "/%" PRId64, epochs.value);
    if (step.known)
        buffer_addf(out, "%sstep %" PRId64, epoch.known ? ", " : "", step.value);
    if (step.known && steps.known)
        buffer_addf(out, "/%" PRId64, steps.value);
}

/* Adds a row of the summary unless its text is empty, and empties the text. */
static void add_fact(table *facts, const char *label, buffer *text) {
    table_add_fact(facts, label, buffer_text(text));
    buffer_truncate(text, 0);
}

static void add_loss_and_best(table *facts, const scores_view *view) {
    const score_progress *p = &view->progress;
    AUTO_BUFFER text = {0};
    if (p->loss_points) {
        buffer_addf(&text, "%s to %s over %" PRId64 " point%s", units_score(p->first_loss).text,
                    units_score(p->last_loss).text, p->loss_points, p->loss_points == 1 ? "" : "s");
        if (!str_equal(view->history->loss_source, "loss"))
            buffer_addf(&text, " (%s)", view->history->loss_source);
    }
    add_fact(facts, "loss", &text);
    if (p->best.known) {
        buffer_addf(&text, "%s %s%s", p->metric, units_score(p->best).text,
                    p->best_epoch.known || p->best_step.known ? " at " : "");
        add_position(&text, p->best_epoch, (opt_int){0}, p->best_step, (opt_int){0});
    }
    add_fact(facts, "best", &text);
}

static void render_summary(buffer *out, const view_style *style, const scores_view *view) {
    const score_progress *p = &view->progress;
    AUTO_TABLE facts = table_new(style, "|");
    AUTO_BUFFER text = {0};
    buffer_addf(&text, "%s (%s)", view->source, p->format ? p->format : "no scores");
    add_fact(&facts, "log", &text);
    add_position(&text, p->epoch, p->total_epochs, p->step, p->total_steps);
    if (p->total_epochs.known && view->history->from_zero)
        buffer_add_text(&text, " (epochs count from 0)");
    add_fact(&facts, "reached", &text);
    if (p->steps_per_second.known)
        buffer_addf(&text, "%s steps a second", units_score(p->steps_per_second).text);
    if (p->eta.known)
        buffer_addf(&text, "%s%s to go", text.length ? ", " : "",
                    units_duration(p->eta.value).text);
    add_fact(&facts, "pace", &text);
    add_loss_and_best(&facts, view);
    for (size_t i = 0; i < view->history->count; i++) {
        const score_series *each = &view->history->series[i];
        if (each->validation)
            buffer_addf(&text, "%s%s %s", text.length ? ", " : "", each->name,
                        units_score(last_value(each)).text);
    }
    add_fact(&facts, "validation", &text);
    if (view->failure.cause) {
        table_cell_toned(&facts, TONE_DIM, "failure");
        table_cell_toned(&facts, TONE_BAD, view->failure.cause->summary);
        table_add_fact(&facts, "shown by", view->failure.evidence);
        AUTO_FREE char *advice = naming_advice(view->failure.cause->advice);
        table_add_fact(&facts, "what to do", advice);
    }
    table_render(&facts, out);
}

curve_point *scores_curve_points(const score_history *history, const score_series *series) {
    curve_point *points = mem_alloc(series->count, sizeof *points);
    for (size_t i = 0; i < series->count; i++)
        points[i] =
            (curve_point){score_history_x(history, &series->samples[i]), series->samples[i].value};
    return points;
}

/* The validation loss shares the training loss's chart; another metric has another scale. */
static void render_curve(buffer *out, const view_style *style, const score_history *history) {
    const score_series *main = history->loss ? history->loss : history->metric;
    main = history->trace.count ? &history->trace : main;
    if (!main || main->count < 2)
        return;
    const score_series *second = history->metric;
    bool both = second && second->validation && second != main && strstr(second->name, "loss") &&
                history->scale != SCORE_BY_POINT;
    AUTO_FREE curve_point *main_points = scores_curve_points(history, main);
    AUTO_FREE curve_point *second_points = both ? scores_curve_points(history, second) : NULL;
    curve_line lines[] = {{main_points, main->count, TONE_ACTIVE},
                          {second_points, both ? second->count : 0, TONE_WARNING}};
    /* Braille dots look alike, so only colour can tell two lines apart. */
    both &= style->colour || !style->unicode;
    AUTO_BUFFER chart = {0};
    curve_plot(&chart, style, lines, both ? 2 : 1, score_history_x_name(history),
               style->width && style->width < CURVE_COLUMNS ? style->width : CURVE_COLUMNS,
               CURVE_ROWS);
    if (!chart.length)
        return;
    buffer_add_char(out, '\n');
    style_add(out, style, TONE_ACTIVE, main->name);
    if (both) {
        buffer_add_text(out, style->unicode ? " and " : " (*) and ");
        style_add(out, style, TONE_WARNING, second->name);
        buffer_add_text(out, style->unicode ? "" : " (o)");
    }
    buffer_addf(out, "\n%s", chart.data);
}

/* The loss and the metric, then validation scores, then the rest, while there is room. */
static score_history choose_columns(const score_history *history,
                                    score_series columns[MOST_COLUMNS]) {
    size_t count = 0;
    for (int turn = 0; turn < 3; turn++) {
        for (size_t i = 0; i < history->count && count < MOST_COLUMNS; i++) {
            const score_series *each = &history->series[i];
            bool main = each == history->loss || each == history->metric;
            if (turn == (main ? 0 : each->validation ? 1 : 2))
                columns[count++] = *each;
        }
    }
    return (score_history){.series = columns,
                           .count = count,
                           .scale = history->scale,
                           .epoch_steps = history->epoch_steps};
}

static void render_rows(buffer *out, const view_style *style, const scores_view *view,
                        scores_rows wanted) {
    const score_history *history = view->history;
    if (!history->count || !wanted.last)
        return;
    score_series columns[MOST_COLUMNS];
    score_history shown = choose_columns(history, columns);
    size_t count = shown.count;
    bool epochs = view->progress.epoch.known;
    bool steps = view->progress.step.known;
    AUTO_BUFFER headings = {0};
    buffer_addf(&headings, "%s%s", epochs ? "EPOCH|" : "", steps ? "STEP|" : "");
    for (size_t i = 0; i < count; i++)
        buffer_addf(&headings, "%s%s", i ? "|" : "", columns[i].name);
    AUTO_TABLE list = table_new(style, headings.data);
    for (AUTO_ROWS rows = first_wanted(&shown, wanted); score_rows_next(&rows);) {
        if (epochs)
            table_cellf(&list, isnan(rows.at.epoch) ? "-" : "%.6g", rows.at.epoch);
        if (steps)
            table_cell_int(&list, score_step(rows.at));
        for (size_t i = 0; i < count; i++)
            table_cell(&list, units_score(rows.values[i]).text);
    }
    buffer_add_char(out, '\n');
    table_render(&list, out);
    if (count < history->count)
        buffer_addf(out, "(%zu more columns with --csv)\n", history->count - count);
}

static void render_timers(buffer *out, const view_style *style, const score_history *history) {
    if (!history->timer_count)
        return;
    AUTO_TABLE list = table_new(style, "TIMER|COUNT|SECONDS|JOULES");
    for (size_t i = 0; i < history->timer_count; i++) {
        const score_timer *timer = &history->timers[i];
        table_cell(&list, timer->name);
        table_cellf(&list, "%" PRId64, timer->count);
        table_cell(&list, units_score(known_real(timer->seconds)).text);
        table_cell(&list, units_score(timer->joules).text);
    }
    buffer_add_char(out, '\n');
    table_render(&list, out);
}

void scores_render(buffer *out, const view_style *style, const scores_view *view,
                   scores_rows rows) {
    render_summary(out, style, view);
    render_curve(out, style, view->history);
    render_rows(out, style, view, rows);
    render_timers(out, style, view->history);
}

/* An error that stands in for the loss, such as ppl, is there under its own name too. */
static json_t *last_values_json(const score_history *history, bool validation) {
    json_t *values = json_object();
    for (size_t i = 0; i < history->count; i++)
        if (history->series[i].validation == validation)
            jsonx_set(values, history->series[i].name, jsonx_real(last_value(&history->series[i])));
    if (!validation && history->loss && !strstr(history->loss_source, "loss"))
        jsonx_set(values, history->loss_source, jsonx_real(last_value(history->loss)));
    return values;
}

static json_t *timers_json(const score_history *history) {
    json_t *timers = json_object();
    for (size_t i = 0; i < history->timer_count; i++) {
        const score_timer *timer = &history->timers[i];
        json_t *entry = json_object();
        jsonx_set_int(entry, "count", timer->count);
        jsonx_set_real(entry, "seconds", timer->seconds);
        jsonx_set(entry, "joules", jsonx_real(timer->joules));
        jsonx_set(timers, timer->name, entry);
    }
    return timers;
}

static json_t *best_json(const score_progress *p) {
    if (!p->best.known)
        return json_null();
    json_t *best = json_object();
    jsonx_set_text(best, "metric", p->metric);
    jsonx_set(best, "value", jsonx_real(p->best));
    jsonx_set(best, "epoch", jsonx_whole_or_real(p->best_epoch));
    jsonx_set(best, "step", jsonx_int(p->best_step));
    return best;
}

json_t *scores_json(const scores_view *view) {
    const score_progress *p = &view->progress;
    const failure_cause *cause = view->failure.cause;
    json_t *object = json_object();
    jsonx_set_text(object, "format", p->format);
    jsonx_set_int(object, "loss_points", p->loss_points);
    jsonx_set(object, "first_loss", jsonx_real(p->first_loss));
    jsonx_set(object, "last_loss", jsonx_real(p->last_loss));
    jsonx_set(object, "last_epoch", jsonx_whole_or_real(p->epoch));
    jsonx_set(object, "last_step", jsonx_int(p->step));
    jsonx_set(object, "total_epochs", jsonx_int(p->total_epochs));
    jsonx_set(object, "total_steps", jsonx_int(p->total_steps));
    jsonx_set(object, "best", best_json(p));
    jsonx_set(object, "training", last_values_json(view->history, false));
    jsonx_set(object, "validation", last_values_json(view->history, true));
    jsonx_set_text(object, "failure", cause ? cause->name : NULL);
    jsonx_set_text(object, "failure_line", *view->failure.evidence ? view->failure.evidence : NULL);
    jsonx_set_text(object, "failure_advice", cause ? cause->advice : NULL);
    jsonx_set_int(object, "ambiguous_lines", p->ambiguous_lines);
    jsonx_set(object, "timers", timers_json(view->history));
    return object;
}

json_t *scores_rows_json(const score_history *history, scores_rows wanted) {
    json_t *list = json_array();
    for (AUTO_ROWS rows = first_wanted(history, wanted); score_rows_next(&rows);) {
        json_t *row = json_object();
        for (size_t i = 0; i < history->count; i++)
            if (rows.values[i].known)
                jsonx_set(row, history->series[i].name, jsonx_real(rows.values[i]));
        jsonx_set(row, "epoch", jsonx_whole_or_real(score_epoch(rows.at)));
        jsonx_set(row, "step", jsonx_int(score_step(rows.at)));
        json_array_append_new(list, row);
    }
    return list;
}

/* As short as stays exact. */
static void add_number(buffer *out, opt_real number) {
    if (!number.known)
        return;
    char text[32] = "nan";
    for (int digits = 15; digits <= 17 && !isnan(number.value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number.value);
        if (strtod(text, NULL) == number.value)
            break;
    }
    buffer_add_text(out, text);
}

bool scores_csv(const score_history *history, scores_rows wanted,
                bool (*write)(const buffer *text)) {
    AUTO_BUFFER out = {0};
    buffer_add_text(&out, "epoch,step");
    for (size_t i = 0; i < history->count; i++) {
        buffer_add_char(&out, ',');
        quote_csv(&out, history->series[i].name);
    }
    buffer_add_char(&out, '\n');
    for (AUTO_ROWS rows = first_wanted(history, wanted); score_rows_next(&rows);) {
        add_number(&out, score_epoch(rows.at));
        buffer_addf(&out, rows.at.step < 0 ? "," : ",%" PRId64, rows.at.step);
        for (size_t i = 0; i < history->count; i++) {
            buffer_add_char(&out, ',');
            add_number(&out, rows.values[i]);
        }
        buffer_add_char(&out, '\n');
        if (out.length < CSV_PIECE)
            continue;
        if (!write(&out))
            return false;
        buffer_truncate(&out, 0);
    }
    return write(&out);
}
