/* Which entries make up one save, and whether that has all its parts. */
#include "base/str.h"
#include "catalog/surveyor.h"
#include "os/path.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Files without a number that begin this many seconds apart, with output between, are two saves. */
#define LONGEST_PAUSE 10.0
enum { RANKS_PER_AXIS = 4096 };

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

static bool may_share_save(const surveyor *s, const catalog_entry *entry,
                           const catalog_entry *other) {
    const checkpoint_numbers *a = &entry->numbers, *b = &other->numbers;
    if (a->number.known != b->number.known || a->number.value != b->number.value ||
        other->kind == KIND_NONE || entry->attempt != other->attempt ||
        (!str_equal(entry->line, other->line) && !are_neighbours(s, entry, other)))
        return false;
    if (a->number.known)
        return !(a->step.known && !b->step.known && b->epoch.known) &&
               !(b->step.known && !a->step.known && a->epoch.known);
    if (entry->part == PART_MODEL && other->part == PART_MODEL && !a->rank.known &&
        (differ(entry->epoch, other->epoch) || differ(entry->step, other->step) ||
         has_report_between(s, entry, other)))
        return false;
    if (entry->began.offset.known && other->began.offset.known &&
        entry->began.stream == other->began.stream &&
        entry->began.offset.value == other->began.offset.value)
        return true;
    double began = entry->began.time.known ? entry->began.time.value : entry->shape.modified;
    return fabs(began - other->shape.modified) < LONGEST_PAUSE;
}

static int64_t save_of(const surveyor *s, const catalog_entry *entry) {
    const catalog *c = s->catalog;
    const catalog_entry *before = forerunner(c, entry);
    int64_t taken = before && before->attempt == entry->attempt ? before->save : 0;
    /* Without a number only the order tells: what began the last save begins this one. */
    if (!entry->numbers.number.known && !entry->numbers.rank.known && taken &&
        taken == before->serial)
        return entry->serial;
    for (const catalog_entry *e = entry; e > c->entries && entry - e < CATALOG_SAVE_SPAN;) {
        if ((--e)->save > taken && may_share_save(s, entry, e))
            return e->save;
        if (e->serial == taken && entry->attempt > 0)
            break;
    }
    return entry->serial;
}

