/* What to hash, copy, prune and compress. The entries are gone through from the newest to the
 * oldest, since each is safe to thin out only by what has come after it. */
#include "base/str.h"
#include "control/after.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/path.h"
#include "run/summary.h"
#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Seconds in which a trainer may still report that what it saved had a NaN. */
#define NAN_PATIENCE 1.0

/* Of the good entries of one series that have been passed so far. */
typedef struct {
    int64_t saves;
    int64_t versions; /* of a name that is written again: how many are safe to fall back on */
    bool is_in_place; /* that name is on disk */
    bool has_safe;    /* one is verified, read whole and synced, and known to be or not to be from
                         after a NaN */
    bool has_healthy; /* such a one is from before any NaN */
    bool has_praised;
    const catalog_entry *namer; /* the newest that names a best */
} series_tally;

typedef struct {
    ckpt_duty *d;
    const catalog_entry *latest, *best, *best_scored;
    const catalog_entry *awaiting; /* from ckpt_first_awaiting_score */
    opt_int keep;
    bool compress;
    const catalog_entry *spare_image;
    bool finished;
    bool outlasts; /* the best needs a copy even then, since a later run may write over it */
    bool is_keep_given;
    bool guards;   /* the trainer's own rotation may remove the last healthy one */
    bool is_short; /* of room */
    bool holds_pruned;
    bool may_restart_afresh;
    bool began_afresh; /* the running attempt, without its checkpoint */
    int64_t attempt;
    const strvec *holds; /* of the runs that were given one of its checkpoints */
    json_t *tally_index;
    series_tally *tallies;
    size_t tally_count;
    const catalog_entry
        *unproved; /* one that would be thinned out if it were known to be the run's */
    const catalog_entry *unscored; /* one that is long kept only for want of any score */
    const catalog_entry *guessed;  /* one that would be pruned if its score could be trusted */
} plan;

static series_tally *tally_of(plan *p, const catalog_entry *e) {
    const json_t *index = json_object_get(p->tally_index, e->series);
    if (index)
        return &p->tallies[json_integer_value(index)];
    json_object_set_new_nocheck(p->tally_index, e->series,
                                json_integer((json_int_t)p->tally_count));
    return ARRAY_ADD(p->tallies, p->tally_count);
}

/* An image has sums of its own, and is synced before it gets its name. */
static bool is_summed(const catalog_entry *e) {
    return e->sha256.hex[0] || e->is_image;
}

static bool is_safe(plan *p, const catalog_entry *e) {
    double wait = e->link == LINK_OPEN ? e->memo.good_since + NAN_PATIENCE - clock_now() : 0;
    if (wait > 0)
        p->d->replan_at = clock_steady() + wait;
    return is_summed(e) && wait <= 0;
}

static bool is_prized(const plan *p, const catalog_entry *e) {
    return catalog_same_save(e, p->latest) || catalog_same_save(e, p->best);
}

static bool is_given_away(const plan *p, const catalog_entry *e) {
    for (const catalog_entry *part = NULL;
         p->holds->count && (part = catalog_next_part(&p->d->catalog, e, part));)
        if (after_holds_have(p->holds, part->shape.stamp))
            return true;
    return false;
}

static bool is_spared(const plan *p, const catalog_entry *e) {
    return e->spared || is_given_away(p, e);
}

static bool is_near(int64_t number, opt_int counter) {
    return counter.known && llabs(counter.value - number) <= 1;
}

/* The 42 of "model_42.pt" may be a seed, unless training has got that far. So may 0 and 1. */
static bool may_have_fixed_number(const catalog_entry *e) {
    const checkpoint_numbers *name = &e->numbers;
    opt_int step = e->step.known ? e->step : e->scores.step;
    opt_int epoch = e->epoch.known ? e->epoch : timeline_epoch_of(&e->scores);
    int64_t number = name->number.value;
    if (name->step.known || name->epoch.known)
        return name->step.known ? step.known && number > 2 * step.value + 1
                                : epoch.known && number > epoch.value + 1;
    if (number <= 1 || (!step.known && !epoch.known))
        return strstr(path_name(e->name), "model");
    return !is_near(number, step) && !is_near(number, epoch);
}

/* Until a second name shows it to be the first of a sequence. */
static bool may_be_written_again(const plan *p, const catalog_entry *e) {
    const catalog *c = &p->d->catalog;
    if (p->d->phase != PHASE_RUN || e->attempt != p->attempt || !catalog_same_save(e, p->latest))
        return false;
    for (const catalog_entry *other = c->entries; other < c->entries + c->count; other++)
        if (str_equal(other->series, e->series) && !str_equal(other->path, e->path))
            return false;
    for (const catalog_entry *part = NULL; (part = catalog_next_part(c, e, part));)
        if (may_have_fixed_number(part))
            return true;
    return false;
}

