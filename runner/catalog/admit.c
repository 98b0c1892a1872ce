/* Gives an entry to each checkpoint that is new or changed: whose it is, what proves that, and
 * where it stands among the others. */
#include "base/str.h"
#include "catalog/witness.h"
#include "checkpoint/copy.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "run/displaced.h"

#include <math.h>

/* Seconds. */
#define RECENTLY 2.0
enum { MOST_RETRIED = 256 };

typedef struct {
    char *path;
    checkpoint_shape shape;
    checkpoint_form form;
    witness seen;
} sighting;

static void identify(catalog_entry *entry, const checkpoint_identity *found) {
    AUTO_FREE char *best = str_dup(found->inside.best);
    AUTO_FREE char *tidy = *best ? path_absolute(best, "/") : NULL;
    opt_real epoch = found->inside.epoch;
    entry->kind = found->kind;
    entry->part = found->part;
    entry->holds = found->inside.kind;
    entry->step = found->inside.step;
    entry->epoch = epoch.value == floor(epoch.value)
                       ? timeline_epoch_of(&(checkpoint_scores){.epoch = epoch})
                       : (opt_int){0};
    str_replace(&entry->names_best, tidy ? path_name(tidy) : NULL);
    const trainer_score *score = &found->inside.score;
    str_replace(&entry->best_by, score->value.known ? score->metric : NULL);
    entry->best_merit = score->value;
    entry->best_merit.value *= score->maximise ? 1 : -1;
}

/* Another's file in place of one of the catalogue's. Between attempts that may be the user's own
 * mending, so in checkpoint.dir it takes the other's place. */
static void admit_replacement(surveyor *s, const sighting *seen, const checkpoint_identity *found,
                              catalog_entry prior) {
    catalog_entry *entry = survey_add_entry(s, seen->path, &seen->shape);
    identify(entry, found);
    entry->order = prior.order;
    entry->save = prior.save;
    entry->touched = seen->seen.touched;
    if (s->asked->moment != SURVEY_LATER || prior.kind == KIND_NONE ||
        !path_below(seen->path, s->scope.dir))
        entry->kind = KIND_NONE;
    else if (prior.attempt > 0 && entry->kind == KIND_NONE)
        entry->kind = prior.kind;
    survey_schedule(s, entry, false);
}

static void attribute(surveyor *s, catalog_entry *entry, const sighting *seen) {
    const witness *w = &seen->seen;
    /* A file's time comes from its server's clock; it appeared between two surveys by this one. */
    double since = s->asked->surveyed > s->asked->watched_since ? s->asked->surveyed - 1 : 0;
    double time = w->any ? w->began.time : fmin(fmax(seen->shape.modified, since), clock_now());
    /* A file that is being emptied still has its old time. */
    if (entry->save == 0 || (!w->any && entry->shape.size == 0) ||
        (w->any && w->began.time != entry->began.time.value && seen->form == FORM_FILE))
        entry->order =
            w->is_old ? (catalog_order){s->attempt->number, time} : survey_next_order(s, time);
    entry->attempt = s->attempt->number;
    if (w->any)
        entry->proof = w->all ? PROOF_OBSERVED : PROOF_NONE;
    else
        entry->proof = s->scope.is_own && witness_has_gaps(s) ? PROOF_FOLDER : PROOF_NONE;
    entry->began =
        (timeline_moment){known_real(time), w->began.rank, {w->any, w->began.log_length}};
    entry->log_tail = w->began.log_tail;
    entry->touched = w->touched;
    entry->rewritten = w->rewritten;
    entry->numbered &= !w->rewritten;
    entry->shape = seen->shape;
    entry->link = LINK_OPEN;
    survey_schedule(s, entry, w->renamed);
}

/* It has changed, and the trainer has not opened it again. It may have had it open all along, or
 * set its time; or somebody else has written to it. */
