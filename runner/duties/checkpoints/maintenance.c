#include "base/str.h"
#include "base/units.h"
#include "checkpoint/copy.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"

#include <inttypes.h>

/* In the order in which they are done: first what protects, then what frees room. */
typedef enum { TASK_DROP_COPY, TASK_COPY, TASK_PRUNE, TASK_HASH, TASK_PACK, TASK_NONE } task;

#define BATCH_SECONDS 0.5 /* after this, the plan is made afresh */
#define REST_SECONDS 60.0 /* before a failed task is tried again */
enum { SPARE_BYTES = 1 << 20 };

typedef struct {
    const ckpt_duty *d;
    const catalog_entry *latest, *best;
    opt_int keep;
    bool compress;
    bool finished;
    bool guards; /* the trainer's own rotation may remove the last healthy one */
    task *tasks; /* by entry */

    /* Of the entries passed so far, going from the newest to the oldest. */
    json_t *saves;    /* their ranks by number: files such as G_5.pt and D_5.pt are one save */
    bool has_safe;    /* one is verified, on disk for good and tied to its scores */
    bool has_healthy; /* such a one is from before any NaN */
    json_t *copies;   /* by name, of those still on disk: how many versions have a copy */
} plan;

bool ckpt_may_overwrite(const ckpt_duty *d, const catalog_entry *entry) {
    /* A trainer that finds its checkpoint itself tends to repeat that epoch and save it again. */
    return !entry->numbered ||
           !settings_is_given(supervisor_resolved(d->sup), "trainer.resumeArgs");
}

static bool wants_copy(const plan *p, const catalog_entry *e) {
    const run_attempt *attempt = run_state_last_attempt(&supervisor_run(p->d->sup)->state);
    if (p->finished || e->place != PLACE_ORIGINAL || catalog_has_diverged(e))
        return false;
    if (!e->numbered && e->attempt > 0)
        return true;
    return e == p->latest && (p->guards || (e->copied && attempt && e->attempt < attempt->number));
}

/* The version before the newest is what a failed load falls back on, room permitting. */
static bool keeps_copy(plan *p, const catalog_entry *e) {
    const json_t *newer = json_object_get(p->copies, e->name);
    opt_int room = p->d->space.free_bytes;
    bool spare =
        !checkpoint_name_is_export(e->name) && (!room.known || room.value / 3 > e->shape.size);
    bool is_recent = newer && !p->finished && json_integer_value(newer) < (spare ? 2 : 1);
    if (newer && !catalog_has_diverged(e) && e->tie_at == 0)
        json_object_set_new_nocheck(p->copies, e->name,
                                    json_integer(json_integer_value(newer) + 1));
    if (e->place == PLACE_ORIGINAL)
        return wants_copy(p, e);
    return e == p->latest || e == p->best || (is_recent && !catalog_has_diverged(e));
}

static bool same_save(const catalog_entry *other, opt_int number) {
    opt_int others = other ? checkpoint_name_numbers(other->name).number : (opt_int){0};
    return number.known && others.known && others.value == number.value;
}

/* 1 for the newest save. */
static int64_t rank_of(plan *p, const catalog_entry *e, opt_int number) {
    AUTO_FREE char *key =
        number.known ? str_format("%" PRId64, number.value) : str_format("/%" PRId64, e->serial);
    if (!json_object_get(p->saves, key))
        jsonx_set_int(p->saves, key, (int64_t)json_object_size(p->saves) + 1);
    return jsonx_get_int(p->saves, key).value;
}

/* What checkpoint.keep and checkpoint.compress ask for. */
static task thinning_of(plan *p, const catalog_entry *e) {
    if ((!p->keep.known && !p->compress) || !e->numbered || e->place == PLACE_GONE ||
        e->place == PLACE_ASIDE || checkpoint_name_is_export(e->name))
        return TASK_NONE;
    opt_int number = checkpoint_name_numbers(e->name).number;
    int64_t rank = rank_of(p, e, number);
    bool is_covered = catalog_has_diverged(e) ? p->has_safe : p->has_healthy;
    if (!is_covered || rank == 1 || e->attempt == 0 || e->tie_at != 0 || e == p->best ||
        e == p->latest || same_save(p->best, number) || same_save(p->latest, number) ||
        strvec_contains(&p->d->linked, e->name))
        return TASK_NONE;
    if (p->keep.known && rank > p->keep.value)
        return TASK_PRUNE;
    return p->compress && e->place == PLACE_ORIGINAL && !e->shape.is_folder &&
                   e->shape.members == 1 && !str_ends_with(e->name, ".gz")
               ? TASK_PACK
               : TASK_NONE;
}

