/* Gives an entry to each checkpoint that is new or changed: whose it is, what proves that, and
 * where it stands among the others. */
#include "base/str.h"
#include "catalog/existing.h"
#include "catalog/surveyor.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "run/displaced.h"

#include <math.h>

/* Seconds. */
#define JUST_AFTER 1e-6
#define RECENTLY 2.0
enum { MOST_RETRIED = 256 };

/* What the observer saw of one checkpoint in the latest attempt. */
typedef struct {
    bool any;       /* the trainer wrote some of it */
    bool all;       /* and every file of it is one that the run wrote from its start */
    bool renamed;   /* into place, when it was whole */
    bool is_old;    /* it had been a checkpoint under another name */
    bool rewritten; /* over an earlier save of that attempt */
    observed_moment began;
    double touched;
} witness;

typedef struct {
    char *path;
    checkpoint_shape shape;
    checkpoint_form form;
    witness seen;
} sighting;

/* The trainer may put an earlier run's checkpoint out of its way. A draft or a file from elsewhere
 * is more likely the work of a program that the observer could not follow. */
static bool is_merely_moved(const surveyor *s, const observed_file *file) {
    return file->origin == OBSERVED_MOVED && !checkpoint_name_is_temporary(file->former_path) &&
           !(s->scope.is_dedicated && path_below(file->path, s->scope.real_dir) &&
             !path_below(file->former_path, s->scope.real_dir));
}

/* A folder that has been away may be back from a copy, in which every file has another inode. */
static bool may_stand(const surveyor *s, const observed_file *file) {
    return observed_file_stands(file) || (!file->removed && s->attempt && s->attempt->outage.known);
}

static witness witness_of(const surveyor *s, const char *path, const checkpoint_tree *tree) {
    AUTO_FREE char *real = scope_real(&s->scope, path);
    witness w = {.all = tree->member_count > 0};
    bool is_in_own_folder = s->scope.is_own && path_below(path, s->scope.dir);
    int64_t largest = -1;
    if (tree->member_count == 0 && s->attempt && observe_made_folder(s->asked->seen, real))
        return (witness){true, true, .began = {.order = INT64_MAX, .time = tree->shape.modified},
                         .touched = tree->shape.modified};
    for (size_t i = 0; i < tree->member_count; i++) {
        AUTO_FREE char *member = checkpoint_member_path(tree->form, real, tree->members[i].name);
        const observed_file *file = observe_find(s->asked->seen, member);
        bool stands = file && may_stand(s, file) && !(file->is_symlink && tree->form == FORM_FILE);
        w.all &= stands && observed_file_is_written(file) &&
                 (is_in_own_folder || observed_file_surely_stands(file));
        if (!stands || !s->attempt || file->touched.attempt != s->attempt->number ||
            is_merely_moved(s, file))
            continue;
        w.any = true;
        w.touched = fmax(w.touched, file->touched.time);
        if (tree->members[i].size <= largest)
            continue;
        largest = tree->members[i].size;
        /* A name that is written again may be updated in place. */
        bool is_update = !file->former_path && !checkpoint_name_numbers(path).counts;
        w.began =
            is_update || file->began.attempt != s->attempt->number ? file->touched : file->began;
        w.rewritten = file->began_before.attempt == s->attempt->number &&
                      file->began_before.log_length != file->began.log_length;
        w.renamed =
            tree->form == FORM_FILE && file->former_path && file->touched.order > file->began.order;
        w.is_old = w.renamed && !checkpoint_name_is_temporary(file->former_path);
    }
    return w;
}

static bool has_observed_save(const surveyor *s, int64_t first_attempt) {
    for (size_t i = s->catalog->count; s->attempt && i > 0; i--) {
        const catalog_entry *entry = &s->catalog->entries[i - 1];
        if (entry->attempt >= first_attempt && entry->touched > 0 && entry->kind == KIND_CERTAIN &&
            entry->part != PART_STATE)
            return true;
    }
    return false;
}

/* These have another process, which is not the trainer's descendant, do the work. */
static bool delegates(const settings *resolved) {
    static const char *const clients[] = {
        "docker", "docker-compose", "podman", "nerdctl", "kubectl", "ssh", "ray", NULL};
    AUTO_STRVEC words = {0};
    const char *command = settings_text(resolved, "trainer.command");
    strvec_split(&words, command ? command : "", " \t'\";&|");
    for (size_t i = 0; i < words.count; i++)
        if (str_is_one_of(path_name(words.items[i]), clients))
            return true;
    return false;
}

