/* Which entries make up one save, and whether that has all its parts. */
#include "base/str.h"
#include "catalog/surveyor.h"
#include "os/path.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Files without a number that begin this many seconds apart, with output between, are two saves. */
#define LONGEST_PAUSE 10.0
enum { RANKS_PER_AXIS = 4096, NEAR_RANKS = 8, NEAR_ENTRIES = 64 };

/* The entry before it in its series that was not moved aside, or NULL. */
static const catalog_entry *forerunner(const catalog *c, const catalog_entry *entry) {
    for (const catalog_entry *e = entry; e > c->entries && entry - e < CATALOG_SAVE_SPAN;)
        if ((--e)->kind != KIND_NONE && e->place != PLACE_ASIDE && e->save != entry->save &&
            str_equal(e->series, entry->series))
            return e;
    return NULL;
}

static bool differ(opt_int a, opt_int b) {
    return a.known && b.known && a.value != b.value;
}

static bool has_report_between(const surveyor *s, const catalog_entry *a, const catalog_entry *b) {
    const timeline *reports = s->asked->reports;
    return reports && a->attempt == s->attempt->number && a->began.offset.known &&
           differ(timeline_place(reports, &a->began), timeline_place(reports, &b->began));
}

/* "gen/5.pt" and "disc/5.pt", written in one go. Folders with numbers are those of folds or trials.
 */
static bool are_neighbours(const surveyor *s, const catalog_entry *a, const catalog_entry *b) {
    AUTO_FREE char *one = path_parent(a->path), *other = path_parent(b->path);
    AUTO_FREE char *above = path_parent(one), *above_other = path_parent(other);
    return a->touched > 0 && a->numbers.number.known && !str_equal(one, other) &&
           str_equal(above, above_other) && !a->is_export && !b->is_export &&
           !strpbrk(path_name(one), "0123456789") && !strpbrk(path_name(other), "0123456789") &&
           !differ(a->numbers.variant, b->numbers.variant) && !has_report_between(s, a, b);
}

/* Whether the other was saved with the version of that name which no survey got to see. */
static bool goes_with_version_before(const surveyor *s, const catalog_entry *entry,
                                     const catalog_entry *other) {
    AUTO_FREE char *real = scope_real(&s->scope, entry->path);
    const observed_file *file = observe_find(s->asked->seen, real);
    if (!file || file->began_before.attempt != entry->attempt)
        return false;
    catalog_entry former = *entry;
    former.began = (timeline_moment){known_real(file->began_before.time), file->began_before.rank,
                                     known_int(file->began_before.log_length)};
    return has_report_between(s, entry, other) && !has_report_between(s, &former, other);
}

/* For files without a number. */
static bool were_saved_together(const surveyor *s, const catalog_entry *entry,
                                const catalog_entry *other) {
    bool is_rank = entry->numbers.rank.known;
    bool are_models = entry->part == PART_MODEL && other->part == PART_MODEL;
    if (are_models && (differ(entry->epoch, other->epoch) || differ(entry->step, other->step)) &&
        (!is_rank || str_equal(entry->all_ranks, other->all_ranks)))
        return false;
    if (is_rank && entry->began.stream != other->began.stream && other->numbers.rank.known)
        return true;
    if (goes_with_version_before(s, entry, other))
        return false;
    bool is_apart = has_report_between(s, entry, other);
    if (is_apart && are_models && !is_rank)
        return false;
    if (entry->touched > 0 && !is_apart &&
        (!are_models || (entry->began.stream == other->began.stream &&
                         entry->began.offset.value == other->began.offset.value)))
        return true;
    double began = entry->began.time.known ? entry->began.time.value : entry->shape.modified;
    return fabs(began - other->shape.modified) < LONGEST_PAUSE;
}

