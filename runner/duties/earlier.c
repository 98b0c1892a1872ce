/* A script that saves to a fixed path writes over the models of its earlier runs. So their best and
 * latest are copied before it starts, and the copies that were not needed go when it finishes. */
#include "base/str.h"
#include "catalog/copy.h"
#include "catalog/remove.h"
#include "control/after.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/worker.h"
#include "run/summary.h"
#include "store/index.h"
#include "store/store.h"
#include "supervisor/duty.h"

#include <string.h>

/* Seconds for which the trainer waits. A longer copy goes on beside it. */
static const double PATIENCE = 10, POLL_SECONDS = 0.01;

typedef struct {
    const supervisor *sup;
    bool has_begun, has_tidied;
    strvec runs; /* that are at risk, newest first */
    worker job;
    double deadline; /* clock_steady */
    json_t *copies;  /* that were made here, as objects of `run` and `serial` */
} earlier_duty;

static void *open_duty(supervisor *sup) {
    earlier_duty *d = mem_alloc(1, sizeof *d);
    d->sup = sup;
    return d;
}

static void close_duty(void *self, supervisor *sup) {
    earlier_duty *d = self;
    worker_cancel(&d->job);
    strvec_free(&d->runs);
    json_decref(d->copies);
    duty_free(d, sup);
}

static bool is_neighbour(const supervisor *sup, const char *id, run_summary *other) {
    AUTO_FREE char *dir = store_run_dir(id);
    AUTO_FREE char *workdir = settings_work_dir(supervisor_resolved(sup));
    return !str_equal(id, supervisor_run(sup)->id) && summary_load(dir, other) &&
           str_equal(other->workdir, workdir);
}

/* As "/out/model.pt/", without the project's own path. */
static char *between_slashes(const char *path, const char *workdir) {
    AUTO_FREE char *absolute = path_absolute(path, workdir);
    const char *below = path_below(absolute, workdir);
    return str_format("/%s/", below ? below : absolute + 1);
}

/* The words, or their values after `=`, that name the run's checkpoint or a folder above it. */
static size_t count_leads(const strvec *argv, const run_summary *other) {
    AUTO_FREE char *whole = between_slashes(other->checkpoint, other->workdir);
    size_t count = 0;
    for (size_t i = 0; i < argv->count; i++) {
        const char *sign = strchr(argv->items[i], '=');
        AUTO_FREE char *part = between_slashes(sign ? sign + 1 : argv->items[i], other->workdir);
        count += strstr(whole, part) != NULL;
    }
    return count;
}

/* A command that chose the place is at risk only from one that chooses it too. Any other has shown
 * itself to be safe by outlasting a later run. */
static bool is_at_risk(const supervisor *sup, const run_summary *other, bool is_newest) {
    AUTO_FREE char *dir = store_run_dir(other->id);
    AUTO_SPEC theirs = {0};
    AUTO_STRVEC ours = {0};
    if (!run_read_spec(dir, 1, &theirs, NULL) ||
        !settings_trainer_argv(supervisor_resolved(sup), &ours, NULL))
        return false;
    size_t leads = count_leads(&theirs.argv, other);
    return count_leads(&ours, other) >= leads && (leads > 0 || is_newest);
}

/* A sweep's trials keep copies of their own. */
static void find_runs(earlier_duty *d) {
    const char *sweep = jsonx_word(supervisor_run(d->sup)->manifest, "sweep");
    AUTO_STRVEC ids = {0};
    bool is_newest = true;
    index_read(INDEX_ENDED, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_SUMMARY other = {0};
        if (!is_neighbour(d->sup, ids.items[i], &other) || !other.checkpoint ||
            !run_status_has_ended(other.status) ||
            catalog_is_own_folder(other.checkpoint, other.id))
            continue;
        if (!str_equal(other.sweep, sweep) && is_at_risk(d->sup, &other, is_newest))
            strvec_add(&d->runs, other.id);
        is_newest = false;
    }
}

