#include "export/tensorboard.h"

#include "base/str.h"
#include "config/secret.h"
#include "export/tfevents.h"
#include "history/timed_scores.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "status/energy.h"
#include "text/display.h"

#include <fcntl.h>
#include <math.h>

enum { READ_BYTES = 1 << 20, SYSTEM_SECONDS = 30 };

static const char name_start[] = "events.out.tfevents.";
static const char name_end[] = ".runner";

typedef struct {
    char *dir;
    char *path; /* NULL until it is created */
    int fd;
    buffer pending;
} event_file;

/* Turns positions into the one ever-growing number that TensorBoard plots against. */
typedef struct {
    score_moment last; /* of the latest point that had a step */
    opt_real first_epoch;
    int64_t lap;   /* steps in an epoch, if they start afresh in each; else 0 */
    int64_t shown; /* the latest step written */
    bool counting; /* it is neither a step nor an epoch, so a restart cannot be placed */
} step_counter;

struct tensorboard_export {
    run run;
    timed_scores *source;
    char *settings_text;
    event_file scores, system;
    step_counter steps;
    int64_t attempt;
    int64_t score_count;
    double system_due;      /* clock_steady */
    json_t *system_written; /* for each host, the end of its last row */
};

static bool is_exported(const char *name) {
    return str_starts_with(name, name_start) && str_ends_with(name, name_end);
}

bool tensorboard_supersede(const char *path, errinfo *err) {
    AUTO_FREE char *dir = path_parent(path);
    AUTO_STRVEC names = {0};
    if (is_exported(path_name(path)) && !file_list(dir, &names, err))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *older = path_join(dir, names.items[i]);
        if (is_exported(names.items[i]) && !str_equal(names.items[i], path_name(path)) &&
            !disk_remove(older, err))
            return false;
    }
    return true;
}

/* A TensorBoard that is running would go on at its old offset in a rewritten file, so each export
 * has a name of its own. */
static bool create_file(event_file *file, errinfo *err) {
    if (!disk_make_dirs(file->dir, DISK_SHARED_DIR, err))
        return false;
    AUTO_FREE char *path = str_format("%s/%s%.6f%s", file->dir, name_start, clock_now(), name_end);
    file->fd = disk_open(path, O_WRONLY | O_CREAT | O_EXCL, DISK_SHARED, err);
    if (file->fd < 0)
        return false;
    file->path = TAKE(path);
    if (!tensorboard_supersede(file->path, err))
        return false;
    AUTO_BUFFER opening = {0};
    tfevents_add_version(&opening, clock_now());
    return disk_write(file->fd, file->path, opening.data, opening.length, err);
}

static bool flush(event_file *file, errinfo *err) {
    if (!file->pending.length)
        return true;
    bool ok = (file->path || create_file(file, err)) &&
              disk_write(file->fd, file->path, file->pending.data, file->pending.length, err);
    buffer_truncate(&file->pending, 0);
    return ok;
}

static void close_file(event_file *file) {
    file_close(&file->fd);
    buffer_free(&file->pending);
    free(file->path);
    free(file->dir);
}

static int64_t whole(double value) {
    return (int64_t)fmax(fmin(value, 1e18), 0);
}

static int64_t next_step(step_counter *c, const score_moment *at, bool trains, bool restarted) {
    if (!c->first_epoch.known)
        c->first_epoch = at->epoch;
    if (at->step.known) {
        if (!c->lap && at->epoch.value > c->last.epoch.value &&
            at->step.value <= c->last.step.value)
            c->lap = c->last.step.value;
        c->last = *at;
        double laps = at->epoch.known ? at->epoch.value - c->first_epoch.value : 0;
        return c->shown = whole((double)at->step.value + floor(laps) * (double)c->lap);
    }
    if (c->last.step.known)
        return c->shown;
    int64_t epoch = at->epoch.known ? whole(at->epoch.value) : -1;
    bool goes_back = restarted && !c->counting && epoch >= 0;
    c->shown = goes_back || epoch > c->shown + trains ? epoch : c->shown + trains;
    c->counting |= c->shown != epoch;
    return c->shown < 0 ? 0 : c->shown;
}

static void take_point(void *context, const score_moment *at, const score_point *point) {
    tensorboard_export *export = context;
    buffer *out = &export->scores.pending;
    if (!point->value_count)
        return;
    bool restarted = export->attempt && at->attempt > export->attempt;
    export->attempt = at->attempt > export->attempt ? at->attempt : export->attempt;
    int64_t step = next_step(&export->steps, at, point->loss.known, restarted);
    if (restarted && !export->steps.counting) {
        tfevents_add_restart(out, at->time, step);
        if (step == 0)
            tfevents_add_text(out, at->time, "settings", export->settings_text);
    }
    for (size_t i = 0; i < point->value_count; i++)
        tfevents_add_scalar(out, at->time, step, point->values[i].name, point->values[i].value);
    export->score_count += (int64_t)point->value_count;
}

