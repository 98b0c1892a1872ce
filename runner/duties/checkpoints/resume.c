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
        if (d->catalog.entries[i].attempt == attempt->number)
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
        if (entry == latest && !catalog_has_diverged(entry))
            break;
        if (catalog_is_usable(entry) && catalog_has_diverged(entry))
            ckpt_record_health(d, entry, HEALTH_REJECTED, after_nan);
    }
}

static void fall_back(ckpt_duty *d) {
    const run_state *state = supervisor_state(d->sup);
    const catalog_entry *latest = catalog_latest(&d->catalog);
    const char *why = complaint(d);
    /* After a user's `resume` the counters are 0: whatever was wrong may have been mended. */
    if (!why || !latest || state->restarts + state->rollbacks == 0)
        return;
    catalog_entry *blamed = catalog_find(&d->catalog, latest->serial);
    blamed->health = HEALTH_REJECTED;
    const catalog_entry *earlier = catalog_latest(&d->catalog);
    blamed->health = HEALTH_GOOD;
    if (!earlier || catalog_has_diverged(earlier) || blamed->serial != d->catalog.resumed_serial)
        return;
    supervisor_note(d->sup, NOTE_ATTENTION, "falling back from %s to %s%s: %s", blamed->name,
                    str_equal(blamed->name, earlier->name) ? "the previous " : "", earlier->name,
                    why);
    ckpt_record_health(d, blamed, HEALTH_REJECTED, why);
}

void ckpt_reinstate(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    int64_t newest_good = 0;
    if (!complaint(d))
        return;
    for (size_t i = 0; i < c->count; i++)
        if (catalog_is_usable(&c->entries[i]) && !catalog_has_diverged(&c->entries[i]) &&
            c->entries[i].serial > newest_good)
            newest_good = c->entries[i].serial;
    for (size_t i = 0; i < c->count; i++) {
        catalog_entry *entry = &c->entries[i];
        if (entry->health != HEALTH_REJECTED || catalog_has_diverged(entry) ||
            entry->serial < newest_good)
            continue;
        AUTO_FREE char *aside = catalog_path_at(c, entry, PLACE_ASIDE);
        AUTO_FREE char *original = catalog_path_at(c, entry, PLACE_ORIGINAL);
        if (entry->place == PLACE_ASIDE && checkpoint_move(aside, original, NULL))
            entry->place = PLACE_ORIGINAL;
        supervisor_note(d->sup, NOTE_INFO, "%s is good again, as an earlier one fared no better",
                        entry->name);
        ckpt_record_health(d, entry, HEALTH_GOOD, NULL);
    }
    ckpt_record_latest(d);
}

static void fail(ckpt_duty *d, const char *why) {
    supervisor_end(d->sup, RUN_FAILED, NULL, why);
}

static void start_job(ckpt_duty *d, worker_task work, int stage) {
    errinfo trouble;
    d->stage = stage;
    if (!worker_start(&d->staging, work, d, &trouble))
        fail(d, trouble.text);
}

/* NULL while the job is busy, or if it has failed the run. */
static json_t *collect_job(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    AUTO_STRVEC notes = {0};
    if (!worker_collect(&d->staging, &result))
        return NULL;
    jsonx_get_texts(result, "notes", &notes);
    for (size_t i = 0; i < notes.count; i++)
        supervisor_note(d->sup, NOTE_WARNING, "%s", notes.items[i]);
    d->stale = true;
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
    if (c->count && existing_is(d, "fail")) {
        ckpt_refuse_existing(d->dir, c->count, c->entries[c->count - 1].name, &refusal);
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
    if (d->catalog.count)
        start_job(d, ckpt_stage_work, STAGE_STAGING);
    else
        d->stage = STAGE_LAST_LOOK;
}

static void take_staging(ckpt_duty *d, const json_t *result) {
    catalog_entry *chosen = catalog_find(&d->catalog, d->staged_serial);
    d->stage = STAGE_LAST_LOOK;
    if (chosen && jsonx_get_flag(result, "damaged")) {
        ckpt_record_health(d, chosen, HEALTH_BROKEN,
                           "its content has changed since it was written");
        d->stage = STAGE_CHOOSE;
    } else if (chosen && !chosen->sha256.hex[0]) {
        STR_COPY(chosen->sha256.hex, jsonx_word(result, "sha256"));
        ckpt_record_entry(d, chosen);
    }
}

static void hand_over(ckpt_duty *d) {
    const catalog_entry *chosen = catalog_find(&d->catalog, d->staged_serial);
    AUTO_FREE char *path = chosen ? catalog_path_at(&d->catalog, chosen, PLACE_ORIGINAL) : NULL;
    supervisor_resume_from(d->sup, path);
    ckpt_record_latest(d);
    if (chosen) {
        ckpt_record(d, events_chosen(chosen->serial));
    } else if (d->catalog.count) {
        supervisor_note(d->sup, NOTE_WARNING, "no checkpoint is good, so training starts afresh");
    } else if (d->catalog.last_serial) {
        supervisor_note(d->sup, NOTE_WARNING,
                        "none of its checkpoints is in %s, so training starts afresh", d->dir);
    }
}

/* False if it has to wait. */
static bool advance(ckpt_duty *d) {
    AUTO_JSON *result = NULL;
    switch (d->stage) {
    case STAGE_BEGIN:
        worker_cancel(&d->maintenance);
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
        if (supervisor_phase_of(d->sup) != PHASE_PREPARE || !advance(d))
            return false;
    if (!ckpt_refresh(d))
        return false;
    hand_over(d);
    return true;
}
