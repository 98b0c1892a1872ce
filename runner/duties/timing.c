/* Records when the trainer started up, validated and saved, for `profile`. The series "timing" (see
 * store/owner.h) has one record `span {attempt, kind, from, to, opens}` for each; a save has
 * one for each file, and `opens` marks the first where it is known to be that. */
#include "base/str.h"
#include "checkpoint/names.h"
#include "observe/observe.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/worker.h"
#include "profile/profile.h"
#include "supervisor/duty.h"

#include <math.h>
#include <string.h>

/* A file is taken for written once it has rested this long, or so many others have been begun. */
enum { REST_SECONDS = 5, MOST_WRITES = 256, TIMES_KEPT = 16, MOST_SERIES = 64 };
/* Seconds within which a file can come and go without a look at it when it was whole. */
static const double BRIEF_LIFE = 1;
/* Seconds by which a file's time lags behind the clock. */
static const double CLOCK_GRAIN = 0.01;

typedef struct {
    size_t file; /* in the observation */
    observed_moment began;
    double modified[TIMES_KEPT]; /* the file's times as they were seen, the latest first */
    double changed;              /* clock_steady */
    bool opens_save;
} open_write;

typedef struct {
    char *name;           /* as from checkpoint_name_series */
    int64_t save;         /* the last that had one of its files, */
    observed_moment last; /* and when that was begun */
    double lengths[TIMES_KEPT];
    size_t length_count;
} save_series;

typedef struct {
    supervisor *sup;
    journal spans;
    int64_t attempt;
    bool is_live;       /* the output being read was written just now */
    double first_score; /* Unix times, or 0 */
    double trained;     /* of the last training score or step */
    double pace;        /* seconds between the last two */
    score_progress seen;
    strvec logs;
    observation files;
    open_write writes[MOST_WRITES];
    size_t write_count;
    save_series series[MOST_SERIES];
    size_t series_count;
    int64_t saves;
    worker asking;
} timing;

static void record_span(timing *t, supervisor *sup, time_kind kind, double from, double to,
                        bool opens_save) {
    AUTO_FREE char *path =
        owner_journal_path(supervisor_run(sup)->dir, "timing", supervisor_number(sup));
    if (!t->spans.path && !journal_create(&t->spans, path, NULL))
        return;
    AUTO_JSON *record = journal_record("span");
    jsonx_set_int(record, "attempt", t->attempt);
    jsonx_set_text(record, "kind", time_kind_names[kind]);
    jsonx_set_real(record, "from", from);
    jsonx_set_real(record, "to", fmax(from, to));
    if (opens_save)
        jsonx_set(record, "opens", json_true());
    journal_append(&t->spans, record, false, NULL);
}

/* The first score comes after as much training as lies between it and the second. */
static void end_startup(timing *t, supervisor *sup) {
    if (!supervisor_reading_of(sup).inherited)
        record_span(t, sup, TIME_STARTUP, run_state_last_attempt(supervisor_state(sup))->started,
                    t->first_score - t->pace, false);
}

static void saw_training(timing *t, supervisor *sup) {
    double now = clock_now();
    if (!t->first_score)
        t->first_score = now;
    if (t->trained && now - t->trained > 0.01) {
        bool is_second = !t->pace;
        t->pace = now - t->trained;
        if (is_second)
            end_startup(t, sup);
    }
    t->trained = now;
}

/* A line that has both kinds of score does not say where the one's time ends. */
static void take_point(void *self, supervisor *sup, const score_point *point) {
    timing *t = self;
    bool validates = false;
    for (size_t i = 0; i < point->value_count; i++)
        validates |= point->values[i].validation;
    if (!t->is_live || (!point->loss.known && !validates))
        return;
    if (point->loss.known) {
        saw_training(t, sup);
        return;
    }
    if (t->trained && t->pace)
        record_span(t, sup, TIME_VALIDATION, t->trained, clock_now(), false);
    t->trained = t->pace ? clock_now() : t->trained;
}

