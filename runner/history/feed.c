#include "history/feed.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"

#include <glob.h>
#include <string.h>

enum { CHUNK = 128 << 10, OPENING = 256, FILE_LIMIT = 256, CLOCK_SLACK = 2 };

typedef struct {
    char *path;
    size_t stream;
    int64_t offset;
    bool is_log;
    char opening[OPENING]; /* how a score file began, to notice one that is written anew */
} feed_file;

struct run_feed {
    score_reader *reader;
    char *file_pattern;
    double next_search;
    size_t attempts_begun;
    int64_t attempt;
    int64_t fed;
    feed_file *files;
    size_t file_count;
    size_t stream_count;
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
    score_reader *reader = score_reader_new(&options, err);
    if (!reader)
        return NULL;
    run_feed *feed = mem_alloc(1, sizeof *feed);
    feed->reader = reader;
    feed->file_pattern = settings_path(s, "score.file");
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

static void drop_files(run_feed *feed) {
    for (size_t i = 0; i < feed->file_count; i++)
        free(feed->files[i].path);
    mem_release(&feed->files);
    feed->file_count = feed->stream_count = 0;
}

void feed_close(run_feed **feed) {
    if (!*feed)
        return;
    drop_files(*feed);
    score_reader_free(&(*feed)->reader);
    free((*feed)->file_pattern);
    mem_release(feed);
}

static void add_file(run_feed *feed, const char *path, bool is_log) {
    for (size_t i = 0; !is_log && i < feed->file_count; i++)
        if (str_equal(feed->files[i].path, path))
            return;
    *ARRAY_ADD(feed->files, feed->file_count) =
        (feed_file){.path = str_dup(path), .stream = feed->stream_count++, .is_log = is_log};
}

static void begin_next_attempt(run_feed *feed, const run *r) {
    if (feed->attempts_begun)
        score_reader_restart(feed->reader);
    drop_files(feed);
    feed->attempt = r->state.attempts[feed->attempts_begun++].number;
    feed->fed = 0;
    feed->next_search = 0;
    AUTO_STRVEC logs = {0};
    run_list_logs(r, feed->attempt, &logs);
    for (size_t i = 0; i < logs.count; i++)
        add_file(feed, logs.items[i], true);
}

/* A file last written outside the run's lifetime is another run's. */
static bool is_from_this_run(const char *path, const run *r) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    double written = file_modified(&info);
    return written >= r->state.attempts[0].started - 0.02 &&
           (!r->state.ended.known || written <= r->state.ended.value + CLOCK_SLACK);
}

static void search_score_files(run_feed *feed, const run *r) {
    if (!feed->file_pattern || clock_steady() < feed->next_search)
        return;
    feed->next_search = clock_steady() + 0.5;
    glob_t found = {0};
    AUTO_STRVEC paths = {0};
    if (glob(feed->file_pattern, GLOB_BRACE | GLOB_NOCHECK, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            if (is_from_this_run(found.gl_pathv[i], r))
                strvec_add(&paths, found.gl_pathv[i]);
    globfree(&found);
    strvec_sort_natural(&paths);
    for (size_t i = 0; i < paths.count && i < FILE_LIMIT; i++)
        add_file(feed, paths.items[i], false);
}

static bool was_rewritten(feed_file *from) {
    if (from->is_log)
        return false;
    AUTO_BUFFER opening = {0};
    file_read_range(from->path, 0, OPENING, &opening, NULL);
    size_t known = from->offset < OPENING ? (size_t)from->offset : OPENING;
    bool differs =
        opening.length < known || memcmp(buffer_text(&opening), from->opening, known) != 0;
    memcpy(from->opening, buffer_text(&opening), opening.length);
    return differs;
}

/* Feeds one chunk and returns its size. */
static size_t read_file_chunk(run_feed *feed, feed_file *from) {
    int64_t size = file_size(from->path);
    if (size < 0 || size == from->offset)
        return 0;
    if (was_rewritten(from) || size < from->offset) {
        from->offset = 0;
        from->stream = feed->stream_count++;
    }
    AUTO_BUFFER chunk = {0};
    int64_t waiting = size - from->offset;
    file_read_range(from->path, from->offset, waiting < CHUNK ? (size_t)waiting : CHUNK, &chunk,
                    NULL);
    score_reader_feed(feed->reader, from->stream, buffer_text(&chunk), chunk.length);
    from->offset += (int64_t)chunk.length;
    feed->fed += (int64_t)chunk.length;
    return chunk.length;
}

/* Feeds a chunk of each log, or of each score file. True if any has more. */
static bool read_files(run_feed *feed, bool logs, size_t *spent) {
    bool more = false;
    for (size_t i = 0; i < feed->file_count; i++) {
        size_t size = feed->files[i].is_log == logs ? read_file_chunk(feed, &feed->files[i]) : 0;
        more |= size == CHUNK;
        *spent += size;
    }
    return more;
}

bool feed_read(run_feed *feed, const run *r, size_t budget) {
    for (size_t spent = 0; spent < budget;) {
        bool is_latest = feed->attempts_begun == r->state.attempt_count;
        /* Score files outlast attempts, so they are read once, beside the latest. */
        if (is_latest && feed->attempts_begun)
            search_score_files(feed, r);
        /* Files come first: a log may show only the last of what they hold in full. */
        bool more = read_files(feed, false, &spent) || read_files(feed, true, &spent);
        if (!more && is_latest)
            return false;
        if (!more)
            begin_next_attempt(feed, r);
    }
    return true;
}

void feed_finish(run_feed *feed, const run *r) {
    feed->next_search = 0;
    feed_read(feed, r, SIZE_MAX);
    score_reader_finish(feed->reader);
}

score_reader *feed_reader(run_feed *feed) {
    return feed->reader;
}

int64_t feed_attempt(const run_feed *feed) {
    return feed->attempt;
}

int64_t feed_offset(const run_feed *feed) {
    return feed->fed;
}
