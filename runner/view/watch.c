#include "view/watch.h"

#include "os/clock.h"
#include "os/proc.h"
#include "text/display.h"
#include "view/scores.h"

#include <string.h>

enum { LEAST_CURVE_ROWS = 5, LEAST_LOG_ROWS = 3, MOST_CURVE_ROWS = 18, AXIS_ROWS = 2 };

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t less(size_t amount, size_t taken) {
    return amount - smaller(amount, taken);
}

static size_t count_lines(const buffer *text) {
    size_t count = 0;
    for (size_t i = 0; i < text->length; i++)
        count += text->data[i] == '\n';
    return count;
}

/* ── title ───────── note ── */
static void render_rule(buffer *out, const view_style *style, const char *title, const char *note) {
    const char *dash = style->unicode ? "─" : "-";
    AUTO_BUFFER line = {0};
    AUTO_BUFFER filler = {0};
    style_add(&line, style, TONE_DIM, dash);
    buffer_add_char(&line, ' ');
    style_add(&line, style, TONE_BOLD, title);
    buffer_add_char(&line, ' ');
    AUTO_FREE char *ending = str_format(*note ? " %s %s" : "%s%s", note, dash);
    buffer_add_repeated(&filler, dash,
                        less(style->width, display_width(line.data) + display_width(ending)));
    buffer_add_text(&filler, ending);
    style_add(&line, style, TONE_DIM, filler.data);
    buffer_addf(out, "%s\n", line.data);
}

static void render_heading(buffer *out, const view_style *style, const watch_frame *frame) {
    const summary_list *runs = frame->runs;
    AUTO_BUFFER note = {0};
    for (run_status status = RUN_QUEUED; status <= RUN_UNKNOWN; status++) {
        size_t count = 0;
        for (size_t i = 0; i < runs->count; i++)
            count += runs->items[i].status == status;
        if (count)
            buffer_addf(&note, "%zu %s, ", count, run_status_name(status));
    }
    short_text now = units_moment(clock_now());
    const char *space = strchr(now.text, ' ');
    buffer_add_text(&note, space ? space + 1 : now.text);
    AUTO_FREE char *title =
        str_format("runner on %s", frame->place ? frame->place : proc_host_name());
    render_rule(out, style, title, note.data);
}

static void render_curve(buffer *out, const view_style *style, size_t rows,
                         const watch_frame *frame) {
    const score_history *history = frame->history;
    const score_series *series = &history->series[frame->metric % history->count];
    AUTO_FREE curve_point *points = scores_curve_points(history, series);
    AUTO_FREE char *title = str_format("%s %s %s", frame->subject, series->name,
                                       units_score(known_real(points[series->count - 1].y)).text);
    AUTO_FREE char *note =
        str_format("metric %zu of %zu", frame->metric % history->count + 1, history->count);
    render_rule(out, style, title, history->count > 1 ? note : "");
    curve_plot(out, style, &(curve_line){points, series->count, TONE_ACTIVE}, 1,
               score_history_x_name(history), less(style->width, 1), rows - 1 - AXIS_ROWS);
}

static void render_log(buffer *out, const view_style *style, size_t rows,
                       const watch_frame *frame) {
    AUTO_FREE char *title = str_format("%s log", frame->subject);
    /* The table seldom has room for all of the reason. */
    const char *reason = frame->runs->items[frame->chosen].reason;
    render_rule(out, style, title, reason ? reason : "");
    AUTO_STRVEC lines = {0};
    display_last_log_lines(frame->log, rows - 1, &lines);
    for (size_t i = 0; i < lines.count; i++) {
        buffer_add_char(out, ' ');
        display_add(out, lines.items[i]);
        buffer_add_char(out, '\n');
    }
}

static void render_keys(buffer *out, const view_style *style, const watch_frame *frame) {
    const char *const keys[][2] = {{style->unicode ? "↑↓" : "j/k", "choose"},
                                   {"s", "stop"},
                                   {"p", "pause"},
                                   {"r", "resume"},
                                   {"m", "metric"},
                                   {"l", frame->only_log ? "back" : "log"},
                                   {"q", "quit"}};
    buffer_add_char(out, ' ');
    if (frame->message)
        style_add(out, style, frame->message_tone, frame->message);
    for (size_t i = 0; !frame->message && i < COUNT_OF(keys); i++) {
        style_add(out, style, TONE_ACTIVE, keys[i][0]);
        buffer_addf(out, " %s   ", keys[i][1]);
    }
    buffer_add_char(out, '\n');
}

/* The GPUs and the runs get what they need, as long as that leaves room for a curve and a log. */
static void render_tables(buffer *out, const view_style *style, size_t rows,
                          const watch_frame *frame) {
    size_t room = less(rows, LEAST_CURVE_ROWS + LEAST_LOG_ROWS);
    room = room < rows / 2 ? rows / 2 : room;
    AUTO_BUFFER gpus = {0};
    watch_render_gpus(&gpus, style, less(room, smaller(frame->runs->count, 3) + 2), frame);
    room = less(room, count_lines(&gpus));
    buffer_add_text(out, buffer_text(&gpus));
    if (gpus.length && rows > 24 && room > 2) {
        buffer_add_char(out, '\n');
        room--;
    }
    watch_render_runs(out, style, smaller(room, 2 + rows / 4), frame);
}

void watch_render(buffer *out, const view_style *style, size_t rows, const watch_frame *frame) {
    AUTO_BUFFER body = {0};
    size_t room = less(rows, 1);
    if (room)
        render_heading(&body, style, frame);
    if (!frame->only_log)
        render_tables(&body, style, less(room, 1), frame);
    size_t left = less(room, count_lines(&body));
    if (frame->subject && frame->history->count && !frame->only_log &&
        left >= LEAST_CURVE_ROWS + LEAST_LOG_ROWS)
        render_curve(&body, style,
                     smaller(smaller(left * 2 / 3, left - LEAST_LOG_ROWS), MOST_CURVE_ROWS), frame);
    left = less(room, count_lines(&body));
    if (frame->subject && left)
        render_log(&body, style, left, frame);
    buffer_add_repeated(&body, "\n", less(room, count_lines(&body)));
    buffer_add_text(out, buffer_text(&body));
    render_keys(out, style, frame);
}
