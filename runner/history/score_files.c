#include "history/score_files.h"

#include "base/str.h"
#include "history/event_files.h"
#include "history/score_file_test.h"
#include "observe/observe.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/hang.h"
#include "os/path.h"
#include "scores/tensorboard/format.h"

#include <glob.h>
#include <string.h>

enum { CHUNK = 128 << 10, OPENING = 256, MOST_FILES = 256, MOST_UNDECIDED = 256, CLOCK_SLACK = 2 };
static const double SEARCH_SECONDS = 0.5, FILE_CLOCK_TICK = 0.02;

typedef struct {
    char *path;
    char *table, *part; /* as in score_file */
    size_t stream;
    int64_t offset;
    int64_t begun;         /* the observer's order of the time when the trainer last began it */
    double written;        /* its time when it was last read */
    char opening[OPENING]; /* how it began, to notice one that is written anew */
} followed_file;

typedef struct {
    char *path;
    int64_t size; /* when it was last tested */
} undecided_file;

struct score_files {
    char *pattern;
    double next_search;
    observation seen;
    size_t attempts_seen;
    followed_file followed[MOST_FILES];
    size_t count, stream_count;
    undecided_file undecided[MOST_UNDECIDED];
    size_t undecided_count;
    strvec event_paths;
};

/* The folders that are there already stand for themselves, whatever brackets their names hold. */
static char *escape_existing(const char *pattern) {
    AUTO_FREE char *folder = path_parent(pattern);
    while (folder[1] && !file_is_dir(folder)) {
        AUTO_FREE char *inner = folder;
        folder = path_parent(inner);
    }
    buffer escaped = {0};
    for (const char *at = pattern; *at; at++) {
        if ((size_t)(at - pattern) < strlen(folder) && strchr("\\*?[]{}", *at))
            buffer_add_char(&escaped, '\\');
        buffer_add_char(&escaped, *at);
    }
    return buffer_take(&escaped);
}

score_files *score_files_new(const char *pattern) {
    score_files *files = mem_alloc(1, sizeof *files);
    files->pattern = str_dup(pattern);
    return files;
}

void score_files_free(score_files **files) {
    if (!*files)
        return;
    for (size_t i = 0; i < (*files)->count; i++) {
        free((*files)->followed[i].path);
        free((*files)->followed[i].table);
        free((*files)->followed[i].part);
    }
    for (size_t i = 0; i < (*files)->undecided_count; i++)
        free((*files)->undecided[i].path);
    observe_free(&(*files)->seen);
    strvec_free(&(*files)->event_paths);
    free((*files)->pattern);
    mem_release(files);
}

/* A file last written outside the run's lifetime is another run's. */
static bool is_from_this_run(const char *path, const run *r, double slack, struct stat *info) {
    if (stat(path, info) != 0 || !S_ISREG(info->st_mode))
        return false;
    double written = file_modified(info);
    return written >= r->state.attempts[0].started - FILE_CLOCK_TICK &&
           (!r->state.ended.known || written <= r->state.ended.value + slack);
}

/* A table that was found may have a name that the very next run writes too. */
static bool is_found_table(const char *table) {
    return table && *table;
}

static double slack_for(const char *table) {
    return is_found_table(table) ? FILE_CLOCK_TICK : CLOCK_SLACK;
}

static bool is_followed(const score_files *files, const char *path) {
    for (size_t i = 0; i < files->count; i++)
        if (str_equal(files->followed[i].path, path))
            return true;
    return false;
}

static void follow(score_files *files, const run *r, const char *path, const char *table) {
    bool is_events = tfevents_is_file_name(path_name(path));
    struct stat info;
    if (files->count == MOST_FILES || is_followed(files, path) ||
        !is_from_this_run(path, r, slack_for(is_events ? NULL : table), &info))
        return;
    files->followed[files->count++] = (followed_file){
        str_dup(path), is_events ? NULL : str_dup(table), .stream = files->stream_count++};
    if (is_events)
        strvec_add(&files->event_paths, path);
}