static void admit_unexplained(surveyor *s, const sighting *seen, const checkpoint_identity *found,
                              catalog_entry prior) {
    digest_text sum;
    bool is_only_dated =
        seen->shape.size == prior.shape.size &&
        (seen->shape.modified < prior.shape.modified ||
         (prior.sha256.hex[0] && checkpoint_hash(seen->path, &sum, &(errinfo){0}) &&
          str_equal(sum.hex, prior.sha256.hex)));
    if (prior.attempt != s->attempt->number ||
        (!is_only_dated && prior.verified && seen->form == FORM_FILE)) {
        admit_replacement(s, seen, found, prior);
        return;
    }
    catalog_entry *entry = survey_add_entry(s, seen->path, &seen->shape);
    identify(entry, found);
    attribute(s, entry, seen);
    entry->order = prior.order;
    entry->save = prior.save;
    entry->proof = is_only_dated ? prior.proof : PROOF_NONE;
}

/* One that was never finished is still the same save when it has grown, unless it was begun again.
 */
static bool has_grown(const surveyor *s, const catalog_entry *entry, const sighting *seen) {
    bool is_begun_again = seen->seen.any && entry->touched > 0 && seen->form == FORM_FILE &&
                          seen->seen.began.time != entry->began.time.value;
    return entry->kind != KIND_NONE && entry->attempt == s->attempt->number &&
           entry->health == HEALTH_WRITING && !entry->sha256.hex[0] && !is_begun_again;
}

static void retry_later(surveyor *s, const sighting *seen) {
    if (s->asked->moment == SURVEY_DURING && seen->seen.any && s->again.count < MOST_RETRIED &&
        !checkpoint_name_is_temporary(seen->path) &&
        (clock_now() - seen->shape.modified < RECENTLY || survey_is_open(s, seen->path)))
        strvec_adopt(&s->again, scope_real(&s->scope, seen->path));
}

/* Whether the latest attempt wrote what is at a path for which the observer has nothing new. */
static bool is_presumed_own(const surveyor *s, const sighting *seen, bool unobserved) {
    opt_real displaced = run_displaced_at(s->asked->run);
    if (!unobserved || !path_below(seen->path, s->scope.dir) || s->asked->moment == SURVEY_LATER ||
        (displaced.known && seen->shape.modified >= displaced.value))
        return false;
    /* What was there before has no entry if it was not taken for a checkpoint. */
    return seen->shape.modified >= s->attempt->started - RECENTLY || s->scope.is_own;
}

/* A file that is cut short says nothing of itself, but the whole ones of its series do. */
static void take_after_series(const surveyor *s, const char *path, checkpoint_identity *found) {
    const catalog *c = s->catalog;
    AUTO_FREE char *series = checkpoint_name_series(path);
    for (size_t i = c->count; i > 0 && c->count - i < CATALOG_SAVE_SPAN; i--) {
        const catalog_entry *like = &c->entries[i - 1];
        if (like->kind == KIND_CERTAIN && like->verified && str_equal(like->series, series)) {
            *found = (checkpoint_identity){.kind = KIND_CERTAIN, .part = like->part};
            return;
        }
    }
}