/* Its slot will be written again. */
static bool is_best_of_ring(const plan *p, const catalog_entry *e) {
    const catalog *c = &p->d->catalog;
    for (size_t i = catalog_same_save(e, p->best) ? c->count : 0; i > 0; i--)
        if (c->entries[i - 1].rewritten && str_equal(c->entries[i - 1].series, e->series))
            return true;
    return false;
}

static bool wants_copy(const plan *p, const catalog_entry *e) {
    if (p->is_short || e->is_image || e->place != PLACE_ORIGINAL || catalog_has_diverged(e))
        return false;
    if (p->finished)
        return p->outlasts && (catalog_same_save(e, p->best ? p->best : p->latest) ||
                               (p->holds->count && catalog_same_save(e, p->latest)));
    bool is_earlier = e->attempt < p->attempt;
    return (!e->numbered && e->attempt > 0) || is_best_of_ring(p, e) ||
           may_be_written_again(p, e) || is_spared(p, e) ||
           (p->guards && catalog_same_save(e, p->latest)) ||
           (e->copied && is_earlier && (p->may_restart_afresh || is_prized(p, e)));
}

/* For an entry of which the copy is all that is left. The version before the newest is what a
 * failed load falls back on, and one whose score is open may yet be the best. */
static bool keeps_sole_copy(const plan *p, const series_tally *tally, const catalog_entry *e) {
    if (is_spared(p, e) || catalog_same_save(e, p->latest) ||
        (p->may_restart_afresh && e->attempt < p->attempt))
        return true;
    if (p->is_short || catalog_has_diverged(e))
        return false;
    int64_t wanted = e->is_export ? 1 : e->link == LINK_OPEN && !e->is_called_best ? 3 : 2;
    return catalog_same_save(e, p->best) || (p->guards && !tally->has_healthy) ||
           (tally->is_in_place && !p->finished && tally->versions < wanted);
}

static bool awaits_score(const plan *p, const catalog_entry *e) {
    return p->awaiting && e >= p->awaiting && e->attempt == p->attempt && !e->is_image;
}

/* A pruned save's copy waits until the score that may yet come has shown whether it is the best. */
static ckpt_task fate_of_pruned(const plan *p, const catalog_entry *e) {
    if (is_prized(p, e) || catalog_same_save(e, p->best_scored) || e->link == LINK_UNTOLD ||
        e->needed)
        return TASK_PUT_BACK;
    bool waits =
        (p->holds_pruned && e->attempt == p->attempt) || e->link == LINK_OPEN || awaits_score(p, e);
    return (waits && !p->is_short) || is_spared(p, e) ? TASK_NONE : TASK_DROP_COPY;
}

/* What checkpoint.keep and checkpoint.compress ask for. */
static ckpt_task thinning_of(plan *p, const series_tally *tally, const catalog_entry *e) {
    bool is_covered = catalog_has_diverged(e) ? tally->has_safe : tally->has_healthy;
    opt_int keep = e->is_image && !p->is_keep_given ? known_int(1) : p->keep;
    bool is_surplus = keep.known && tally->saves >= keep.value;
    if (is_surplus && e->link == LINK_OPEN && !e->is_image && !e->scores.loss.known &&
        tally->saves >= keep.value + SERIES_SAMPLES)
        p->unscored = e;
    if ((!is_surplus && !p->compress) || !p->d->thorough || !is_covered || !e->numbered ||
        e->place == PLACE_GONE || e->place == PLACE_ASIDE || e->is_called_best ||
        (e->is_export && e->part == PART_MODEL) || (e->link != LINK_TOLD && !e->is_image) ||
        is_spared(p, e) || e == p->spare_image || e->needed || e->pinned || is_prized(p, e) ||
        catalog_same_save(e, p->best_scored) || (e->praised && !tally->has_praised) ||
        (tally->namer && catalog_names_as_best(tally->namer, e)) ||
        (p->may_restart_afresh && e->attempt < p->attempt))
        return TASK_NONE;
    if (!catalog_may_change(e)) {
        p->unproved = e->attempt > 0 ? e : p->unproved;
        return TASK_NONE;
    }
    p->guessed = is_surplus && e->score_guessed ? e : p->guessed;
    if (is_surplus && !e->score_guessed && !awaits_score(p, e))
        return TASK_PRUNE;
    bool packs = p->compress && e->place == PLACE_ORIGINAL && !e->shape.is_folder &&
                 e->shape.members == 1 && !str_ends_with(e->name, ".gz");
    return packs ? TASK_PACK : TASK_NONE;
}

