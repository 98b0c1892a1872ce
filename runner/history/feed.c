#include "history/feed.h"

#include "history/score_files.h"
#include "os/file.h"

enum { CHUNK = 128 << 10 };

struct run_feed {
    score_sources *sources;
    score_files *files;
    size_t attempts_begun;
    int64_t attempt;
    strvec logs; /* of that attempt, by rank */
    int64_t *offsets;
    int64_t fed;
};

run_feed *feed_open(const run *r, void (*on_point)(void *, const score_point *), void *context,
                    errinfo *err) {
    return feed_open_with(r, &(score_options){.on_point = on_point, .context = context}, err);
}

run_feed *feed_open_with(const run *r, const score_options *given, errinfo *err) {
    AUTO_SETTINGS *s = run_resolved_settings(r, err);
    if (!s)
        return NULL;
    score_options options = feed_options(s);
    options.pattern = given->pattern ? given->pattern : options.pattern;
    options.goal = given->goal || given->metric ? given->goal : options.goal;
    options.metric = given->metric ? given->metric : options.metric;
    options.on_point = given->on_point;
    options.context = given->context;
    options.detail = given->detail;
    score_sources *sources = score_sources_new(&options, err);
    if (!sources)
        return NULL;
    run_feed *feed = mem_alloc(1, sizeof *feed);
    AUTO_FREE char *pattern = settings_path(s, "score.file");
    feed->sources = sources;
    feed->files = score_files_new(pattern);
    return feed;
}

score_options feed_options(const settings *resolved) {
    return (score_options){
        .pattern = settings_text(resolved, "score.pattern"),
        .metric = settings_text(resolved, "score.metric"),
        .goal = settings_text(resolved, "score.goal"),
        .epochs = settings_integer(resolved, "training.epochs"),
        .steps = settings_integer(resolved, "training.steps"),
    };
}

void feed_close(run_feed **feed) {
    if (!*feed)
        return;
    strvec_free(&(*feed)->logs);
    free((*feed)->offsets);
    score_files_free(&(*feed)->files);
    score_sources_free(&(*feed)->sources);
    mem_release(feed);
}

static void begin_next_attempt(run_feed *feed, const run *r) {
    if (feed->attempts_begun)
        score_reader_restart(feed_reader(feed));
    feed->attempt = r->state.attempts[feed->attempts_begun++].number;
    feed->fed = 0;
    strvec_free(&feed->logs);
    run_list_logs(r, feed->attempt, &feed->logs);
    free(feed->offsets);
    feed->offsets = mem_alloc(feed->logs.count + 1, sizeof *feed->offsets);
}

/* Feeds a chunk of each log. True if any has more. */
static bool read_logs(run_feed *feed, size_t *spent) {
    bool more = false;
    for (size_t i = 0; i < feed->logs.count; i++) {
        int64_t waiting = file_size(feed->logs.items[i]) - feed->offsets[i];
        if (waiting <= 0)
            continue;
        AUTO_BUFFER chunk = {0};
        file_read_range(feed->logs.items[i], feed->offsets[i],
                        waiting < CHUNK ? (size_t)waiting : CHUNK, &chunk, NULL);
        score_reader_feed(feed_reader(feed), i, buffer_text(&chunk), chunk.length);
        feed->offsets[i] += (int64_t)chunk.length;
        feed->fed += (int64_t)chunk.length;
        *spent += chunk.length;
        more |= chunk.length == CHUNK;
    }
    return more;
}

/* True if more are waiting. */
static bool read_all_logs(run_feed *feed, const run *r, size_t budget, size_t *spent) {
    while (*spent < budget) {
        if (read_logs(feed, spent))
            continue;
        if (feed->attempts_begun == r->state.attempt_count)
            return false;
        begin_next_attempt(feed, r);
    }
    return true;
}

/* Score files outlast attempts, so they are read once, beside the latest. */
static bool read_files(run_feed *feed, const run *r, size_t budget, size_t spent, bool for_good) {
    score_files_search(feed->files, r, for_good);
    for (bool more = true; more;) {
        more = score_files_read(feed->files, r, feed->sources, &spent);
        if (more && spent >= budget)
            return true;
    }
    score_sources_flush(feed->sources, for_good);
    return false;
}

/* The logs come first, since a file's points are placed among their epochs. */
bool feed_read(run_feed *feed, const run *r, size_t budget) {
    size_t spent = 0;
    return read_all_logs(feed, r, budget, &spent) || read_files(feed, r, budget, spent, false);
}

void feed_finish(run_feed *feed, const run *r) {
    size_t spent = 0;
    read_all_logs(feed, r, SIZE_MAX, &spent);
    score_reader_finish(feed_reader(feed));
    read_files(feed, r, SIZE_MAX, 0, true);
}

score_sources *feed_sources(run_feed *feed) {
    return feed->sources;
}

score_reader *feed_reader(run_feed *feed) {
    return score_sources_log(feed->sources);
}

int64_t feed_attempt(const run_feed *feed) {
    return feed->attempt;
}

int64_t feed_offset(const run_feed *feed) {
    return feed->fed;
}