static bool may_share_save(const surveyor *s, const catalog_entry *entry,
                           const catalog_entry *other) {
    const checkpoint_numbers *a = &entry->numbers, *b = &other->numbers;
    if (a->number.known != b->number.known || a->number.value != b->number.value ||
        other->kind == KIND_NONE || entry->attempt != other->attempt ||
        (!str_equal(entry->line, other->line) && !are_neighbours(s, entry, other)))
        return false;
    if (!a->number.known)
        return were_saved_together(s, entry, other);
    return !(a->step.known && !b->step.known && b->epoch.known) &&
           !(b->step.known && !a->step.known && a->epoch.known);
}

static bool leads_others(const catalog *c, const catalog_entry *entry) {
    return entry->save == entry->serial && catalog_next_part(c, entry, entry);
}

static int64_t save_of(const surveyor *s, const catalog_entry *entry) {
    const catalog *c = s->catalog;
    const catalog_entry *before = forerunner(c, entry);
    int64_t taken = before && before->attempt == entry->attempt ? before->save : 0;
    /* Without a number only the order tells: what began the last save of several begins this one.
     */
    if (!entry->numbers.number.known && !entry->numbers.rank.known && taken &&
        leads_others(c, before))
        return entry->serial;
    for (const catalog_entry *e = entry; e > c->entries && entry - e < CATALOG_SAVE_SPAN;) {
        /* One whose record came late has a serial above those that follow it. */
        e--;
        bool is_free = entry->attempt > 0 ? e->save && e->save != taken : e->save > taken;
        if (is_free && may_share_save(s, entry, e))
            return e->save;
        if (e->serial == taken && entry->attempt > 0)
            break;
    }
    return entry->serial;
}

static bool is_named_alike(const catalog_entry *a, const catalog_entry *b) {
    AUTO_FREE char *one = checkpoint_name_series(a->path), *other = checkpoint_name_series(b->path);
    return a->kind != KIND_NONE && str_equal(one, other);
}

/* "ckpt_5_0.pt" and "ckpt_5_1.pt" are two ranks' if two wrote them, or no training lies between
 * them. Without a log that is taken to be so only for a number behind the counter. */
static size_t token_of_ranks(const surveyor *s, const catalog_entry *a, const catalog_entry *b) {
    checkpoint_name_gap gap = checkpoint_name_compare(a->path, b->path);
    const timeline *reports = s->asked->reports;
    if (a->attempt != b->attempt || a->attempt == 0)
        return 0;
    bool is_told = gap.follows_number || (reports && timeline_place(reports, &a->began).value > 0);
    return a->began.stream != b->began.stream ||
                   (gap.apart < NEAR_RANKS && is_told && !has_report_between(s, a, b))
               ? gap.token
               : 0;
}

static void tell_rank(surveyor *s, catalog_entry *entry, size_t token) {
    AUTO_FREE char *dir = str_dup(entry->dir);
    survey_touch(s, entry)->rank_token = token;
    entry->save = 0;
    catalog_entry_set_dir(entry, dir);
}

static void find_unnamed_ranks(surveyor *s, catalog_entry *entry) {
    catalog_entry *first =
        entry - s->catalog->entries > NEAR_ENTRIES ? entry - NEAR_ENTRIES : s->catalog->entries;
    size_t token = 0;
    bool is_nearest = true;
    /* Another rank may be a save ahead, so its nearest file need not be the counterpart. */
    for (const catalog_entry *e = entry; e > first && !token;) {
        if (!is_named_alike(--e, entry) || (!is_nearest && e->began.stream == entry->began.stream))
            continue;
        token = e->rank_token ? e->rank_token : token_of_ranks(s, e, entry);
        is_nearest = false;
    }
    for (catalog_entry *e = first; token && e <= entry; e++)
        if (!e->rank_token && is_named_alike(e, entry))
            tell_rank(s, e, token);
}

void survey_group(surveyor *s) {
    const catalog *c = s->catalog;
    for (size_t i = 0; i < c->count; i++)
        if (c->entries[i].save == 0 && !c->entries[i].is_image)
            find_unnamed_ranks(s, &c->entries[i]);
    for (size_t i = 0; i < c->count; i++)
        if (c->entries[i].save == 0)
            c->entries[i].save =
                c->entries[i].kind == KIND_NONE ? c->entries[i].serial : save_of(s, &c->entries[i]);
}