static void copy_save(const earlier_duty *d, const catalog *c, const catalog_entry *model,
                      json_t *result) {
    for (const catalog_entry *e = NULL; model && (e = catalog_next_part(c, model, e));) {
        AUTO_FREE char *copy = catalog_copy_path(c, e);
        errinfo err;
        if (e->attempt == 0 || e->kind == KIND_NONE || file_exists(copy))
            continue;
        if (catalog_copy_for_later_run(c, e, supervisor_run(d->sup)->id, &err)) {
            json_array_append_new(
                json_object_get(result, "copies"),
                json_pack("{sssI}", "run", c->run_id, "serial", (json_int_t)e->serial));
        } else {
            AUTO_FREE char *warning =
                str_format("this run may write over %s of %s, which cannot be copied: %s", e->name,
                           c->run_id, err.text);
            jsonx_set_text(result, "warning", warning);
        }
    }
}

static void read_catalog(const char *id, catalog *c) {
    AUTO_RUN r = {0};
    if (run_open(&r, id, NULL))
        catalog_read(&r, c);
}

static json_t *make_copies(void *self) {
    const earlier_duty *d = self;
    json_t *result = json_pack("{s[]}", "copies");
    for (size_t i = 0; i < d->runs.count; i++) {
        AUTO_CATALOG c = {0};
        read_catalog(d->runs.items[i], &c);
        copy_save(d, &c, catalog_best(&c), result);
        copy_save(d, &c, catalog_latest_own(&c), result);
    }
    return result;
}

/* Such a run may be counting on the same copies. */
static bool has_company(const supervisor *sup) {
    AUTO_STRVEC ids = {0};
    bool has_any = !index_read(INDEX_ACTIVE, &ids);
    for (size_t i = 0; i < ids.count && !has_any; i++) {
        AUTO_SUMMARY other = {0};
        has_any = is_neighbour(sup, ids.items[i], &other);
    }
    return has_any;
}

static json_t *drop_spare_copies(void *self) {
    const earlier_duty *d = self;
    for (size_t i = 0; i < json_array_size(d->copies); i++) {
        const json_t *copy = json_array_get(d->copies, i);
        AUTO_FREE char *dir = store_run_dir(jsonx_word(copy, "run"));
        AUTO_STRVEC holds = {0};
        AUTO_CATALOG c = {0};
        after_list_holds(dir, &holds);
        read_catalog(jsonx_word(copy, "run"), &c);
        const catalog_entry *e = catalog_find(&c, jsonx_get_int(copy, "serial").value);
        if (e && !holds.count && catalog_is_at(&c, e, PLACE_ORIGINAL))
            catalog_remove_copy(&c, e, NULL);
    }
    return NULL;
}

static void start(earlier_duty *d, worker_task task) {
    d->deadline = clock_steady() + PATIENCE;
    worker_start(&d->job, task, d, NULL);
}

static void collect(void *self, supervisor *sup) {
    earlier_duty *d = self;
    AUTO_JSON *result = NULL;
    if (!worker_is_busy(&d->job) || !worker_collect(&d->job, &result) || !result)
        return;
    d->copies = json_incref(json_object_get(result, "copies"));
    if (*jsonx_word(result, "warning"))
        supervisor_note(sup, NOTE_WARNING, "%s", jsonx_word(result, "warning"));
}

static bool is_waited_for(earlier_duty *d, supervisor *sup) {
    collect(d, sup);
    bool waits = worker_is_busy(&d->job) && clock_steady() < d->deadline;
    if (waits)
        supervisor_wake_in(sup, POLL_SECONDS);
    return waits;
}

static bool prepare(void *self, supervisor *sup) {
    earlier_duty *d = self;
    if (!d->has_begun) {
        d->has_begun = true;
        find_runs(d);
        if (d->runs.count)
            start(d, make_copies);
    }
    return !is_waited_for(d, sup);
}

static bool settle(void *self, supervisor *sup) {
    earlier_duty *d = self;
    const run_attempt *last = run_state_last_attempt(supervisor_state(sup));
    if (!run_exit_is_success(last->exit_code) || last->motive != STOP_NONE)
        return true;
    if (!d->has_tidied && json_array_size(d->copies) && !has_company(sup))
        start(d, drop_spare_copies);
    d->has_tidied = true;
    return !is_waited_for(d, sup);
}

const duty duty_earlier = {
    .open = open_duty, .tick = collect, .prepare = prepare, .settle = settle, .close = close_duty};