static void count_in(plan *p, series_tally *tally, const catalog_entry *e) {
    tally->saves += e->place == PLACE_ORIGINAL || e->place == PLACE_PACKED;
    tally->namer = tally->namer || !e->names_best ? tally->namer : e;
    tally->has_praised |= e->praised;
    if (!is_safe(p, e))
        return;
    tally->has_safe = true;
    tally->has_healthy |= !catalog_has_diverged(e);
    tally->versions += !catalog_has_diverged(e);
}

static ckpt_task task_of(plan *p, const catalog_entry *e) {
    if (e->kind == KIND_NONE)
        return e->copied ? TASK_DROP_COPY : TASK_NONE;
    series_tally *tally = tally_of(p, e);
    tally->is_in_place |= e->place == PLACE_ORIGINAL && !e->numbered;
    if (e->health != HEALTH_GOOD)
        return e->copied && e->place != PLACE_GONE ? TASK_DROP_COPY : TASK_NONE;
    if (e->pruned && e->place == PLACE_GONE)
        return fate_of_pruned(p, e);
    ckpt_task thinning = thinning_of(p, tally, e);
    /* A newer one may yet turn out to be from after a NaN. */
    bool is_last_resort =
        p->guards && !p->is_short && !tally->has_healthy && !catalog_has_diverged(e);
    bool keeps_copy =
        e->place == PLACE_GONE ? keeps_sole_copy(p, tally, e) : wants_copy(p, e) || is_last_resort;
    count_in(p, tally, e);
    if (e->copied && !keeps_copy && !is_given_away(p, e))
        return TASK_DROP_COPY;
    /* A copy might not fit, or come too late. */
    if (p->began_afresh && e->spared && !e->copied && e->place == PLACE_ORIGINAL &&
        catalog_may_change(e))
        return TASK_SET_ASIDE;
    if (!e->copied && !e->memo.copy_refused && wants_copy(p, e))
        return TASK_COPY;
    if (thinning != TASK_PRUNE && !is_summed(e) && e->place == PLACE_ORIGINAL && e->attempt > 0)
        return TASK_HASH;
    return thinning;
}

/* A save is pruned whole or not at all. */
static void hold_saves_together(const catalog *c, ckpt_task *tasks, ckpt_task thinning) {
    AUTO_JSON *staying = json_object();
    char key[24];
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < c->count; i++) {
            const catalog_entry *e = &c->entries[i];
            bool is_whole =
                e->place == PLACE_ORIGINAL || (e->place == PLACE_PACKED && thinning == TASK_PRUNE);
            snprintf(key, sizeof key, "%" PRId64, e->save);
            if (pass == 0 && e->kind != KIND_NONE && is_whole && tasks[i] != thinning &&
                (thinning == TASK_PRUNE || e->pinned))
                json_object_set_new_nocheck(staying, key, json_true());
            if (pass == 1 && tasks[i] == thinning && json_object_get(staying, key))
                tasks[i] = TASK_NONE;
        }
    }
}

/* A copy begun at the first NaN can come too late. So where a NaN is to be acted on, and
 * checkpoints have been seen to go without checkpoint.keep, each is copied beforehand. */
static bool fears_rotation(const ckpt_duty *d) {
    const settings *resolved = supervisor_resolved(d->sup);
    return d->loss_is_nan || (!settings_is(resolved, "restart.onNan", "warn") &&
                              !settings_integer(resolved, "checkpoint.keep").known &&
                              d->catalog.last_serial > (int64_t)d->catalog.count);
}

/* Trials are taken to share a folder until one is seen to save elsewhere than the first did. */
static bool may_share_with_trials(const run *r, const catalog_entry *e) {
    const char *sweep = jsonx_word(r->manifest, "sweep");
    AUTO_FREE char *first_id = str_format("%s-1", sweep);
    AUTO_FREE char *first_dir = store_run_dir(first_id);
    AUTO_SUMMARY first = {0};
    if (!*sweep || str_equal(r->id, first_id) || !summary_load(first_dir, &first) ||
        !first.checkpoint)
        return *sweep;
    return path_below(first.checkpoint, e->dir) != NULL;
}

/* The next trial, or a run that starts from this one, is likely to be the same script. */
static bool fears_later_run(const plan *p) {
    const run *r = supervisor_run(p->d->sup);
    const catalog_entry *e = p->best ? p->best : p->latest;
    return p->finished && e && e->attempt > 0 && !catalog_is_own_folder(e->path, r->id) &&
           (p->holds->count || may_share_with_trials(r, e));
}