static json_t *series_in_save(const catalog *c, const catalog_entry *member) {
    json_t *found = json_object();
    for (const catalog_entry *e = NULL; (e = catalog_next_part(c, member, e));)
        json_object_set_new_nocheck(found, e->series, json_true());
    return found;
}

/* The forerunner in the last save that lacks nothing, or in the attempt's first; NULL if there is
 * none. */
static const catalog_entry *whole_forerunner(const catalog *c, const catalog_entry *member) {
    const catalog_entry *before = forerunner(c, member), *earlier;
    while (before && (before->held || (before->place == PLACE_GONE && before->numbered)) &&
           (earlier = forerunner(c, before)) && earlier->attempt == member->attempt)
        before = earlier;
    return before;
}

/* A part of that save that this one has no like of; one of a rank if there is such. */
static const catalog_entry *missing_part(const catalog *c, const catalog_entry *member) {
    const catalog_entry *before = whole_forerunner(c, member), *missing = NULL;
    AUTO_JSON *present = before ? series_in_save(c, member) : NULL;
    for (const catalog_entry *e = NULL; before && (e = catalog_next_part(c, before, e));)
        if (!json_object_get(present, e->series) && (!missing || e->numbers.rank.known))
            missing = e;
    return missing;
}

/* Whether the ranks that have a file like this one skip one, or are fewer than its name says. A
 * lone "lora_rank8.pt" that the trainer has gone on from is of no rank. */
static bool has_gap(const surveyor *s, const catalog_entry *member) {
    const catalog *c = s->catalog;
    int64_t count = 0, lowest = INT64_MAX, highest = 0;
    for (const catalog_entry *e = NULL; (e = catalog_next_part(c, member, e));) {
        int64_t rank = e->numbers.rank.value;
        if (!str_equal(e->all_ranks, member->all_ranks))
            continue;
        count++;
        lowest = rank < lowest ? rank : lowest;
        highest = rank > highest ? rank : highest;
    }
    bool is_lone =
        count == 1 && (survey_follower(s, member) || survey_is_outlived(s, member) ||
                       survey_fate_of(s, member) == WRITER_FINISHED ||
                       survey_fate_of(s, member) == WRITER_FOREIGN || forerunner(c, member));
    return highest < RANKS_PER_AXIS && ((lowest > 1 && !is_lone) || highest - lowest >= count ||
                                        count < member->numbers.ranks.value);
}

static bool lacks_a_rank(const surveyor *s, const catalog_entry *member) {
    const catalog *c = s->catalog;
    AUTO_JSON *checked = json_object();
    for (const catalog_entry *e = NULL; (e = catalog_next_part(c, member, e));) {
        const char *like = e->all_ranks;
        if (like && !json_object_get(checked, like) && has_gap(s, e))
            return true;
        if (like)
            json_object_set_new_nocheck(checked, like, json_true());
    }
    return false;
}

/* Whether its like has been written since that save began, so that its writer is only behind. */
static bool runs_behind(const catalog *c, const catalog_entry *missing,
                        const catalog_entry *member) {
    for (const catalog_entry *e = member; e < c->entries + c->count; e++)
        if (str_equal(e->series, missing->series) && e->numbers.number.known &&
            e->numbers.number.value < member->numbers.number.value)
            return true;
    return false;
}

/* A trainer that has gone on may have meant to leave a part out: an optimizer that it saves less
 * often, or ranks that it no longer has. Not if the last two saves had it. */
static bool was_meant(const surveyor *s, const catalog_entry *member, const catalog_entry *missing,
                      writer_fate fate) {
    const catalog *c = s->catalog;
    bool followed = survey_follower(s, member) != NULL;
    bool is_last = fate == WRITER_FINISHED && !followed;
    bool has_gone_on = followed || is_last || survey_is_outlived(s, member);
    if (missing->attempt != member->attempt)
        return has_gone_on;
    if (!member->numbers.number.known && !missing->numbers.rank.known)
        return has_gone_on;
    if ((!followed && !is_last) || runs_behind(c, missing, member))
        return false;
    const catalog_entry *before = forerunner(c, member);
    if (!catalog_same_save(before, missing))
        return true;
    return !missing->numbers.rank.known &&
           (is_last || !catalog_same_save(forerunner(c, before), forerunner(c, missing)));
}