static bool is_crowded(const surveyor *s) {
    const observation *seen = s->asked->seen;
    for (size_t i = 0; i < seen->crowded.count; i++)
        if (str_equal(seen->crowded.items[i], "/") ||
            path_below(seen->crowded.items[i], s->scope.real_dir))
            return true;
    return false;
}

/* Whether the record is known to lack writes. */
static bool has_gaps(const surveyor *s) {
    const observation *seen = s->asked->seen;
    return !seen->loaded || seen->unseen.count || is_crowded(s) || delegates(s->asked->resolved);
}

/* Whether what appears in checkpoint.dir without a record may be the attempt's all the same. A
 * program that makes its own system calls leaves no sign of that but the lack of any save. */
static bool may_be_unobserved(const surveyor *s) {
    if (is_crowded(s))
        return true;
    return s->scope.is_own ? has_gaps(s) || !has_observed_save(s, 1)
                           : has_gaps(s) && !has_observed_save(s, s->asked->seen->attempt);
}

static bool share_a_disk(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev;
}

static catalog_entry *add_entry(surveyor *s, const char *path, const checkpoint_shape *shape) {
    const char *below = path_below(path, s->scope.dir);
    AUTO_FREE char *parent = path_parent(path);
    catalog_entry *entry =
        catalog_add(s->catalog, below ? s->scope.dir : parent, below ? below : path_name(path));
    entry->vault = !below && share_a_disk(parent, s->scope.dir) ? str_dup(s->scope.dir) : NULL;
    entry->shape = *shape;
    entry->link = LINK_TOLD;
    json_object_set_new_nocheck(s->holders, path, json_integer(entry->serial));
    return survey_touch(s, entry);
}

static void identify(catalog_entry *entry, const checkpoint_identity *found) {
    AUTO_FREE char *best = str_dup(found->inside.best);
    AUTO_FREE char *tidy = *best ? path_absolute(best, "/") : NULL;
    opt_real epoch = found->inside.epoch;
    entry->kind = found->kind;
    entry->part = found->part;
    entry->step = found->inside.step;
    entry->epoch = epoch.value == floor(epoch.value)
                       ? timeline_epoch_of(&(checkpoint_scores){.epoch = epoch})
                       : (opt_int){0};
    str_replace(&entry->names_best, tidy ? path_name(tidy) : NULL);
}

/* After all that came before, whatever a clock or a copied time says. */
static catalog_order next_order(const surveyor *s, double time) {
    int64_t era = s->attempt ? s->attempt->number : 0;
    const catalog *c = s->catalog;
    for (size_t i = c->count, seen = 0; i > 0 && seen++ < CATALOG_SAVE_SPAN; i--)
        if (c->entries[i - 1].order.era == era)
            time = fmax(time, c->entries[i - 1].order.time + JUST_AFTER);
    return (catalog_order){era, time};
}

/* Another's file in place of one of the catalogue's. Between attempts that may be the user's own
 * mending, so in checkpoint.dir it takes the other's place. */
static void admit_replacement(surveyor *s, const sighting *seen, const checkpoint_identity *found,
                              catalog_entry prior) {
    catalog_entry *entry = add_entry(s, seen->path, &seen->shape);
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
        entry->order = w->is_old ? (catalog_order){s->attempt->number, time} : next_order(s, time);
    entry->attempt = s->attempt->number;
    if (w->any)
        entry->proof = w->all ? PROOF_OBSERVED : PROOF_NONE;
    else
        entry->proof = s->scope.is_own && has_gaps(s) ? PROOF_FOLDER : PROOF_NONE;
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
    bool is_only_dated =
        seen->shape.size == prior.shape.size && seen->shape.modified < prior.shape.modified;
    if (prior.attempt != s->attempt->number ||
        (!is_only_dated && prior.verified && seen->form == FORM_FILE)) {
        admit_replacement(s, seen, found, prior);
        return;
    }
    catalog_entry *entry = add_entry(s, seen->path, &seen->shape);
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

static const timeline_report *first_loss(const surveyor *s) {
    return s->asked->reports && s->asked->reports->first.trains ? &s->asked->reports->first : NULL;
}

/* Whether the log had got past the first loss when a save began. */
static bool follows_training(const surveyor *s, size_t rank, opt_int log_length, double touched) {
    const timeline_report *first = first_loss(s);
    return first && (first->offset.known && log_length.known && first->stream == rank
                         ? log_length.value >= first->offset.value
                         : touched > first->earliest);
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
        follows_training(s, w->began.rank, known_int(w->began.log_length), w->touched);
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
        identify(prior, &found);
        attribute(s, prior, seen);
    } else if (prior && is_witnessed && w->touched == prior->touched) {
        admit_unexplained(s, seen, &found, *prior);
    } else {
        bool is_same_save = prior && is_witnessed && prior->kind != KIND_NONE &&
                            w->began.time == prior->began.time.value;
        catalog_order order = prior ? prior->order : (catalog_order){0};
        int64_t save = is_same_save ? prior->save : 0;
        catalog_entry *entry = add_entry(s, seen->path, &seen->shape);
        identify(entry, &found);
        attribute(s, entry, seen);
        entry->order = is_same_save ? order : entry->order;
        entry->save = save;
    }
}