static task chore_of(plan *p, const catalog_entry *e) {
    if (!str_equal(e->dir, p->d->dir))
        return TASK_NONE;
    if (e->place == PLACE_ORIGINAL && !e->numbered && !json_object_get(p->copies, e->name))
        json_object_set_new_nocheck(p->copies, e->name, json_integer(0));
    if (!catalog_is_usable(e))
        return e->copied && e->place != PLACE_GONE ? TASK_DROP_COPY : TASK_NONE;
    task thinning = thinning_of(p, e);
    /* A newer one may yet turn out to be from after a NaN. */
    bool is_last_resort = p->guards && !p->has_healthy && !catalog_has_diverged(e);
    if (e->sha256.hex[0] && e->tie_at == 0 && !checkpoint_name_is_export(e->name)) {
        p->has_safe = true;
        p->has_healthy |= !catalog_has_diverged(e);
    }
    if (e->copied && !keeps_copy(p, e) && !is_last_resort)
        return TASK_DROP_COPY;
    if (!e->copied && !e->copy_refused && wants_copy(p, e))
        return TASK_COPY;
    if (thinning != TASK_PRUNE && !e->sha256.hex[0] && e->place == PLACE_ORIGINAL && e->attempt > 0)
        return TASK_HASH;
    return thinning;
}

bool ckpt_make_copy(const ckpt_duty *d, const catalog_entry *entry, digest_text *sum,
                    errinfo *err) {
    AUTO_FREE char *from = catalog_path_at(&d->catalog, entry, PLACE_ORIGINAL);
    AUTO_FREE char *to = catalog_copy_path(&d->catalog, entry);
    int64_t room = disk_free_bytes(entry->dir);
    /* The trainer's next save needs as much again. */
    if (room >= 0 && (room - SPARE_BYTES) / 2 < entry->shape.size) {
        error_record(err, ERROR_FAILED, ENOSPC, "a copy of %s (%s) would fill the disk (%s free)",
                     entry->name, units_bytes(entry->shape.size).text, units_bytes(room).text);
        return false;
    }
    if (catalog_remove_copy(&d->catalog, entry, err) &&
        checkpoint_copy(from, to, COPY_PLAIN, sum, err) &&
        (checkpoint_is_unchanged(to, entry->shape.stamp) ||
         (errno = EAGAIN, error_system(err, "%s has changed", from))))
        return true;
    catalog_remove_copy(&d->catalog, entry, NULL);
    return false;
}

static bool pack(const catalog *c, const catalog_entry *e, errinfo *err) {
    AUTO_FREE char *from = catalog_path_at(c, e, PLACE_ORIGINAL);
    AUTO_FREE char *to = catalog_path_at(c, e, PLACE_PACKED);
    digest_text sum;
    if (disk_free_bytes(e->dir) >= 0 && disk_free_bytes(e->dir) / 2 < e->shape.size)
        return error_fail(err, "the disk has too little room");
    if ((catalog_is_at(c, e, PLACE_PACKED) && !disk_remove(to, err)) ||
        !checkpoint_copy(from, to, COPY_PACK, &sum, err))
        return false;
    if (str_equal(sum.hex, e->sha256.hex) && catalog_is_at(c, e, PLACE_PACKED))
        return catalog_remove_file(c, e, err);
    disk_remove(to, NULL);
    return error_fail(err, "its content has changed since it was written");
}

static bool carry_out(const ckpt_duty *d, task what, const catalog_entry *e, digest_text *sum,
                      errinfo *err) {
    const catalog *c = &d->catalog;
    AUTO_FREE char *path = catalog_path_at(c, e, PLACE_ORIGINAL);
    switch (what) {
    case TASK_DROP_COPY:
        return catalog_remove_copy(c, e, err);
    case TASK_COPY:
        return ckpt_make_copy(d, e, sum, err);
    case TASK_PRUNE:
        return catalog_remove_file(c, e, err);
    case TASK_HASH:
        return checkpoint_hash(path, sum, err) && catalog_is_at(c, e, PLACE_ORIGINAL);
    default:
        return pack(c, e, err);
    }
}