/* By its name, or because it is like the last checkpoint. */
static bool is_save(const supervisor *sup, const char *path) {
    const char *saved = supervisor_activity_of(sup)->saved;
    if (checkpoint_name_is_of_model(path) || (saved && path_below(path, saved)))
        return true;
    AUTO_FREE char *series = checkpoint_name_series(path);
    AUTO_FREE char *known = saved ? checkpoint_name_series(saved) : NULL;
    return str_equal(series, known);
}

static save_series *series_of(timing *t, const char *path) {
    AUTO_FREE char *name = checkpoint_name_series(path);
    for (size_t i = 0; i < MOST_SERIES; i++)
        if (str_equal(t->series[i].name, name))
            return &t->series[i];
    save_series *oldest = &t->series[t->series_count++ % MOST_SERIES];
    free(oldest->name);
    *oldest = (save_series){.name = TAKE(name)};
    return oldest;
}

/* Of a file that is written many times a second, most looks come in the middle of a write. So the
 * long ones are the whole ones, and the longest may be a hiccup. */
static double usual_length(save_series *series, double seen) {
    double longest = 0, second = 0;
    if (seen > 0)
        series->lengths[series->length_count++ % TIMES_KEPT] = seen;
    for (size_t i = 0; i < TIMES_KEPT; i++) {
        second = fmax(second, fmin(longest, series->lengths[i]));
        longest = fmax(longest, series->lengths[i]);
    }
    return second;
}

/* `gone` is when it was begun again, or found removed. The record of that can come late, so the
 * file's latest times may be the next write's. */
static void close_write(timing *t, supervisor *sup, size_t index, double gone) {
    open_write write = t->writes[index];
    const observed_file *file = &t->files.files[write.file];
    double from = write.began.time, end = from;
    for (size_t i = 0; i < TIMES_KEPT; i++)
        if (write.modified[i] < gone - CLOCK_GRAIN)
            end = fmax(end, write.modified[i]);
    /* A file that got its name at once was whole by then. */
    if (file->began.order == write.began.order && file->former_path &&
        file->touched.log_length == write.began.log_length &&
        file->touched.time - from < BRIEF_LIFE)
        end = fmax(end, file->touched.time);
    else if (gone - from < BRIEF_LIFE)
        end = fmin(gone, fmax(end, from + usual_length(series_of(t, file->path), end - from)));
    record_span(t, sup, TIME_SAVING, from, end, write.opens_save);
    memmove(t->writes + index, t->writes + index + 1, (--t->write_count - index) * sizeof write);
}

/* A save has begun if the last had such a file already, and the trainer has printed since. */
static bool opens_save(timing *t, const observed_file *file) {
    save_series *series = series_of(t, file->path);
    bool opens = !t->saves || (series->save == t->saves && series->last.rank == file->began.rank &&
                               series->last.log_length != file->began.log_length);
    t->saves += opens;
    series->save = t->saves;
    series->last = file->began;
    return opens;
}

static void begin_write(timing *t, size_t file) {
    const observed_file *found = &t->files.files[file];
    for (size_t i = t->write_count; i-- > 0;)
        if (t->writes[i].began.order == found->began.order)
            return;
    if (!t->is_live || !observed_file_is_written(found) || !is_save(t->sup, found->path))
        return;
    if (t->write_count == MOST_WRITES)
        close_write(t, t->sup, 0, INFINITY);
    bool opens = opens_save(t, found);
    t->writes[t->write_count++] = (open_write){
        .file = file, .began = found->began, .changed = clock_steady(), .opens_save = opens};
}

static void take_write(void *self, size_t file) {
    timing *t = self;
    for (size_t i = t->write_count; i-- > 0;)
        if (t->writes[i].file == file)
            close_write(t, t->sup, i, t->files.files[file].began.time);
    begin_write(t, file);
}

/* In a worker, as the file server may hang. */
static json_t *read_times(void *context) {
    const timing *t = context;
    json_t *times = json_array();
    for (size_t i = 0; i < t->write_count; i++) {
        struct stat info;
        const observed_file *file = &t->files.files[t->writes[i].file];
        /* Another may have taken its name. */
        bool exists = !file->removed && stat(file->path, &info) == 0 && info.st_ino == file->inode;
        json_array_append_new(times, json_real(exists ? file_modified(&info) : 0));
    }
    return times;
}