/* Whether an entry that is as it was stands, or was made before its record arrived. */
static bool is_settled(surveyor *s, catalog_entry *holder, const witness *w) {
    if (!w->any || (!w->all && holder->touched > 0) || w->touched == holder->touched ||
        holder->proof == PROOF_OBSERVED || s->asked->moment == SURVEY_LATER)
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

/* Its keys are the paths that the catalogue accounts for. */
static json_t *recorded_paths(const catalog *c) {
    json_t *stamps = json_object();
    for (size_t i = 0; i < c->count; i++) {
        const catalog_entry *entry = &c->entries[i];
        AUTO_FREE char *packed = catalog_path_at(c, entry, PLACE_PACKED);
        if (entry->place == PLACE_ORIGINAL)
            json_object_set_new_nocheck(stamps, entry->path, json_true());
        if (entry->place == PLACE_PACKED ||
            (entry->sha256.hex[0] && !str_ends_with(entry->path, ".gz")))
            json_object_set_new_nocheck(stamps, packed, json_true());
    }
    return stamps;
}

/* Searches checkpoint.dir, and leaves in the listing only what the catalogue lacks. */
static bool search(surveyor *s) {
    errinfo trouble;
    checkpoint_listing *listing = &s->listing;
    const strvec *skipped = s->asked->moment == SURVEY_DURING ? s->asked->data_folders : NULL;
    s->searched = true;
    if (!scope_scan(&s->scope, skipped, listing, &trouble)) {
        s->trouble = trouble;
        return false;
    }
    AUTO_JSON *recorded = recorded_paths(s->catalog);
    size_t kept = 0;
    for (size_t i = 0; i < listing->count; i++) {
        AUTO_FREE char *path = path_join(s->scope.dir, listing->items[i].name);
        if (json_object_get(recorded, path))
            free(listing->items[i].name);
        else
            listing->items[kept++] = listing->items[i];
    }
    listing->count = kept;
    return true;
}

/* Whether somebody has trained on from the run's checkpoints, or put some there for it. */
static bool continues_the_run(const surveyor *s, const existing_checkpoint *item,
                              const char *path) {
    AUTO_FREE char *series = checkpoint_name_series(path);
    bool has_usable = false;
    if (!s->attempt || item->shape.modified <= s->attempt->ended.value)
        return !s->attempt;
    for (size_t i = s->catalog->count; i > 0; i--) {
        const catalog_entry *entry = &s->catalog->entries[i - 1];
        if (survey_due(s, entry) || entry->kind == KIND_NONE)
            continue;
        if (str_equal(entry->series, series))
            return checkpoint_name_numbers(path).number.value > entry->numbers.number.value;
        has_usable |= catalog_is_usable(entry);
    }
    return !has_usable && item->is_earlier_save;
}

static void admit_existing(surveyor *s) {
    bool is_new_folder = !strvec_contains(&s->catalog->folders, s->scope.dir);
    /* What archiving has left is nothing to continue from. */
    bool is_left = !s->attempt && settings_is(s->asked->resolved, "checkpoint.existing", "archive");
    AUTO_EXISTING found = existing_among(&s->scope, &s->listing);
    for (size_t i = 0; i < found.count; i++) {
        const existing_checkpoint *item = &found.items[i];
        AUTO_FREE char *path = path_join(s->scope.dir, item->name);
        bool counts = !is_left && (is_new_folder || continues_the_run(s, item, path));
        catalog_order order = next_order(s, 0);
        catalog_entry *entry = add_entry(s, path, &item->shape);
        /* The others are recorded too, so that no attempt takes them for its own. */
        entry->kind = counts ? item->kind : KIND_NONE;
        entry->part = item->part;
        entry->epoch = item->epoch;
        entry->step = item->step;
        entry->order = order;
        survey_schedule(s, entry, false);
    }
}

/* A live trainer goes on saving after the record was read for this survey. What the record has by
 * now is left to the next one, which then knows its true order and place in the log. So is an empty
 * file, which exists a moment before its record does. */
static void add_unobserved_roots(surveyor *s) {
    bool may_lag = s->asked->moment == SURVEY_DURING && s->attempt && s->listing.count &&
                   (!s->asked->seen->loaded || !has_gaps(s));
    AUTO_OBSERVATION fresh = {0};
    if (may_lag)
        catalog_observe(s->asked->run, s->attempt->number, &fresh);
    surveyor now = *s;
    survey_request asked = *s->asked;
    asked.seen = &fresh;
    now.asked = &asked;
    for (size_t i = 0; i < s->listing.count; i++) {
        AUTO_FREE char *path = path_join(s->scope.dir, s->listing.items[i].name);
        AUTO_TREE tree = {0};
        bool is_absent = false;
        if (fresh.loaded && survey_read(s, path, &tree, &is_absent) &&
            !witness_of(s, path, &tree).any &&
            (tree.shape.size == 0 || witness_of(&now, path, &tree).any))
            continue;
        json_object_set_new_nocheck(s->roots, path, json_true());
    }
}

void survey_admit(surveyor *s) {
    bool is_later = s->asked->moment == SURVEY_LATER;
    admit_roots(s, !is_later && may_be_unobserved(s));
    if ((!is_later && !may_be_unobserved(s)) || !search(s))
        return;
    if (is_later) {
        admit_existing(s);
        return;
    }
    add_unobserved_roots(s);
    admit_roots(s, true);
}

/* With no score to show when training began, a file was fetched for it if the trainer wrote it once
 * and read it, and then saved another or did most of its work. */
static bool is_input_of_silent(const surveyor *s, const catalog_entry *entry, const char *real,
                               const observed_read *read, bool has_later_save) {
    const observed_file *file = observe_find(s->asked->seen, real);
    if (!read || read->last.time < entry->touched || entry->step.known || entry->epoch.known ||
        (file && file->began_before.attempt))
        return false;
    double end = s->attempt->ended.known ? s->attempt->ended.value : clock_now();
    double before = entry->began.time.value - s->attempt->started;
    return has_later_save || end - read->last.time > fmax(1, 4 * before);
}

/* A model or data that the trainer fetched or prepared before it began to train. */
static bool is_input(const surveyor *s, const catalog_entry *entry, bool has_later_save) {
    const timeline_report *first = first_loss(s);
    if (entry->touched == 0 || entry->numbered || s->scope.pattern ||
        checkpoint_name_tells_of_training(entry->name))
        return false;
    checkpoint_site site = scope_site(&s->scope, entry->path, true);
    bool is_late = follows_training(s, entry->began.stream, entry->began.offset, entry->touched);
    if (site.expected || (is_late && !checkpoint_looks_like_input(site.below)))
        return false;
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    const observed_read *read = observe_find_read(s->asked->seen, entry->attempt, real);
    /* A model for the metrics is fetched when they are first needed. */
    if (is_late)
        return read && !entry->rewritten && read->first.time >= entry->began.time.value;
    if (!first)
        return is_input_of_silent(s, entry, real, read, has_later_save);
    /* Output that was held back says nothing of when training began. */
    bool is_timely = timeline_last(s->asked->reports)->earliest > first->latest;
    if (entry->kind == KIND_GUESSED && !checkpoint_name_tells_of_model(entry->name))
        return true;
    return read ? (is_timely || has_later_save) && read->first.time < first->latest
                : has_later_save;
}

static bool is_save_after_training(const surveyor *s, const catalog_entry *entry) {
    if (!catalog_is_listed(entry))
        return false;
    return first_loss(s)
               ? follows_training(s, entry->began.stream, entry->began.offset, entry->touched)
               : entry->kind == KIND_CERTAIN;
}

void survey_dismiss(surveyor *s) {
    const catalog *c = s->catalog;
    if (!s->attempt || s->asked->moment == SURVEY_LATER)
        return;
    bool has_certain = false, has_later_save = false;
    bool trusts_record = has_observed_save(s, s->attempt->number) && !may_be_unobserved(s);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = c->count; i > 0; i--) {
            catalog_entry *entry = &c->entries[i - 1];
            if (entry->attempt == 0 || entry->kind == KIND_NONE)
                continue;
            bool is_current = entry->attempt == s->attempt->number;
            bool is_none = pass == 1 ? has_certain && entry->kind != KIND_CERTAIN
                                     : is_current && ((trusts_record && entry->touched == 0) ||
                                                      is_input(s, entry, has_later_save));
            if (is_none)
                survey_touch(s, entry)->kind = KIND_NONE;
            has_certain |= entry->kind == KIND_CERTAIN && entry->part != PART_STATE;
            has_later_save |= is_current && is_save_after_training(s, entry);
        }
    }
}