static void admit(surveyor *s, const sighting *seen, bool unobserved) {
    const witness *w = &seen->seen;
    catalog_entry *prior = survey_entry_at(s, s->priors, seen->path);
    bool is_over = s->asked->moment == SURVEY_LATER;
    bool is_witnessed = w->any && (!is_over || seen->shape.modified <= s->attempt->ended.value);
    bool is_own = is_witnessed || is_presumed_own(s, seen, unobserved);
    AUTO_TREE tree = {0};
    if ((!is_own && !prior) || !checkpoint_tree_read(seen->path, &tree, NULL))
        return;
    checkpoint_site site = scope_site(&s->scope, seen->path, is_witnessed);
    site.after_training =
        is_witnessed &&
        survey_follows_training(s, w->began.rank, known_int(w->began.log_length), w->touched);
    checkpoint_identity found = checkpoint_recognise(&site, &tree);
    if (is_witnessed && !site.pattern && found.kind != KIND_CERTAIN && tree.form == FORM_FILE &&
        found.inside.kind == CONTENT_UNKNOWN)
        take_after_series(s, seen->path, &found);
    if (!is_own) {
        admit_replacement(s, seen, &found, *prior);
    } else if (found.kind == KIND_NONE) {
        retry_later(s, seen);
    } else if (prior && has_grown(s, prior, seen)) {
        prior->place = PLACE_ORIGINAL;
        json_object_set_new_nocheck(s->holders, seen->path, json_integer(prior->serial));
        identify(prior, &found);
        attribute(s, prior, seen);
    } else if (prior && is_witnessed && w->touched == prior->touched) {
        admit_unexplained(s, seen, &found, *prior);
    } else {
        bool is_same_save = prior && is_witnessed && prior->kind != KIND_NONE &&
                            w->began.time == prior->began.time.value;
        catalog_order order = prior ? prior->order : (catalog_order){0};
        int64_t save = is_same_save ? prior->save : 0;
        catalog_entry *entry = survey_add_entry(s, seen->path, &seen->shape);
        identify(entry, &found);
        attribute(s, entry, seen);
        entry->order = is_same_save ? order : entry->order;
        entry->save = save;
    }
    catalog_entry *holder = survey_entry_at(s, s->holders, seen->path);
    if (holder)
        witness_extras(s, holder, &tree);
}

/* Whether an entry that is as it was stands, or was made before its record arrived. */
static bool is_settled(surveyor *s, catalog_entry *holder, const witness *w) {
    if (!w->any || (!w->all && (holder->touched > 0 || holder->attempt != s->attempt->number)) ||
        w->touched == holder->touched || holder->proof == PROOF_OBSERVED ||
        s->asked->moment == SURVEY_LATER)
        return true;
    survey_touch(s, holder)->place = PLACE_GONE;
    json_object_set_new_nocheck(s->priors, holder->path, json_integer(holder->serial));
    return false;
}

static int by_beginning(const void *left, const void *right) {
    const sighting *a = left, *b = right;
    double times[] = {a->seen.any ? (double)a->seen.began.order : a->shape.modified,
                      b->seen.any ? (double)b->seen.began.order : b->shape.modified};
    if (times[0] != times[1])
        return times[0] < times[1] ? -1 : 1;
    if (a->seen.touched != b->seen.touched)
        return a->seen.touched < b->seen.touched ? -1 : 1;
    return str_compare_natural(a->path, b->path);
}

/* Admits what `roots` names, in the order in which it was saved, and empties that. */
static void admit_roots(surveyor *s, bool unobserved) {
    AUTO_FREE sighting *sightings = mem_alloc(json_object_size(s->roots) + 1, sizeof *sightings);
    size_t count = 0;
    for (void *at = json_object_iter(s->roots); at; at = json_object_iter_next(s->roots, at)) {
        const char *path = json_object_iter_key(at);
        AUTO_TREE tree = {0};
        AUTO_FREE char *target = file_read_link(path);
        bool is_absent = false;
        if (target || !survey_read(s, path, &tree, &is_absent))
            continue;
        sighting seen = {(char *)path, tree.shape, tree.form, witness_of(s, path, &tree)};
        catalog_entry *holder = survey_entry_at(s, s->holders, path);
        if (!holder || !is_settled(s, holder, &seen.seen))
            sightings[count++] = seen;
    }
    qsort(sightings, count, sizeof *sightings, by_beginning);
    for (size_t i = 0; i < count; i++)
        admit(s, &sightings[i], unobserved);
    json_object_clear(s->roots);
}

void survey_admit(surveyor *s) {
    bool is_later = s->asked->moment == SURVEY_LATER;
    admit_roots(s, !is_later && witness_may_miss(s));
    if ((!is_later && !witness_may_miss(s)) || !survey_search(s))
        return;
    if (is_later) {
        survey_admit_existing(s);
        return;
    }
    survey_add_unobserved_roots(s);
    admit_roots(s, true);
}