static void add_row(tensorboard_export *export, const energy_trace *trace, const energy_row *row,
                    const char *host) {
    int64_t step = whole(round(row->end - export->run.state.attempts[0].started));
    for (size_t c = 0; c < trace->channel_count; c++) {
        const energy_cell *cell = &row->cells[c];
        const struct {
            const char *name;
            opt_real amount;
            double per_unit;
        } gauges[] = {{"power_watts", cell->joules, row->seconds},
                      {"load_percent", cell->load, 1},
                      {"memory_gib", cell->memory_bytes, 1 << 30},
                      {"temperature_celsius", cell->celsius, 1}};
        for (size_t i = 0; i < COUNT_OF(gauges); i++) {
            AUTO_FREE char *tag = str_format("%s/%s%s%s", gauges[i].name, host, *host ? ":" : "",
                                             trace->channels[c].name);
            if (gauges[i].amount.known && gauges[i].per_unit > 0)
                tfevents_add_scalar(&export->system.pending, row->end, step, tag,
                                    gauges[i].amount.value / gauges[i].per_unit);
        }
    }
}

/* Rows are joined to a second or more, so that no two share a step. */
static void add_trace(tensorboard_export *export, const energy_trace *trace, bool one_of_several) {
    double from = jsonx_get_real(export->system_written, trace->host).value;
    for (size_t i = 0; i < trace->row_count; i++) {
        if (trace->rows[i].end < from + 1)
            continue;
        AUTO_ROW row = energy_trace_between(trace, from, trace->rows[i].end);
        add_row(export, trace, &row, one_of_several ? trace->host : "");
        from = trace->rows[i].end;
    }
    jsonx_set_real(export->system_written, trace->host, from);
}

static void add_system(tensorboard_export *export) {
    AUTO_RUN_ENERGY energy = run_energy_read(&export->run);
    for (size_t i = 0; i < energy.attempt_count; i++)
        for (size_t k = 0; k < energy.attempts[i].trace_count; k++)
            add_trace(export, &energy.attempts[i].traces[k],
                      export->run.state.attempts[i].where.node_count > 1);
    export->system_due = clock_steady() + SYSTEM_SECONDS;
}

/* Indented, it is a block of code to Markdown, and so stays text. */
static char *describe_settings(const run *r) {
    AUTO_SETTINGS *s = run_resolved_settings(r, NULL);
    AUTO_STRVEC secrets = {0};
    buffer text = {0};
    if (s)
        secret_collect(s, &secrets);
    for (size_t i = 0; s && i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        if (entry.is_default || !entry.value)
            continue;
        AUTO_FREE char *value = secret_hide_setting(&entry, &secrets);
        AUTO_FREE char *line = str_format("%s = %s", entry.key, value);
        buffer_add_text(&text, "    ");
        display_add(&text, line);
        buffer_add_char(&text, '\n');
    }
    return buffer_take(&text);
}

tensorboard_export *tensorboard_open(const char *id, const char *dir, errinfo *err) {
    tensorboard_export *export = mem_alloc(1, sizeof *export);
    export->scores = (event_file){.dir = path_join(dir, id), .fd = -1};
    export->system = (event_file){.dir = path_join(export->scores.dir, "system"), .fd = -1};
    export->system_written = json_object();
    export->steps.shown = -1;
    if (!run_open(&export->run, id, err) ||
        !(export->source = timed_scores_open(&export->run, take_point, export, err))) {
        tensorboard_close(&export);
        return NULL;
    }
    double created = jsonx_get_real(export->run.manifest, "created").value;
    export->settings_text = describe_settings(&export->run);
    /* TensorBoard takes the first of these for the start, and only later ones for restarts. */
    tfevents_add_restart(&export->scores.pending, created, 0);
    tfevents_add_text(&export->scores.pending, created, "settings", export->settings_text);
    return export;
}

bool tensorboard_update(tensorboard_export *export, errinfo *err) {
    run_refresh(&export->run);
    for (bool more = true; more;) {
        more = timed_scores_read(export->source, &export->run, READ_BYTES);
        if (!flush(&export->scores, err))
            return false;
    }
    if (clock_steady() >= export->system_due || run_status_has_ended(export->run.state.status))
        add_system(export);
    return flush(&export->system, err);
}

int64_t tensorboard_score_count(const tensorboard_export *export) {
    return export->score_count;
}

void tensorboard_close(tensorboard_export **export) {
    if (!*export)
        return;
    timed_scores_close(&(*export)->source);
    run_close(&(*export)->run);
    close_file(&(*export)->scores);
    close_file(&(*export)->system);
    json_decref((*export)->system_written);
    free((*export)->settings_text);
    mem_release(export);
}
