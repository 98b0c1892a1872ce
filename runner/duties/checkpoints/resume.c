/* Chooses what the next attempt continues from. */
#include "base/str.h"
#include "catalog/existing.h"
#include "checkpoint/move.h"
#include "duties/checkpoints/ckpt.h"

#include <signal.h>

enum { STAGE_BEGIN, STAGE_ARCHIVE, STAGE_SURVEY, STAGE_CHOOSE, STAGE_STAGING, STAGE_LAST_LOOK };

/* How long loading may take, in seconds: for a trainer whose first score would have shown that it
 * was past it, and for one that prints none. */
#define LOADING_WITH_SCORES 900.0
#define LOADING_WITHOUT_SCORES 30.0

static const char *const after_nan = "it was written after the loss stopped being finite";

static bool wrote_checkpoint(const ckpt_duty *d, const run_attempt *attempt) {
    for (size_t i = 0; i < d->catalog.count; i++)
        if (d->catalog.entries[i].attempt == attempt->number &&
            d->catalog.entries[i].kind != KIND_NONE)
            return true;
    return false;
}

/* Kills, and causes with a name of their own, say nothing against the checkpoint. */
static bool died_on_loading(const ckpt_duty *d, const run_attempt *a) {
    int64_t code = a->exit_code.value;
    bool crashed =
        code < 128 || code == 128 + SIGSEGV || code == 128 + SIGABRT || code == 128 + SIGBUS;
    double limit = d->reports_attempt ? LOADING_WITH_SCORES : LOADING_WITHOUT_SCORES;
    return a->motive == STOP_NONE && !a->unstarted && code != 0 && crashed &&
           (!a->cause || str_equal(a->cause, "exception") || str_equal(a->cause, "signal")) &&
           d->reports_attempt != a->number && a->ended.value - a->started < limit &&
           !wrote_checkpoint(d, a);
}

/* Why the checkpoint that the last attempt continued from looks to be at fault, or NULL. */
static const char *complaint(const ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    if (!last || !last->checkpoint)
        return NULL;
    if (last->motive == STOP_NAN && d->reports_attempt == last->number && !d->saw_finite_loss)
        return "the loss was never finite after loading it";
    return died_on_loading(d, last) ? "the trainer died while loading it" : NULL;
}

static void reject_diverged(ckpt_duty *d) {
    const supervisor *sup = d->sup;
    const catalog_entry *latest = catalog_latest(&d->catalog);
    /* With nothing better, a run that is told to put up with NaNs goes on from where it was. */
    if (!latest || (catalog_has_diverged(latest) &&
                    settings_is(supervisor_resolved(sup), "restart.onNan", "warn")))
        return;
    for (size_t i = d->catalog.count; i > 0; i--) {
        const catalog_entry *entry = &d->catalog.entries[i - 1];
        if (catalog_same_save(entry, latest) && !catalog_has_diverged(latest))
            break;
        if (catalog_is_usable(entry) && catalog_has_diverged(entry))
            ckpt_record_health(d, entry, HEALTH_REJECTED, after_nan);
    }
}

static void suppose(const catalog *c, const catalog_entry *member, checkpoint_health former,
                    checkpoint_health health) {
    for (catalog_entry *part = NULL; (part = catalog_next_part(c, member, part));)
        part->health = part->health == former ? health : part->health;
}

static void fall_back(ckpt_duty *d) {
    const run_state *state = supervisor_state(d->sup);
    const catalog_entry *latest = catalog_latest(&d->catalog);
    const char *why = complaint(d);
    /* After a user's `resume` the counters are 0: whatever was wrong may have been mended. */
    if (!why || !latest || state->restarts + state->rollbacks == 0)
        return;
    const catalog_entry *blamed = latest;
    suppose(&d->catalog, blamed, HEALTH_GOOD, HEALTH_REJECTED);
    const catalog_entry *earlier = catalog_latest(&d->catalog);
    suppose(&d->catalog, blamed, HEALTH_REJECTED, HEALTH_GOOD);
    if (!earlier || catalog_has_diverged(earlier) || blamed->serial != d->catalog.resumed_serial)
        return;
    supervisor_note(d->sup, NOTE_ATTENTION, "falling back from %s to %s%s: %s", blamed->name,
                    str_equal(blamed->name, earlier->name) ? "the previous " : "", earlier->name,
                    why);
    ckpt_record_health(d, blamed, HEALTH_REJECTED, why);
}