typedef struct {
    checkpoint_health health;
    char *reason;
    bool is_growing; /* a part of it is being written */
} save_verdict;

static save_verdict verdict_on(const surveyor *s, const catalog_entry *member) {
    const catalog *c = s->catalog;
    bool is_being_written = false;
    for (const catalog_entry *e = NULL; (e = catalog_next_part(c, member, e));) {
        if (e->held || e->place == PLACE_GONE)
            continue;
        if (e->health == HEALTH_BROKEN || e->health == HEALTH_SUSPECT)
            return (save_verdict){
                HEALTH_SUSPECT,
                .reason = str_format("%s, of the same save, is not whole", path_name(e->name))};
        is_being_written |= e->health == HEALTH_WRITING;
    }
    if (is_being_written)
        return (save_verdict){HEALTH_WRITING, .is_growing = true};
    const catalog_entry *missing = missing_part(c, member);
    bool has_gaps = lacks_a_rank(s, member);
    if (!missing && !has_gaps)
        return (save_verdict){.health = HEALTH_GOOD};
    writer_fate fate = survey_fate_of(s, member);
    if (!has_gaps && was_meant(s, member, missing, fate))
        return (save_verdict){.health = HEALTH_GOOD};
    if ((fate == WRITER_ALIVE || fate == WRITER_DYING) && !survey_follower(s, member))
        return (save_verdict){.health = HEALTH_WRITING};
    return (save_verdict){HEALTH_SUSPECT, .reason = has_gaps
                                                        ? str_dup("its save lacks a rank's file")
                                                        : str_format("its save has no part like %s",
                                                                     path_name(missing->name))};
}

static void judge_save(surveyor *s, const catalog_entry *member) {
    save_verdict verdict = verdict_on(s, member);
    for (catalog_entry *e = NULL; (e = catalog_next_part(s->catalog, member, e));) {
        /* A part that is merely late takes back nothing that was said of the others. */
        if ((e->health != HEALTH_GOOD && !e->held) || e->place == PLACE_GONE ||
            (verdict.is_growing && !e->held && !survey_due(s, e)))
            continue;
        survey_touch(s, e)->health = verdict.health;
        e->held = verdict.health != HEALTH_GOOD;
        str_replace(&e->reason, verdict.reason);
    }
    free(verdict.reason);
}

/* A part that comes late also shows what the saves after its own should have. */
static size_t first_to_judge_again(const surveyor *s) {
    const catalog *c = s->catalog;
    size_t first = c->count;
    for (size_t i = 0; s->asked->moment != SURVEY_LATER && i < c->count; i++) {
        const catalog_entry *entry = &c->entries[i];
        if (entry->kind == KIND_NONE || entry->save == entry->serial || !survey_due(s, entry) ||
            entry->attempt != s->attempt->number)
            continue;
        size_t start = (size_t)(catalog_next_part(c, entry, NULL) - c->entries);
        first = start < first ? start : first;
    }
    return first;
}

void survey_judge_saves(surveyor *s) {
    AUTO_JSON *judged = json_object();
    size_t again = first_to_judge_again(s);
    for (size_t i = 0; json_object_size(s->due) && i < s->catalog->count; i++) {
        const catalog_entry *entry = &s->catalog->entries[i];
        if (entry->kind == KIND_NONE || entry->place != PLACE_ORIGINAL ||
            (i < again && !survey_due(s, entry)))
            continue;
        AUTO_FREE char *key = str_format("%" PRId64, entry->save);
        if (!json_object_get(judged, key))
            judge_save(s, entry);
        jsonx_set(judged, key, json_true());
    }
}