static void search_pattern(score_files *files, const run *r) {
    AUTO_FREE char *escaped = escape_existing(files->pattern);
    AUTO_STRVEC paths = {0};
    glob_t found = {0};
    if (file_exists(files->pattern))
        strvec_add(&paths, files->pattern);
    else if (glob(escaped, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            strvec_add(&paths, found.gl_pathv[i]);
    globfree(&found);
    strvec_sort_natural(&paths);
    for (size_t i = 0; i < paths.count && files->count < MOST_FILES; i++) {
        AUTO_FREE char *path = path_canonical(paths.items[i]);
        follow(files, r, path, "");
    }
}

/* False while it is too early to tell. */
static bool decide(score_files *files, const run *r, const char *path) {
    score_file_kind kind = is_followed(files, path) ? SCORE_FILE_NO : score_file_test(path);
    bool is_scores = kind == SCORE_FILE_TABLE || kind == SCORE_FILE_EVENTS;
    /* val/metrics.csv is not train/metrics.csv, but version_1's goes on from version_0's. */
    AUTO_FREE char *part = is_scores ? event_files_part(path, &(strvec){0}) : NULL;
    AUTO_FREE char *table = is_scores ? path_join(part, path_name(path)) : NULL;
    if (is_scores)
        follow(files, r, path, table);
    return kind != SCORE_FILE_NOT_YET;
}

/* Small .json and .txt files may come by the thousand, and must leave room for a table. */
static void keep_undecided(score_files *files, const char *path, int64_t size) {
    bool is_unlikely = str_ends_with(path, ".json") || str_ends_with(path, ".txt");
    for (size_t i = 0; i < files->undecided_count; i++)
        if (str_equal(files->undecided[i].path, path))
            return;
    if (files->undecided_count < (is_unlikely ? MOST_UNDECIDED / 4 : MOST_UNDECIDED))
        files->undecided[files->undecided_count++] = (undecided_file){str_dup(path), size};
}

static void retest_undecided(score_files *files, const run *r) {
    size_t kept = 0;
    for (size_t i = 0; i < files->undecided_count; i++) {
        undecided_file file = files->undecided[i];
        int64_t size = file_size(file.path);
        if (size != file.size && decide(files, r, file.path))
            free(file.path);
        else
            files->undecided[kept++] = (undecided_file){file.path, size};
    }
    files->undecided_count = kept;
}

/* Of a file that the trainer only added to, the earlier rows are another run's. Returns whether the
 * trainer has opened any file since the last time. */
static bool search_observed(score_files *files, const run *r, size_t attempt_index) {
    int64_t attempt = r->state.attempts[attempt_index].number;
    AUTO_STRVEC logs = {0};
    run_list_logs(r, attempt, &logs);
    if (!observe_refresh(&files->seen, attempt, &logs))
        return false;
    if (files->pattern)
        search_pattern(files, r);
    for (size_t i = 0; i < files->seen.changed_count; i++) {
        const observed_file *file = &files->seen.files[files->seen.changed[i]];
        if (file->removed || file->is_symlink || !observed_file_is_written(file))
            continue;
        int64_t size = file_size(file->path);
        if (!decide(files, r, file->path))
            keep_undecided(files, file->path, size);
    }
    return true;
}

void score_files_search(score_files *files, const run *r, bool thorough) {
    bool looks = files->pattern || files->undecided_count ||
                 files->attempts_seen + 1 < r->state.attempt_count;
    if (!r->state.attempt_count || (looks && !hang_servers_answer()))
        return;
    for (; files->attempts_seen + 1 < r->state.attempt_count; files->attempts_seen++)
        search_observed(files, r, files->attempts_seen);
    bool is_due = thorough || clock_steady() >= files->next_search;
    if (is_due && files->pattern)
        search_pattern(files, r);
    if (search_observed(files, r, files->attempts_seen) || is_due)
        retest_undecided(files, r);
    if (is_due)
        files->next_search = clock_steady() + SEARCH_SECONDS;
}

/* Starts again on a file that has been written anew. False if this run was not seen to do that. */
static bool follow_rewrite(score_files *files, followed_file *file, int64_t size) {
    AUTO_BUFFER opening = {0};
    file_read_range(file->path, 0, OPENING, &opening, NULL);
    size_t known = file->offset < OPENING ? (size_t)file->offset : OPENING;
    const observed_file *seen = observe_find(&files->seen, file->path);
    int64_t begun = seen ? seen->began.order : file->begun;
    if (size < file->offset || opening.length < known ||
        memcmp(buffer_text(&opening), file->opening, known) != 0) {
        if (is_found_table(file->table) && begun == file->begun) {
            file->written = 0;
            return false;
        }
        file->offset = 0;
        file->stream = files->stream_count++;
    }
    file->begun = begun;
    memcpy(file->opening, buffer_text(&opening), opening.length);
    return true;
}

static unsigned attempt_at(const run *r, double time) {
    size_t index = r->state.attempt_count - 1;
    while (index && time < r->state.attempts[index].started - FILE_CLOCK_TICK)
        index--;
    return (unsigned)index;
}

static size_t read_file(score_files *files, followed_file *file, const run *r,
                        score_sources *sources) {
    struct stat info;
    /* A trainer that writes its whole table anew each time has emptied it for a moment. */
    if (!is_from_this_run(file->path, r, slack_for(file->table), &info) || !info.st_size ||
        (info.st_size == file->offset && file_modified(&info) == file->written))
        return 0;
    file->written = file_modified(&info);
    if (!follow_rewrite(files, file, info.st_size))
        return 0;
    if (!file->table && !file->part)
        file->part = event_files_part(file->path, &files->event_paths);
    AUTO_BUFFER chunk = {0};
    file_read_range(file->path, file->offset, CHUNK, &chunk, NULL);
    score_file fed = {file->table, file->part, file->stream, attempt_at(r, file->written)};
    score_sources_feed(sources, &fed, buffer_text(&chunk), chunk.length);
    file->offset += (int64_t)chunk.length;
    return chunk.length;
}

bool score_files_read(score_files *files, const run *r, score_sources *sources, size_t *spent) {
    for (size_t i = 0; i < files->count && hang_servers_answer(); i++) {
        size_t size = read_file(files, &files->followed[i], r, sources);
        *spent += size;
        if (size == CHUNK)
            return true;
    }
    return false;
}
