#include "cli/watcher.h"

#include "base/str.h"
#include "cli/screen.h"
#include "cli/watch_actions.h"
#include "cli/watch_hosts.h"
#include "cli/watch_reading.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "remote/history_copy.h"
#include "remote/run_list.h"
#include "view/watch.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

typedef struct {
    const watch_options *options;
    watch_reading here;
    watch_hosts *hosts; /* if not NULL, all is read through these, and `here` only lists the runs */
    size_t chosen;
    char *chosen_id;
    char *subject;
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
    summary_list *runs = &w->here.runs;
    if (w->hosts) {
        watch_hosts_update(w->hosts, w->options->pinned, w->subject, w->metric);
        AUTO_RUN_LIST list = run_list_of(w->options->pool);
        summary_list_free(runs);
        *runs = run_list_take_summaries(&list);
    } else {
        gpu_monitor_collect(&w->here.gpus, w->options->interval);
        watch_read_runs(&w->here, w->options->pinned);
    }
    qsort(runs->items, runs->count, sizeof *runs->items, compare_active_first);
    w->chosen = position_of(runs, w->chosen_id);
    w->chosen = w->chosen < runs->count ? w->chosen : 0;
}

static void read_chosen(watcher *w) {
    const summary_list *runs = &w->here.runs;
    const run_summary *chosen = runs->count ? &runs->items[w->chosen] : &(run_summary){0};
    str_replace(&w->chosen_id, chosen->id);
    str_replace(&w->subject, chosen->kind ? chosen->leader : chosen->id);
    if (w->hosts)
        watch_hosts_update(w->hosts, w->options->pinned, w->subject, w->metric);
    else
        watch_read_subject(&w->here, w->subject);
}

/* Adds what is the same for one host and for several. */
static void draw_frame(const watcher *w, watch_frame frame, const char *trouble) {
    AUTO_FREE char *question =
        w->stopping ? str_format("Stop %s? Press y to stop it, any other key not to.", w->stopping)
                    : NULL;
    frame.runs = &w->here.runs;
    frame.chosen = w->chosen;
    frame.metric = w->metric;
    frame.only_log = w->only_log;
    frame.message = question ? question : trouble ? trouble : w->actions.message;
    frame.message_tone = question || trouble ? TONE_WARNING : w->actions.message_tone;
    size_t rows = 0;
    view_style style = screen_style(&rows);
    AUTO_BUFFER text = {0};
    watch_render(&text, &style, rows, &frame);
    screen_draw(text.data);
}

static void draw_here(const watcher *w) {
    const watch_reading *here = &w->here;
    AUTO_HISTORY history =
        here->feed ? score_reader_history(feed_reader(here->feed)) : (score_history){0};
    AUTO_JSON *cards = watch_cards_of(&here->gpus.latest, &here->runs);
    draw_frame(w,
               (watch_frame){.cards = cards,
                             .gpu_trouble = here->gpus.latest.trouble,
                             .subject = here->run.id,
                             .history = &history,
                             .log = &here->log},
               here->runs.trouble);
}

static char *describe_hosts(const host_pool *pool) {
    buffer text = {0};
    buffer_addf(&text, "%zu hosts", pool->count);
    for (const pool_host *host = pool->hosts; host < pool->hosts + pool->count; host++) {
        const char *trouble = !host->is_done         ? "not answered yet"
                              : host->is_unreachable ? "unreachable"
                                                     : jsonx_word(host->answer, "trouble");
        if (*trouble)
            buffer_addf(&text, "; %s: %s", host->alias ? host->alias : "here", trouble);
    }
    return buffer_take(&text);
}

static void draw_hosts(const watcher *w) {
    const host_pool *pool = w->options->pool;
    const json_t *shown = NULL;
    AUTO_JSON *cards = json_array();
    for (const pool_host *host = pool->hosts; host < pool->hosts + pool->count; host++) {
        json_t *its = json_object_get(host->answer, "cards");
        AUTO_FREE char *subject =
            run_list_qualify(host->alias, jsonx_word(host->answer, "subject"));
        for (size_t i = 0; i < json_array_size(its); i++)
            jsonx_set_text(json_array_get(its, i), "host", host->alias);
        json_array_extend(cards, its);
        shown = str_equal(subject, w->subject) ? host->answer : shown;
    }
    AUTO(history_copy_free) score_history history =
        history_from_json(json_object_get(shown, "history"));
    AUTO_FREE char *place = describe_hosts(pool);
    AUTO_BUFFER log = {0};
    buffer_add_text(&log, jsonx_word(shown, "log"));
    draw_frame(w,
               (watch_frame){.place = place,
                             .cards = cards,
                             .subject = w->subject,
                             .history = &history,
                             .log = &log},
               NULL);
}

static void choose(watcher *w, size_t position) {
    if (position >= w->here.runs.count)
        return;
    w->chosen = position;
    str_replace(&w->chosen_id, w->here.runs.items[position].id);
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
        choose(w, key == SCREEN_FIRST ? 0 : w->here.runs.count - 1);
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
    size_t count = 2 + (w->hosts ? w->options->pool->count : 1);
    AUTO_FREE struct pollfd *sources = mem_alloc(count, sizeof *sources);
    while (!w->done) {
        watch_actions_collect(&w->actions);
        list_runs(w);
        read_chosen(w);
        (w->hosts ? draw_hosts : draw_here)(w);
        sources[0] = (struct pollfd){STDIN_FILENO, POLLIN, 0};
        sources[1] = (struct pollfd){signal_fd, POLLIN, 0};
        /* Only the GPUs' first readings are worth a frame of their own. */
        sources[2] = (struct pollfd){w->here.gpus.has_spoken ? -1 : w->here.gpus.fd, POLLIN, 0};
        if (w->hosts)
            watch_hosts_list_sources(w->hosts, sources + 2);
        poll(sources, count, w->here.behind ? 0 : clock_poll_timeout(w->options->interval));
        w->done |= (sources[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
        for (int key; !w->done && sources[0].revents && (key = screen_next_key()) != SCREEN_NO_KEY;)
            take_key(w, key);
        for (int number; (number = signals_next(signal_fd));)
            take_signal(w, number);
    }
}

static void watcher_free(watcher *w) {
    watch_actions_free(&w->actions);
    watch_hosts_free(&w->hosts);
    watch_reading_free(&w->here);
    free(w->subject);
    free(w->chosen_id);
    free(w->stopping);
}

bool watcher_run(const watch_options *options, errinfo *err) {
    AUTO(watcher_free) watcher w = {.options = options,
                                    .chosen_id = str_dup(options->pinned),
                                    .actions.settings = options->remote_words};
    AUTO_CLOSE int signal_fd = signals_catch(
        (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH, SIGCHLD, 0});
    if (!screen_open(options->ascii, err))
        return false;
    if (options->pool)
        w.hosts = watch_hosts_new(options->pool, options->settings, options->interval);
    else
        gpu_monitor_start(&w.here.gpus, options->interval);
    watch_until_done(&w, signal_fd);
    screen_close();
    return true;
}
