/* Records when the trainer started up, validated and saved, for `profile`. The series "timing" (see
 * store/owner.h) has one record `span {attempt, kind, from, to}` for each. */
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

/* A file is taken for written once it has rested this long. Past so many at once, the others that
 * are written meanwhile cover the same time. */
enum { REST_SECONDS = 5, MOST_WRITES = 64, TIMES_KEPT = 16 };
/* Seconds by which a file's time lags behind the clock. */
static const double CLOCK_GRAIN = 0.01;

typedef struct {
    size_t file; /* in the observation */
    observed_moment began;
    double modified[TIMES_KEPT]; /* the file's times as they were seen, the latest first */
    double changed;              /* clock_steady */
} open_write;

typedef struct {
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
    worker asking;
} timing;

static void *open_timing(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(timing));
}

static void record_span(timing *t, supervisor *sup, time_kind kind, double from, double to) {
    AUTO_FREE char *path =
        owner_journal_path(supervisor_run(sup)->dir, "timing", supervisor_number(sup));
    if (!t->spans.path && !journal_create(&t->spans, path, NULL))
        return;
    AUTO_JSON *record = journal_record("span");
    jsonx_set_int(record, "attempt", t->attempt);
    jsonx_set_text(record, "kind", time_kind_names[kind]);
    jsonx_set_real(record, "from", from);
    jsonx_set_real(record, "to", fmax(from, to));
    journal_append(&t->spans, record, false, NULL);
}

/* The first score comes after as much training as lies between it and the second. */
static void end_startup(timing *t, supervisor *sup) {
    if (!supervisor_reading_of(sup).inherited)
        record_span(t, sup, TIME_STARTUP, run_state_last_attempt(supervisor_state(sup))->started,
                    t->first_score - t->pace);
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
        record_span(t, sup, TIME_VALIDATION, t->trained, clock_now());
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

/* The record of the next write can come late, so the file's latest times may be that one's. */
static void close_write(timing *t, supervisor *sup, size_t index) {
    open_write *write = &t->writes[index];
    const observed_moment *next = &t->files.files[write->file].began;
    double end = write->began.time;
    for (size_t i = 0; i < TIMES_KEPT; i++)
        if (next->order == write->began.order || write->modified[i] < next->time - CLOCK_GRAIN)
            end = fmax(end, write->modified[i]);
    record_span(t, sup, TIME_SAVING, write->began.time, end);
    *write = t->writes[--t->write_count];
}

static void begin_write(timing *t, const supervisor *sup, size_t file) {
    const observed_file *found = &t->files.files[file];
    for (size_t i = 0; i < t->write_count; i++)
        if (t->writes[i].began.order == found->began.order)
            return;
    if (observed_file_is_written(found) && !found->removed && t->write_count < MOST_WRITES &&
        is_save(sup, found->path))
        t->writes[t->write_count++] =
            (open_write){.file = file, .began = found->began, .changed = clock_steady()};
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
    if (observe_refresh(&t->files, t->attempt, &t->logs) && t->is_live)
        for (size_t i = 0; i < t->files.changed_count; i++)
            begin_write(t, sup, t->files.changed[i]);
    for (size_t i = t->write_count; i-- > 0;) {
        const open_write *write = &t->writes[i];
        if (t->files.files[write->file].began.order != write->began.order ||
            clock_steady() - write->changed > REST_SECONDS)
            close_write(t, sup, i);
    }
    if (t->write_count && !was_asking)
        worker_start(&t->asking, read_times, t, NULL);
    return !worker_is_busy(&t->asking);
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
        close_write(t, sup, 0);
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
    free(t);
}

const duty duty_timing = {.open = open_timing,
                          .tick = tick,
                          .point = take_point,
                          .exited = forget_question,
                          .settle = settle,
                          .close = close_timing};
