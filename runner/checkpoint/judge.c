#include "checkpoint/judge.h"

#include "base/str.h"

static const char *const health_names[] = {"writing", "good", "suspect", "broken", "rejected"};

const char *checkpoint_health_name(checkpoint_health health) {
    return health_names[health];
}

checkpoint_health checkpoint_health_parse(const char *name) {
    for (size_t i = 0; i < COUNT_OF(health_names); i++)
        if (str_equal(name, health_names[i]))
            return (checkpoint_health)i;
    return HEALTH_SUSPECT;
}

static const checkpoint_judgement good = {HEALTH_GOOD, NULL};
static const checkpoint_judgement too_early = {HEALTH_WRITING, NULL};
static const checkpoint_judgement cut_off = {HEALTH_SUSPECT,
                                             "the trainer ended before it was seen to finish it"};
static const checkpoint_judgement too_small = {HEALTH_SUSPECT,
                                               "it is smaller than the one before it"};
static const checkpoint_judgement incomplete = {HEALTH_SUSPECT,
                                                "it lacks files that the save before it wrote"};

/* Below this size, a few digits more or less say nothing about a file. */
enum { TELLING_SIZE = 64 };

/* Saves of one model hardly differ in size. */
static bool is_short(const checkpoint_evidence *e) {
    int64_t missing = e->predecessor.size - e->shape.size;
    return e->has_predecessor && ((missing > 0 && missing >= e->predecessor.size / 4) ||
                                  e->shape.members < e->predecessor.members);
}

static bool is_full_size(const checkpoint_evidence *e) {
    int64_t before = e->predecessor.size;
    return e->has_predecessor && !is_short(e) && e->shape.size >= before - before / 256 &&
           e->shape.size - before <= before / 4 + 1;
}

/* Between two of its files a folder is closed and calm, and only an earlier one shows that some are
 * still to come. */
static bool is_first_folder(const checkpoint_evidence *e) {
    return e->shape.is_folder && !e->has_predecessor;
}

static bool looks_finished(const checkpoint_evidence *e) {
    return e->outlived || (is_first_folder(e) ? e->rested : !is_short(e));
}

/* Death closes a file just as finishing it does, so only the circumstances tell them apart. */
static checkpoint_judgement judge_unknown_format(const checkpoint_evidence *e) {
    switch (e->writer) {
    case WRITER_ALIVE:
        return e->followed || (e->calm && looks_finished(e)) ? good : too_early;
    case WRITER_DYING:
        return too_early;
    case WRITER_FINISHED:
        return good;
    case WRITER_FOREIGN:
        return is_short(e) && !e->followed && e->predecessor.size >= TELLING_SIZE ? too_small
                                                                                  : good;
    case WRITER_STOPPED:
    case WRITER_FAILED:
    case WRITER_KILLED:
        break;
    }
    if (e->renamed || (e->followed && !e->open))
        return good;
    if (is_short(e))
        return too_small;
    if (e->writer == WRITER_STOPPED)
        return is_full_size(e) || (!e->has_predecessor && !e->open) ? good : cut_off;
    if (e->open)
        return cut_off;
    if (e->writer == WRITER_FAILED)
        return is_full_size(e) || !e->has_predecessor ? good : cut_off;
    if (is_first_folder(e))
        return looks_finished(e) ? good : cut_off;
    return !e->watched && (is_full_size(e) || e->outlived) ? good : cut_off;
}

/* A convention binds a trainer that has followed it, and is assumed until it shows otherwise. */
static bool breaks_convention(const checkpoint_evidence *e) {
    if (e->has_predecessor)
        return e->predecessor_verified;
    return !e->followed && !e->outlived && e->writer != WRITER_FINISHED;
}

static checkpoint_judgement judge_by_itself(const checkpoint_evidence *e) {
    const checkpoint_check *check = &e->check;
    bool may_change = e->writer == WRITER_ALIVE || e->writer == WRITER_DYING;
    if (may_change && e->open)
        return too_early;
    bool may_grow = may_change && (e->shape.is_folder || e->shape.members > 1);
    if (check->verdict == VERDICT_COMPLETE)
        return may_grow && !e->calm ? too_early : good;

    checkpoint_judgement bad = {HEALTH_BROKEN, check->reason};
    if (check->verdict == VERDICT_UNREADABLE)
        bad.health = HEALTH_SUSPECT;
    else if (check->verdict == VERDICT_UNKNOWN && !check->format && e->predecessor_verified)
        bad.reason = "it is not in the format of the one before it";
    else if (check->verdict == VERDICT_UNKNOWN || (check->presumed && !breaks_convention(e)))
        return judge_unknown_format(e);
    return may_change && !e->followed ? too_early : bad;
}

/* A trainer that has gone on may have meant to leave a part out, or have fewer ranks than before.
 */
static bool means_to_lack(const checkpoint_evidence *e) {
    bool is_past = e->followed || e->writer == WRITER_FINISHED;
    if (e->may_differ)
        return is_past || e->outlived || (e->writer == WRITER_STOPPED && e->lacks == LACKS_RANK);
    return is_past && e->lacks == LACKS_PART;
}

checkpoint_judgement checkpoint_judge(const checkpoint_evidence *e) {
    checkpoint_judgement alone = judge_by_itself(e);
    if (alone.health != HEALTH_GOOD || e->lacks == LACKS_NOTHING || means_to_lack(e))
        return alone;
    bool may_change = e->writer == WRITER_ALIVE || e->writer == WRITER_DYING;
    return may_change && !e->followed ? too_early : incomplete;
}