static void put_back(ckpt_duty *d, catalog_entry *entry) {
    AUTO_FREE char *aside = catalog_path_at(&d->catalog, entry, PLACE_ASIDE);
    if (entry->place == PLACE_ASIDE && checkpoint_move(aside, entry->path, NULL))
        entry->place = PLACE_ORIGINAL;
    if (catalog_is_listed(entry))
        supervisor_note(d->sup, NOTE_INFO, "%s is good again, as an earlier one fared no better",
                        entry->name);
    entry->health = HEALTH_GOOD;
    str_replace(&entry->reason, NULL);
    ckpt_record_entry(d, entry);
}

void ckpt_reinstate(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    supervisor_phase phase = supervisor_phase_of(d->sup);
    bool is_in_vain = phase == PHASE_SETTLE ? complaint(d) != NULL
                                            : phase == PHASE_PREPARE && ckpt_restore_has_failed(d);
    const catalog_entry *fallen_to = is_in_vain ? catalog_latest(c) : NULL;
    if (!fallen_to)
        return;
    for (catalog_entry *entry = catalog_find(c, fallen_to->serial); entry < c->entries + c->count;
         entry++)
        if (entry->health == HEALTH_REJECTED && !catalog_has_diverged(entry))
            put_back(d, entry);
    const catalog_entry *latest = catalog_latest(c);
    AUTO_POINTERS pointers = ckpt_pointers_near(d, fallen_to->path);
    AUTO_STRVEC notes = {0};
    for (const catalog_entry *part = NULL; latest != fallen_to && latest->place == PLACE_ORIGINAL &&
                                           (part = catalog_next_part(c, fallen_to, part));)
        ckpt_redirect(d, &pointers, part, latest, &notes);
    ckpt_record_latest(d);
}

static void fail(ckpt_duty *d, const char *why) {
    supervisor_end(d->sup, RUN_FAILED, NULL, why);
}

static void start_job(ckpt_duty *d, worker_task work, int stage) {
    errinfo trouble;
    d->stage = stage;
    if (!ckpt_worker_start(d, &d->staging, work, d, &trouble))
        fail(d, trouble.text);
}

/* NULL while the job is busy, if it has failed the run, or if it is to be done again. */
static json_t *collect_job(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    AUTO_STRVEC notes = {0};
    if (!worker_collect(&d->staging.process, &result))
        return NULL;
    jsonx_get_texts(result, "notes", &notes);
    for (size_t i = 0; i < notes.count; i++)
        supervisor_note(d->sup, NOTE_WARNING, "%s", notes.items[i]);
    d->stale = true;
    if (!ckpt_worker_is_believed(d, &d->staging, result)) {
        d->stage = d->stage == STAGE_ARCHIVE ? STAGE_BEGIN : STAGE_CHOOSE;
        supervisor_wake_in(d->sup, 0);
        return NULL;
    }
    AUTO_FREE char *error = jsonx_dup_text(result, "error");
    if (result && !error)
        return TAKE(result);
    AUTO_FREE char *why = str_format("cannot ready the checkpoints: %s",
                                     error ? error : "a worker process was killed");
    fail(d, why);
    return NULL;
}

static bool is_new_folder(const ckpt_duty *d) {
    return !strvec_contains(&d->catalog.folders, d->dir);
}

/* checkpoint.existing is for new runs: a `resume` that names another folder means to use it. */
static bool existing_is(const ckpt_duty *d, const char *choice) {
    return is_new_folder(d) && d->catalog.folders.count == 0 &&
           settings_is(supervisor_resolved(d->sup), "checkpoint.existing", choice);
}