static json_t *outcome_of(const ckpt_duty *d, task what, const catalog_entry *e) {
    static const char *const verbs[] = {"remove the copy of", "copy", "remove", "read", "compress"};
    json_t *outcome = json_object();
    digest_text sum = {0};
    errinfo trouble = {0};
    jsonx_set_int(outcome, "serial", e->serial);
    if (carry_out(d, what, e, &sum, &trouble)) {
        jsonx_set_text(outcome, "sha256", sum.hex);
    } else if (what == TASK_COPY && (trouble.system == ENOSPC || trouble.system == EDQUOT)) {
        jsonx_set_text(outcome, "no_room", trouble.text);
    } else if (what == TASK_DROP_COPY || catalog_is_at(&d->catalog, e, e->place)) {
        AUTO_FREE char *text = str_format("cannot %s %s: %s", verbs[what], e->name, trouble.text);
        jsonx_set_text(outcome, "error", text);
    }
    return outcome;
}

static json_t *work(void *context) {
    const plan *p = context;
    const catalog *c = &p->d->catalog;
    json_t *outcomes = json_array();
    double deadline = clock_steady() + BATCH_SECONDS;
    for (task what = 0; what < TASK_NONE; what++)
        for (size_t i = c->count; i > 0; i--)
            if (p->tasks[i - 1] == what &&
                (!json_array_size(outcomes) || clock_steady() < deadline))
                json_array_append_new(outcomes, outcome_of(p->d, what, &c->entries[i - 1]));
    return outcomes;
}

/* A copy begun at the first NaN can come too late. So where a NaN is to be acted on, and
 * checkpoints have been seen to go without checkpoint.keep, each is copied beforehand. */
static bool fears_rotation(const ckpt_duty *d) {
    const settings *resolved = supervisor_resolved(d->sup);
    return d->loss_is_nan || (!settings_is(resolved, "restart.onNan", "warn") &&
                              !settings_integer(resolved, "checkpoint.keep").known &&
                              d->catalog.last_serial > (int64_t)d->catalog.count);
}

bool ckpt_maintenance_start(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    const supervisor *sup = d->sup;
    if (!d->may_need_maintenance || c->count == 0)
        return false;
    AUTO_FREE task *tasks = mem_alloc(c->count, sizeof *tasks);
    AUTO_JSON *copies = json_object();
    AUTO_JSON *saves = json_object();
    plan p = {d,
              catalog_latest(c),
              catalog_best(c),
              settings_integer(supervisor_resolved(sup), "checkpoint.keep"),
              settings_flag(supervisor_resolved(sup), "checkpoint.compress"),
              .guards = supervisor_phase_of(sup) == PHASE_RUN && fears_rotation(d),
              .finished = ckpt_trainer_finished(d),
              .tasks = tasks,
              .saves = saves,
              .copies = copies};
    bool any = false;
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *entry = &c->entries[i - 1];
        task wanted = chore_of(&p, entry);
        tasks[i - 1] = clock_steady() < entry->rest_until ? TASK_NONE : wanted;
        any |= tasks[i - 1] != TASK_NONE;
    }
    return d->may_need_maintenance = any && worker_start(&d->maintenance, work, &p, NULL);
}

static void take_outcome(ckpt_duty *d, const json_t *outcome) {
    catalog_entry *entry = catalog_find(&d->catalog, jsonx_get_int(outcome, "serial").value);
    AUTO_FREE char *error = jsonx_dup_text(outcome, "error");
    AUTO_FREE char *no_room = jsonx_dup_text(outcome, "no_room");
    if (!entry)
        return;
    if (no_room) {
        entry->copy_refused = true;
        ckpt_space_warn_of_copy(d, no_room);
    } else if (error) {
        entry->rest_until = clock_steady() + REST_SECONDS;
        supervisor_note(d->sup, NOTE_WARNING, "%s", error);
    } else if (*jsonx_word(outcome, "sha256") && !entry->sha256.hex[0]) {
        STR_COPY(entry->sha256.hex, jsonx_word(outcome, "sha256"));
        ckpt_record_entry(d, entry);
    }
}

void ckpt_maintenance_collect(ckpt_duty *d) {
    AUTO_JSON *outcomes = NULL;
    if (!worker_collect(&d->maintenance, &outcomes))
        return;
    for (size_t i = 0; i < json_array_size(outcomes); i++)
        take_outcome(d, json_array_get(outcomes, i));
    /* A worker that was killed is not replaced until something changes. */
    d->may_need_maintenance = outcomes != NULL;
    d->stale = d->moved = true;
}
