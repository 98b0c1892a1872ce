#include "cli/watcher.h"

#include "base/str.h"
#include "cli/screen.h"
#include "cli/watch_actions.h"
#include "history/feed.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "view/watch.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* A long log is read a piece for each frame, so that keys are answered meanwhile. */
enum { READ_BYTES = 4 << 20, LOG_BYTES = 64 << 10 };

typedef struct {
    double interval;
    gpu_monitor gpus;
    summary_list runs;
    size_t chosen;
    char *chosen_id;
    const char *pinned_id; /* listed even if it is not recent */
    run run;               /* whose curve and log are shown */
    run_feed *feed;
    bool behind;
    buffer log;
    size_t metric;
    bool only_log;
    char *stopping; /* the run that the question on the screen is about */
    watch_actions actions;
    bool done;
} watcher;

static int compare_active_first(const void *a, const void *b) {
    const run_summary *p = a;
    const run_summary *q = b;
    int order = run_status_has_ended(p->status) - run_status_has_ended(q->status);
    return order ? order
                 : (p->created.value < q->created.value) - (p->created.value > q->created.value);
}

static size_t position_of(const summary_list *runs, const char *id) {
    size_t i = 0;
    while (i < runs->count && !str_equal(runs->items[i].id, id))
        i++;
    return i;
}

static void list_runs(watcher *w) {
    summary_list_free(&w->runs);
    w->runs = status_of_runs(STATUS_RECENT);
    run_summary pinned = {0};
    if (w->pinned_id && position_of(&w->runs, w->pinned_id) == w->runs.count &&
        status_of_run(w->pinned_id, &pinned)) {
        w->runs.items = mem_resize(w->runs.items, w->runs.count + 1, sizeof pinned);
        w->runs.items[w->runs.count++] = pinned;
    }
    qsort(w->runs.items, w->runs.count, sizeof pinned, compare_active_first);
    w->chosen = position_of(&w->runs, w->chosen_id);
    w->chosen = w->chosen < w->runs.count ? w->chosen : 0;
}

static void read_chosen(watcher *w) {
    const run_summary *chosen = w->runs.count ? &w->runs.items[w->chosen] : &(run_summary){0};
    const char *subject = chosen->kind ? chosen->leader : chosen->id;
    str_replace(&w->chosen_id, chosen->id);
    if (!str_equal(w->run.id, subject)) {
        feed_close(&w->feed);
        run_close(&w->run);
        if (subject && run_open(&w->run, subject, NULL))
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

static void draw(watcher *w) {
    AUTO_HISTORY history =
        w->feed ? score_reader_history(feed_reader(w->feed)) : (score_history){0};
    AUTO_FREE char *question =
        w->stopping ? str_format("Stop %s? Press y to stop it, any other key not to.", w->stopping)
                    : NULL;
    const char *trouble = w->runs.trouble;
    watch_frame frame = {.gpus = &w->gpus.latest,
                         .runs = &w->runs,
                         .chosen = w->chosen,
                         .subject = w->run.id,
                         .history = &history,
                         .metric = w->metric,
                         .log = &w->log,
                         .only_log = w->only_log,
                         .message = question  ? question
                                    : trouble ? trouble
                                              : w->actions.message,
                         .message_tone =
                             question || trouble ? TONE_WARNING : w->actions.message_tone};
    size_t rows = 0;
    view_style style = screen_style(&rows);
    AUTO_BUFFER text = {0};
    watch_render(&text, &style, rows, &frame);
    screen_draw(text.data);
}

static void choose(watcher *w, size_t position) {
    if (position >= w->runs.count)
        return;
    w->chosen = position;
    str_replace(&w->chosen_id, w->runs.items[position].id);
}

static void take_key(watcher *w, int key) {
    AUTO_FREE char *stopping = TAKE(w->stopping);
    str_replace(&w->actions.message, NULL);
    if (stopping && (key == 'y' || key == 'Y'))
        watch_actions_start(&w->actions, "stop", "--no-wait", stopping);
    else if (stopping)
        return;
    else if (key == 'q' || key == 'Q')
        w->done = true;
    else if (key == SCREEN_UP || key == 'k')
        choose(w, w->chosen - 1);
    else if (key == SCREEN_DOWN || key == 'j')
        choose(w, w->chosen + 1);
    else if (key == SCREEN_FIRST || key == SCREEN_LAST)
        choose(w, key == SCREEN_FIRST ? 0 : w->runs.count - 1);
    else if (key == 'm')
        w->metric++;
    else if (key == 'l')
        w->only_log = !w->only_log;
    else if (key == 's')
        w->stopping = str_dup(w->chosen_id);
    else if (key == 'p' && w->chosen_id)
        watch_actions_start(&w->actions, "pause", NULL, w->chosen_id);
    else if (key == 'r' && w->chosen_id)
        watch_actions_start(&w->actions, "resume", "--detach", w->chosen_id);
}

static void take_signal(watcher *w, int number) {
    if (number == SIGTSTP) {
        screen_leave();
        raise(SIGSTOP);
    }
    w->done |= number != SIGTSTP && number != SIGWINCH && number != SIGCHLD;
}

static void watch_until_done(watcher *w, int signal_fd) {
    while (!w->done) {
        gpu_monitor_collect(&w->gpus, w->interval);
        watch_actions_collect(&w->actions);
        list_runs(w);
        read_chosen(w);
        draw(w);
        /* Only the GPUs' first readings are worth a frame of their own. */
        struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0},
                                   {signal_fd, POLLIN, 0},
                                   {w->gpus.has_spoken ? -1 : w->gpus.fd, POLLIN, 0}};
        poll(sources, COUNT_OF(sources), w->behind ? 0 : clock_poll_timeout(w->interval));
        w->done |= (sources[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
        for (int key; !w->done && sources[0].revents && (key = screen_next_key()) != SCREEN_NO_KEY;)
            take_key(w, key);
        for (int number; (number = signals_next(signal_fd));)
            take_signal(w, number);
    }
}

static void watcher_free(watcher *w) {
    watch_actions_free(&w->actions);
    gpu_monitor_stop(&w->gpus);
    feed_close(&w->feed);
    run_close(&w->run);
    summary_list_free(&w->runs);
    buffer_free(&w->log);
    free(w->chosen_id);
    free(w->stopping);
}

bool watcher_run(const char *id, double interval, bool ascii, errinfo *err) {
    AUTO(watcher_free) watcher w = {
        .interval = interval, .pinned_id = id, .chosen_id = str_dup(id)};
    AUTO_CLOSE int signal_fd = signals_catch(
        (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH, SIGCHLD, 0});
    if (!screen_open(ascii, err))
        return false;
    gpu_monitor_start(&w.gpus, w.interval);
    watch_until_done(&w, signal_fd);
    screen_close();
    return true;
}