static bool accept_folder(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    errinfo refusal;
    if (d->survey_error) {
        fail(d, d->survey_error);
        return false;
    }
    if (catalog_count_listed(c) && existing_is(d, "fail")) {
        ckpt_refuse_existing(d->dir, catalog_count_listed(c), c->entries[c->count - 1].name,
                             &refusal);
        fail(d, refusal.text);
        return false;
    }
    if (is_new_folder(d))
        ckpt_record(d, events_folder(d->dir));
    return true;
}

static void choose(ckpt_duty *d) {
    const catalog_entry *chosen = catalog_latest(&d->catalog);
    d->staged_serial = chosen ? chosen->serial : 0;
    supervisor_resume_from(d->sup, NULL);
    if (d->catalog.count)
        start_job(d, ckpt_stage_work, STAGE_STAGING);
    else
        d->stage = STAGE_LAST_LOOK;
}

static void take_staging(ckpt_duty *d, const json_t *result) {
    catalog_entry *damaged = catalog_find(&d->catalog, jsonx_get_int(result, "damaged").value);
    const json_t *sums = json_object_get(result, "sums");
    AUTO_FREE char *path = jsonx_dup_text(result, "path");
    d->stage = damaged ? STAGE_CHOOSE : STAGE_LAST_LOOK;
    supervisor_resume_from(d->sup, path);
    for (size_t i = 0; i < json_array_size(sums); i++) {
        const json_t *sum = json_array_get(sums, i);
        catalog_entry *entry = catalog_find(&d->catalog, jsonx_get_int(sum, "serial").value);
        if (!entry || entry->sha256.hex[0])
            continue;
        STR_COPY(entry->sha256.hex, jsonx_word(sum, "sha256"));
        ckpt_record_entry(d, entry);
    }
    if (!damaged)
        return;
    AUTO_FREE char *others = str_format("%s, of the same save, has changed", damaged->name);
    ckpt_record_health(d, damaged, HEALTH_SUSPECT, others);
    damaged->health = HEALTH_BROKEN;
    str_replace(&damaged->reason, "its content has changed since it was written");
    ckpt_record_entry(d, damaged);
}

static void hand_over(ckpt_duty *d) {
    const catalog_entry *chosen = catalog_find(&d->catalog, d->staged_serial);
    ckpt_record_latest(d);
    if (chosen) {
        ckpt_record(d, events_chosen(chosen->serial));
    } else if (catalog_count_listed(&d->catalog)) {
        supervisor_note(d->sup, NOTE_WARNING, "no checkpoint is good, so training starts afresh");
    } else if (d->catalog.has_furthest) {
        const char *folder = settings_is_given(supervisor_resolved(d->sup), "checkpoint.dir")
                                 ? d->dir
                                 : "its place any more";
        supervisor_note(d->sup, NOTE_WARNING,
                        "none of its checkpoints is in %s, so training starts afresh", folder);
    }
}

/* False if it has to wait. */
static bool advance(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    switch (d->stage) {
    case STAGE_BEGIN:
        worker_cancel(&d->maintenance.process);
        d->stale = true;
        d->stage = STAGE_SURVEY;
        if (existing_is(d, "archive"))
            start_job(d, ckpt_archive_work, STAGE_ARCHIVE);
        return true;
    case STAGE_ARCHIVE:
        if ((result = collect_job(d)))
            d->stage = STAGE_SURVEY;
        return result != NULL;
    case STAGE_SURVEY:
        if (!ckpt_refresh(d) || !accept_folder(d))
            return false;
        reject_diverged(d);
        fall_back(d);
        d->stage = STAGE_CHOOSE;
        return true;
    case STAGE_CHOOSE:
        if (!ckpt_refresh(d))
            return false;
        choose(d);
        return true;
    default:
        if ((result = collect_job(d)))
            take_staging(d, result);
        return result != NULL;
    }
}

bool ckpt_prepare(ckpt_duty *d) {
    while (d->stage != STAGE_LAST_LOOK)
        if (supervisor_phase_of(d->sup) != PHASE_PREPARE || ckpt_workers_rest(d) || !advance(d))
            return false;
    if (!ckpt_refresh(d))
        return false;
    hand_over(d);
    return true;
}