void survey_group(surveyor *s) {
    const catalog *c = s->catalog;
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

/* A part of the save before that this one has no like of; one of a rank if there is such. */
static const catalog_entry *missing_part(const catalog *c, const catalog_entry *member) {
    const catalog_entry *before = forerunner(c, member), *missing = NULL;
    AUTO_JSON *present = before ? series_in_save(c, member) : NULL;
    for (const catalog_entry *e = NULL; before && (e = catalog_next_part(c, before, e));)
        if (!json_object_get(present, e->series) && (!missing || e->numbers.rank.known))
            missing = e;
    return missing;
}

/* Whether the ranks that have a file like this one skip one, or are fewer than its name says. */
static bool has_gap(const catalog *c, const catalog_entry *member) {
    AUTO_FREE char *like = checkpoint_name_of_all_ranks(member->path);
    int64_t count = 0, lowest = INT64_MAX, highest = 0;
    for (const catalog_entry *e = NULL; (e = catalog_next_part(c, member, e));) {
        AUTO_FREE char *its = e->numbers.rank.known ? checkpoint_name_of_all_ranks(e->path) : NULL;
        int64_t rank = e->numbers.rank.value;
        if (!str_equal(its, like))
            continue;
        count++;
        lowest = rank < lowest ? rank : lowest;
        highest = rank > highest ? rank : highest;
    }
    return highest < RANKS_PER_AXIS &&
           (lowest > 1 || highest - lowest >= count || count < member->numbers.ranks.value);
}

static bool lacks_a_rank(const catalog *c, const catalog_entry *member) {
    AUTO_JSON *checked = json_object();
    for (const catalog_entry *e = NULL; (e = catalog_next_part(c, member, e));) {
        AUTO_FREE char *like = e->numbers.rank.known ? checkpoint_name_of_all_ranks(e->path) : NULL;
        if (like && !json_object_get(checked, like) && has_gap(c, e))
            return true;
        if (like)
            json_object_set_new_nocheck(checked, like, json_true());
    }
    return false;
}

/* A trainer that has gone on may have meant to leave a part out: an optimizer that it saves less
 * often, or ranks that it no longer has. Not if the last two saves had it. */
static bool was_meant(const surveyor *s, const catalog_entry *member, const catalog_entry *missing,
                      writer_fate fate) {
    bool followed = survey_follower(s, member) != NULL;
    bool is_last = fate == WRITER_FINISHED && !followed;
    if (!followed && !is_last && !survey_is_outlived(s, member))
        return false;
    if (missing->attempt != member->attempt)
        return true;
    if (missing->numbers.rank.known)
        return false;
    const catalog_entry *before = forerunner(s->catalog, member);
    const catalog_entry *earlier = before ? forerunner(s->catalog, before) : NULL;
    return is_last || !member->numbers.number.known ||
           !catalog_same_save(earlier, forerunner(s->catalog, missing));
}

typedef struct {
    checkpoint_health health;
    char *reason;
} save_verdict;

static save_verdict verdict_on(const surveyor *s, const catalog_entry *member) {
    const catalog *c = s->catalog;
    bool is_being_written = false;
    for (const catalog_entry *e = NULL; (e = catalog_next_part(c, member, e));) {
        if (e->held || e->place == PLACE_GONE)
            continue;
        if (e->health == HEALTH_BROKEN || e->health == HEALTH_SUSPECT)
            return (save_verdict){HEALTH_SUSPECT, str_format("%s, of the same save, is not whole",
                                                             path_name(e->name))};
        is_being_written |= e->health == HEALTH_WRITING;
    }
    if (is_being_written)
        return (save_verdict){HEALTH_WRITING, NULL};
    const catalog_entry *missing = missing_part(c, member);
    bool has_gaps = lacks_a_rank(c, member);
    if (!missing && !has_gaps)
        return (save_verdict){HEALTH_GOOD, NULL};
    writer_fate fate = survey_fate_of(s, member);
    if (!has_gaps && was_meant(s, member, missing, fate))
        return (save_verdict){HEALTH_GOOD, NULL};
    if ((fate == WRITER_ALIVE || fate == WRITER_DYING) && !survey_follower(s, member))
        return (save_verdict){HEALTH_WRITING, NULL};
    return (save_verdict){HEALTH_SUSPECT, has_gaps ? str_dup("its save lacks a rank's file")
                                                   : str_format("its save has no part like %s",
                                                                path_name(missing->name))};
}

static void judge_save(surveyor *s, const catalog_entry *member) {
    save_verdict verdict = verdict_on(s, member);
    for (catalog_entry *e = NULL; (e = catalog_next_part(s->catalog, member, e));) {
        /* A part that is merely late takes back nothing that was said of the others. */
        if ((e->health != HEALTH_GOOD && !e->held) || e->place == PLACE_GONE ||
            (verdict.health == HEALTH_WRITING && !e->held && !survey_due(s, e)))
            continue;
        survey_touch(s, e)->health = verdict.health;
        e->held = verdict.health != HEALTH_GOOD;
        str_replace(&e->reason, verdict.reason);
    }
    free(verdict.reason);
}

void survey_judge_saves(surveyor *s) {
    AUTO_JSON *judged = json_object();
    for (size_t i = 0; json_object_size(s->due) && i < s->catalog->count; i++) {
        const catalog_entry *entry = &s->catalog->entries[i];
        if (entry->kind == KIND_NONE || entry->place != PLACE_ORIGINAL || !survey_due(s, entry))
            continue;
        AUTO_FREE char *key = str_format("%" PRId64, entry->save);
        if (!json_object_get(judged, key))
            judge_save(s, entry);
        jsonx_set(judged, key, json_true());
    }
}