static void warn_of_unproved(ckpt_duty *d, const catalog_entry *entry) {
    AUTO_FREE char *gap = entry->touched == 0 ? observe_explain_gap(&d->seen) : NULL;
    d->warned_of_proof = true;
    if (entry->kind == KIND_GUESSED)
        supervisor_note(d->sup, NOTE_WARNING,
                        "%s and its like are left alone, as they may be no checkpoints; "
                        "checkpoint.pattern can say that they are",
                        entry->name);
    else
        supervisor_note(d->sup, NOTE_WARNING,
                        "%s is left alone, as nothing proves that this run wrote all of it%s%s%s",
                        entry->name, gap ? ": " : "", gap ? gap : "",
                        gap ? "; a checkpoint.dir with ${run.id} in it would" : "");
}

static void warn_of_guessed(ckpt_duty *d, const catalog_entry *entry) {
    d->warned_of_guess = true;
    supervisor_note(d->sup, NOTE_WARNING,
                    "%s and its like are not pruned: release 0.1.0 guessed their scores, so any "
                    "of them may be the best",
                    entry->name);
}

static void warn_of_unscored(ckpt_duty *d, const catalog_entry *entry) {
    d->warned_of_silence = true;
    supervisor_note(d->sup, NOTE_WARNING,
                    "%s and later ones are not pruned until the trainer prints scores, ends or "
                    "runs short of room: it may be holding their scores back",
                    entry->name);
}

ckpt_task *ckpt_plan(ckpt_duty *d) {
    const catalog *c = &d->catalog;
    const settings *resolved = supervisor_resolved(d->sup);
    const run_attempt *attempt = run_state_last_attempt(supervisor_state(d->sup));
    ckpt_task *tasks = mem_alloc(c->count + 1, sizeof *tasks);
    AUTO_JSON *tally_index = json_object();
    AUTO_STRVEC holds = {0};
    after_list_holds(supervisor_run(d->sup)->dir, &holds);
    plan p = {d,
              catalog_latest(c),
              catalog_best(c),
              catalog_best_scored(c),
              NULL,
              settings_integer(resolved, "checkpoint.keep"),
              settings_flag(resolved, "checkpoint.compress"),
              .spare_image = ckpt_spare_image(d),
              .is_keep_given = settings_is_given(resolved, "checkpoint.keep"),
              .finished = ckpt_trainer_finished(d),
              .guards = d->phase == PHASE_RUN && fears_rotation(d),
              .is_short = ckpt_space_is_short(d),
              .may_restart_afresh = ckpt_may_restart_afresh(d),
              .began_afresh =
                  d->phase == PHASE_RUN && attempt && d->began_afresh == attempt->number,
              .attempt = attempt ? attempt->number : 0,
              .holds = &holds,
              .tally_index = tally_index};
    p.awaiting = p.keep.known ? ckpt_first_awaiting_score(d) : NULL;
    p.holds_pruned =
        p.keep.known && !p.is_short && !d->space.refuses_pruned && ckpt_holds_pruned(d);
    p.outlasts = fears_later_run(&p);
    double now = clock_steady();
    for (size_t i = c->count; i > 0; i--) {
        const catalog_entry *entry = &c->entries[i - 1];
        ckpt_task wanted = task_of(&p, entry);
        tasks[i - 1] = now < entry->memo.rest_until ? TASK_NONE : wanted;
        if (p.is_short && !p.finished && !entry->numbered && entry->attempt > 0 &&
            entry == p.latest)
            ckpt_space_warn_of_copy(d, "a copy of the checkpoint would fill the disk");
    }
    if (p.keep.known)
        hold_saves_together(c, tasks, TASK_PRUNE);
    for (size_t i = 0; p.holds_pruned && i < c->count; i++)
        if (tasks[i] == TASK_PRUNE && c->entries[i].attempt == p.attempt && !c->entries[i].is_image)
            tasks[i] = TASK_PRUNE_TO_COPY;
    if (p.compress)
        hold_saves_together(c, tasks, TASK_PACK);
    if (p.unproved && !d->warned_of_proof)
        warn_of_unproved(d, p.unproved);
    if (p.guessed && !d->warned_of_guess)
        warn_of_guessed(d, p.guessed);
    if (p.unscored && !d->warned_of_silence && d->reports_attempt != p.attempt)
        warn_of_unscored(d, p.unscored);
    free(p.tallies);
    return tasks;
}