static void take_times(timing *t, const json_t *times) {
    for (size_t i = 0; i < json_array_size(times); i++) {
        open_write *write = &t->writes[i];
        double modified = json_real_value(json_array_get(times, i));
        /* A file server's clock may be far off. */
        if (modified <= write->modified[0] || modified > clock_now())
            continue;
        memmove(write->modified + 1, write->modified, sizeof write->modified - sizeof modified);
        write->modified[0] = modified;
        write->changed = clock_steady();
    }
}

/* Whether it has just learned how all open writes stand. */
static bool follow_writes(timing *t, supervisor *sup) {
    AUTO_JSON *times = NULL;
    bool was_asking = worker_is_busy(&t->asking);
    if (was_asking && !worker_collect(&t->asking, &times))
        return false;
    take_times(t, times);
    observe_refresh(&t->files, t->attempt, &t->logs);
    /* One may show as a save only by the name that it gets in the end. */
    for (size_t i = 0; i < t->files.changed_count; i++)
        if (t->files.files[t->files.changed[i]].former_path)
            begin_write(t, t->files.changed[i]);
    for (size_t i = t->write_count; i-- > 0;)
        if (t->files.files[t->writes[i].file].removed)
            close_write(t, sup, i, clock_now());
        else if (clock_steady() - t->writes[i].changed > REST_SECONDS)
            close_write(t, sup, i, INFINITY);
    if (t->write_count && !was_asking)
        worker_start(&t->asking, read_times, t, NULL);
    return !worker_is_busy(&t->asking);
}

static void *open_timing(supervisor *sup) {
    timing *t = mem_alloc(1, sizeof *t);
    t->sup = sup;
    t->files = (observation){.on_write = take_write, .context = t};
    return t;
}

static void tick(void *self, supervisor *sup) {
    timing *t = self;
    if (supervisor_phase_of(sup) != PHASE_RUN)
        return;
    const run_attempt *attempt = run_state_last_attempt(supervisor_state(sup));
    if (attempt->number != t->attempt) {
        t->attempt = attempt->number;
        t->first_score = t->trained = t->pace = 0;
        t->is_live = !supervisor_reading_of(sup).inherited;
        t->seen = *supervisor_progress(sup);
        strvec_free(&t->logs);
        run_list_logs(supervisor_run(sup), t->attempt, &t->logs);
    }
    /* A progress bar gives no point until it is over. */
    const score_progress *now = supervisor_progress(sup);
    if (t->is_live && (now->step.value != t->seen.step.value ||
                       !opt_real_equal(now->last_loss, t->seen.last_loss)))
        saw_training(t, sup);
    t->seen = *now;
    follow_writes(t, sup);
    t->is_live = !supervisor_reading_of(sup).behind;
}

/* What was asked before the end would miss the last of a save. */
static void forget_question(void *self, supervisor *sup) {
    (void)sup;
    worker_cancel(&((timing *)self)->asking);
}

static bool settle(void *self, supervisor *sup) {
    timing *t = self;
    if (t->first_score && !t->pace)
        end_startup(t, sup);
    t->first_score = 0;
    if (t->logs.count && !supervisor_has_given_up(sup) && !follow_writes(t, sup))
        return false;
    while (t->write_count)
        close_write(t, sup, 0, INFINITY);
    t->is_live = false;
    return true;
}

static void close_timing(void *self, supervisor *sup) {
    timing *t = self;
    (void)sup;
    worker_cancel(&t->asking);
    journal_close(&t->spans);
    observe_free(&t->files);
    strvec_free(&t->logs);
    for (size_t i = 0; i < MOST_SERIES; i++)
        free(t->series[i].name);
    free(t);
}

const duty duty_timing = {.open = open_timing,
                          .tick = tick,
                          .point = take_point,
                          .exited = forget_question,
                          .settle = settle,
                          .close = close_timing};
