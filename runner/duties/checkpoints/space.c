/* The room that the trainer needs. Each warning is given once by a supervisor. */
#include "base/units.h"
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/disk.h"

#define LOG_SAMPLE_SECONDS 2.0
#define SOON_SECONDS 3600.0
enum { FEW_SAVES = 10, PILE = 3, SPARE_BYTES = 1 << 20 };

static bool before_the_end(const ckpt_duty *d, double seconds) {
    opt_real eta = supervisor_progress(d->sup)->eta;
    return !eta.known || seconds < eta.value;
}

/* Seconds between saves, if the latest have all stayed on disk; else unknown. */
static opt_real piling_interval(const ckpt_duty *d) {
    const catalog *c = &d->catalog;
    if (c->count < PILE || settings_integer(supervisor_resolved(d->sup), "checkpoint.keep").known)
        return (opt_real){0};
    const catalog_entry *first = &c->entries[c->count - PILE], *last = &c->entries[c->count - 1];
    bool rotates = c->last_serial > 2 * (int64_t)c->count;
    if (rotates || !last->numbered || first->attempt != last->attempt || last->attempt == 0)
        return (opt_real){0};
    return known_real((last->shape.modified - first->shape.modified) / (PILE - 1));
}

/* What the trainer writes between one save and the next: the latest save, and every name that it
 * writes again, each perhaps beside its earlier version. */
static int64_t bytes_per_save(const catalog *c) {
    const catalog_entry *latest = catalog_latest(c);
    int64_t bytes = 0;
    for (const catalog_entry *e = c->entries; e < c->entries + c->count; e++)
        if (e->kind != KIND_NONE &&
            (catalog_same_save(e, latest) ||
             (e->place == PLACE_ORIGINAL && !e->numbered && e->attempt > 0)))
            bytes += e->shape.size;
    return bytes;
}

bool ckpt_space_allows_copy(const ckpt_duty *d, const catalog_entry *entry, errinfo *err) {
    int64_t room = disk_free_bytes(entry->dir);
    int64_t needed = entry->shape.size + 2 * bytes_per_save(&d->catalog) + SPARE_BYTES;
    if (room >= 0 && room < needed)
        error_record(err, ERROR_FAILED, ENOSPC, "a copy of %s (%s) would fill the disk (%s free)",
                     entry->name, units_bytes(entry->shape.size).text, units_bytes(room).text);
    else if (d->space.over_quota || disk_exceeds_quota(entry->dir, needed))
        error_record(err, ERROR_FAILED, EDQUOT, "a copy of %s (%s) would fill the quota",
                     entry->name, units_bytes(entry->shape.size).text);
    else
        return true;
    return false;
}

bool ckpt_space_is_short(const ckpt_duty *d) {
    opt_int room = d->space.free_bytes;
    return d->space.over_quota ||
           (room.known && (room.value - SPARE_BYTES) / 3 * 2 < bytes_per_save(&d->catalog));
}

static void review_checkpoints(ckpt_duty *d, int64_t room) {
    const catalog_entry *latest = catalog_latest(&d->catalog);
    if (!latest || latest->shape.size == 0)
        return;
    int64_t saves = room / latest->shape.size;
    opt_real interval = piling_interval(d);
    bool piles_up = interval.known && before_the_end(d, (double)saves * interval.value) &&
                    (supervisor_progress(d->sup)->eta.known || saves < FEW_SAVES);
    if (saves >= 2 && !piles_up)
        return;
    d->space.warned_of_checkpoints = true;
    supervisor_note(d->sup, NOTE_ATTENTION,
                    "the disk will soon be full: %s free is room for %lld more checkpoint%s of %s; "
                    "free some space or set checkpoint.keep",
                    units_bytes(room).text, (long long)saves, saves == 1 ? "" : "s",
                    units_bytes(latest->shape.size).text);
}

static void review_log(ckpt_duty *d, int64_t room) {
    ckpt_space *space = &d->space;
    int64_t attempt = supervisor_reading_of(d->sup).attempt,
            offset = supervisor_reading_of(d->sup).offset;
    double elapsed = clock_steady() - space->log_sampled;
    bool comparable = space->log_attempt == attempt;
    if (comparable && elapsed < LOG_SAMPLE_SECONDS)
        return;
    double rate = comparable ? (double)(offset - space->log_offset) / elapsed : 0;
    space->log_attempt =
        supervisor_reading_of(d->sup).inherited && supervisor_reading_of(d->sup).behind ? 0
                                                                                        : attempt;
    space->log_offset = offset;
    space->log_sampled = clock_steady();
    /* A short burst on a large disk is no trend. */
    if (offset < room / 100 || rate * SOON_SECONDS <= (double)room ||
        !before_the_end(d, (double)room / rate))
        return;
    space->warned_of_log = true;
    supervisor_note(d->sup, NOTE_ATTENTION,
                    "the disk will be full in about %s: the log grows by %s a second, with %s free",
                    units_duration((double)room / rate).text, units_bytes((int64_t)rate).text,
                    units_bytes(room).text);
}

void ckpt_space_review(ckpt_duty *d, opt_int free_bytes, opt_int log_free_bytes) {
    d->space.free_bytes = free_bytes;
    d->may_need_maintenance |= ckpt_space_is_short(d);
    if (supervisor_phase_of(d->sup) != PHASE_RUN)
        return;
    if (free_bytes.known && !d->space.warned_of_checkpoints)
        review_checkpoints(d, free_bytes.value);
    if (log_free_bytes.known && !d->space.warned_of_log)
        review_log(d, log_free_bytes.value);
}

void ckpt_space_warn_of_copy(ckpt_duty *d, const char *why) {
    if (!d->space.warned_of_copies)
        supervisor_note(d->sup, NOTE_ATTENTION, "%s, so a kill during the next save could lose it",
                        why);
    d->space.warned_of_copies = true;
}
