#include "cli/watch_reading.h"

#include "base/str.h"
#include "os/file.h"
#include "remote/history_copy.h"
#include "remote/run_list.h"
#include "text/display.h"
#include "view/watch.h"

#include <math.h>

/* A long log is read a piece for each frame, so that keys are answered meanwhile. */
enum { READ_BYTES = 4 << 20, LOG_BYTES = 64 << 10, SENT_LOG_LINES = 200 };

void watch_read_runs(watch_reading *w, const char *pinned) {
    summary_list_free(&w->runs);
    w->runs = status_of_runs(STATUS_RECENT);
    for (size_t i = 0; i < w->runs.count; i++)
        pinned = str_equal(w->runs.items[i].id, pinned) ? NULL : pinned;
    run_summary summary = {0};
    if (pinned && status_of_run(pinned, &summary)) {
        w->runs.items = mem_resize(w->runs.items, w->runs.count + 1, sizeof summary);
        w->runs.items[w->runs.count++] = summary;
    }
}

void watch_read_subject(watch_reading *w, const char *id) {
    if (!str_equal(w->run.id, id)) {
        feed_close(&w->feed);
        run_close(&w->run);
        if (id && run_open(&w->run, id, NULL))
            w->feed = feed_open(&w->run, NULL, NULL, NULL);
    }
    if (w->feed)
        run_refresh(&w->run);
    w->behind = w->feed && feed_read(w->feed, &w->run, READ_BYTES);
    buffer_truncate(&w->log, 0);
    const run_attempt *last = run_state_last_attempt(&w->run.state);
    AUTO_STRVEC logs = {0};
    if (last)
        run_list_logs(&w->run, last->number, &logs);
    int64_t size = logs.count ? file_size(logs.items[0]) : 0;
    if (size > 0)
        file_read_range(logs.items[0], size > LOG_BYTES ? size - LOG_BYTES : 0, LOG_BYTES, &w->log,
                        NULL);
}

void watch_reading_free(watch_reading *w) {
    gpu_monitor_stop(&w->gpus);
    feed_close(&w->feed);
    run_close(&w->run);
    summary_list_free(&w->runs);
    buffer_free(&w->log);
}

static void add_subject(const watch_reading *w, size_t metric, json_t *answer) {
    AUTO_HISTORY history =
        w->feed ? score_reader_history(feed_reader(w->feed)) : (score_history){0};
    AUTO_STRVEC lines = {0};
    display_last_log_lines(&w->log, SENT_LOG_LINES, &lines);
    AUTO_FREE char *log = strvec_join(&lines, "\n");
    jsonx_set_text(answer, "subject", w->run.id);
    jsonx_set_text(answer, "log", log);
    jsonx_set(answer, "behind", json_boolean(w->behind));
    jsonx_set(answer, "history",
              history_to_json(&history,
                              known_int(history.count ? (int64_t)(metric % history.count) : 0)));
}

void watch_answer(const json_t *fields, json_t *answer) {
    /* It lasts from one question to the next, and its monitor ends with this process. */
    static watch_reading w;
    static bool has_begun;
    double interval = fmax(jsonx_get_real(fields, "interval").value, 0.1);
    AUTO_FREE char *pinned = jsonx_dup_text(fields, "pinned");
    AUTO_FREE char *subject = jsonx_dup_text(fields, "subject");
    if (!has_begun)
        gpu_monitor_start(&w.gpus, interval);
    has_begun = true;
    gpu_monitor_collect(&w.gpus, interval);
    watch_read_runs(&w, pinned);
    watch_read_subject(&w, subject);
    json_t *runs = json_array();
    for (size_t i = 0; i < w.runs.count; i++)
        json_array_append_new(runs, run_entry_of(&w.runs.items[i]));
    jsonx_set(answer, "runs", runs);
    jsonx_set_text(answer, "host", proc_host_name());
    jsonx_set_text(answer, "trouble", w.runs.trouble ? w.runs.trouble : w.gpus.latest.trouble);
    jsonx_set(answer, "cards", watch_cards_of(&w.gpus.latest, &w.runs));
    add_subject(&w, (size_t)jsonx_get_int(fields, "metric").value, answer);
}
