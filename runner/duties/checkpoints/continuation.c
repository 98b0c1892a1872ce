/* Whether a trainer that was given a checkpoint went on from one: it read it, or its counters did
 * not begin again. Until that shows, the earlier checkpoints and their copies all stay. */
#include "base/str.h"
#include "catalog/scope.h"
#include "duties/checkpoints/ckpt.h"
#include "os/file.h"
#include "os/hang.h"
#include "os/path.h"
#include "run/events.h"

#include <inttypes.h>
#include <string.h>

/* A trainer that finds its checkpoint itself takes one of the last few. */
enum { CANDIDATES = 64 };
enum { LAST_BYTES = 4096 };

typedef enum { WENT_ON, BEGAN_AGAIN, UNTOLD } counter_verdict;

static bool is_read_of(const char *read, const char *checkpoint) {
    AUTO_FREE char *prefix = checkpoint_set_prefix(read);
    return path_below(read, checkpoint) || str_equal(prefix, checkpoint);
}

/* The path of a checkpoint from before this attempt that it has read; or NULL. */
static const char *find_read(ckpt_duty *d, const run_attempt *attempt) {
    const catalog *c = &d->catalog;
    if (d->reads_judged == d->seen.read_count)
        return NULL;
    AUTO_SCOPE scope = scope_of(supervisor_resolved(d->sup), c->run_id);
    AUTO_FREE char *given = path_canonical(attempt->checkpoint);
    for (; d->reads_judged < d->seen.read_count; d->reads_judged++) {
        const observed_read *read = &d->seen.reads[d->reads_judged];
        const observed_file *written = observe_find(&d->seen, read->path);
        if (read->first.attempt != attempt->number ||
            (written && written->began.attempt == attempt->number &&
             written->began.order < read->first.order))
            continue;
        if (is_read_of(read->path, given))
            return attempt->checkpoint;
        AUTO_FREE char *path = scope_spelled(&scope, read->path);
        for (size_t i = c->count; i > 0 && c->count - i < CANDIDATES; i--) {
            const catalog_entry *entry = &c->entries[i - 1];
            /* It may load its best weights at the end, whatever it began from. */
            if (entry->attempt < attempt->number && catalog_is_usable(entry) && !entry->is_export &&
                is_read_of(path, entry->path))
                return entry->path;
        }
    }
    return NULL;
}

static counter_verdict compare(opt_real first, opt_real run_first, opt_real saved) {
    if (!first.known || !saved.known)
        return UNTOLD;
    double start = run_first.known ? run_first.value : 1;
    if (first.value > start && first.value >= saved.value - 1)
        return WENT_ON;
    return first.value <= start && saved.value > start ? BEGAN_AGAIN : UNTOLD;
}

static opt_real real_of(opt_int number) {
    return (opt_real){number.known, (double)number.value};
}

static counter_verdict judge_counters(const ckpt_duty *d, const run_attempt *attempt) {
    const catalog_entry *given = catalog_find(&d->catalog, d->catalog.resumed_serial);
    if (!given || d->reports_attempt != attempt->number || !d->reports.first.trains)
        return UNTOLD;
    checkpoint_scores first = d->reports.first.scores, saved = given->scores;
    checkpoint_scores start = given->attempt > 0 ? d->run_start.scores : (checkpoint_scores){0};
    opt_int epoch = given->epoch.known ? given->epoch : given->numbers.epoch;
    opt_int step = given->step.known ? given->step : given->numbers.step;
    counter_verdict by_epoch =
        compare(first.epoch, start.epoch, saved.epoch.known ? saved.epoch : real_of(epoch));
    return by_epoch != UNTOLD ? by_epoch
                              : compare(real_of(first.step), real_of(start.step),
                                        real_of(saved.step.known ? saved.step : step));
}

static bool has_saved(const ckpt_duty *d, const run_attempt *attempt) {
    const catalog *c = &d->catalog;
    return c->count && c->entries[c->count - 1].attempt == attempt->number &&
           c->entries[c->count - 1].kind != KIND_NONE;
}

bool ckpt_may_restart_afresh(const ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    return last &&
           (last->resume_unproved || (d->phase == PHASE_RUN && last->resumed_from &&
                                      d->counters_judged != last->number && !has_saved(d, last)));
}

static void spare_earlier(ckpt_duty *d, const run_attempt *attempt, bool all) {
    for (size_t i = 0; i < d->catalog.count; i++) {
        catalog_entry *entry = &d->catalog.entries[i];
        if (entry->attempt >= attempt->number || entry->health != HEALTH_GOOD ||
            entry->kind == KIND_NONE || entry->spared || (!all && entry->place != PLACE_GONE))
            continue;
        entry->spared = true;
        ckpt_record_entry(d, entry);
    }
}

/* A trainer that read its checkpoint and counts from the start may have failed to make use of it.
 */
static void spare_if_counters_restart(ckpt_duty *d, const run_attempt *attempt) {
    if (!attempt || !attempt->resumed_from || d->counters_judged == attempt->number ||
        d->reports_attempt != attempt->number || !d->reports.first.trains)
        return;
    d->counters_judged = attempt->number;
    const catalog_entry *given = catalog_find(&d->catalog, d->catalog.resumed_serial);
    if (judge_counters(d, attempt) != BEGAN_AGAIN)
        return;
    bool prunes = settings_integer(supervisor_resolved(d->sup), "checkpoint.keep").known;
    for (size_t i = 0; i < d->catalog.count; i++) {
        catalog_entry *entry = &d->catalog.entries[i];
        bool is_at_risk = entry->copied && entry->attempt < attempt->number &&
                          (entry->numbered || entry->place == PLACE_ORIGINAL);
        if ((is_at_risk || catalog_same_save(entry, given)) && !(prunes && entry->numbered)) {
            entry->spared = true;
            ckpt_record_entry(d, entry);
        }
    }
}

void ckpt_judge_continuation(ckpt_duty *d, bool over) {
    const run_attempt *attempt = run_state_last_attempt(supervisor_state(d->sup));
    spare_if_counters_restart(d, attempt);
    if (!attempt || !attempt->resume_unproved || supervisor_reading_of(d->sup).behind ||
        !hang_servers_answer())
        return;
    AUTO_FREE char *given = path_canonical(attempt->checkpoint);
    AUTO_FREE char *source = str_dup(find_read(d, attempt));
    counter_verdict counters = source ? WENT_ON : judge_counters(d, attempt);
    int64_t number = attempt->number;
    if (counters == WENT_ON) {
        const char *from = source ? source : attempt->checkpoint;
        supervisor_note(d->sup, NOTE_INFO, "attempt %" PRId64 " resumed from %s", number,
                        path_name(from));
        ckpt_record(d, events_continued(from));
        spare_if_counters_restart(d, attempt);
        return;
    }
    bool has_trained =
        (d->reports_attempt == number && d->reports.first.trains) || has_saved(d, attempt);
    bool is_afresh =
        has_trained && (counters == BEGAN_AGAIN || !observe_may_miss_read(&d->seen, given));
    if (!is_afresh && !over && !has_saved(d, attempt))
        return;
    d->began_afresh = is_afresh ? number : 0;
    if (has_trained)
        spare_earlier(d, attempt, is_afresh);
    if (is_afresh)
        supervisor_note(
            d->sup, NOTE_ATTENTION,
            "attempt %" PRId64 " did not load %s and began afresh; "
            "`runner checkpoints` lists the earlier ones that survive. Check trainer.resumeArgs",
            number, path_name(attempt->checkpoint));
    ckpt_record(d, events_continued(NULL));
}

static bool refuses_folder(const char *line, const char *dir) {
    const char *named = strstr(line, dir), *after = named ? named + strlen(dir) : "";
    return named && !(*after == '/' && char_is_letter(after[1])) &&
           !strcasestr(line, "not exist") &&
           (strcasestr(line, "exists") || strcasestr(line, "not empty"));
}

bool ckpt_fail_if_folder_refused(ckpt_duty *d) {
    const run_attempt *last = run_state_last_attempt(supervisor_state(d->sup));
    if (!last->exit_code.known || last->exit_code.value == 0 || last->exit_code.value >= 128 ||
        last->motive != STOP_NONE || d->reports_attempt || d->catalog.count || d->logs.count == 0)
        return false;
    AUTO_BUFFER log = {0};
    AUTO_STRVEC lines = {0};
    int64_t size = file_size(d->logs.items[0]);
    file_read_range(d->logs.items[0], size > LAST_BYTES ? size - LAST_BYTES : 0, LAST_BYTES, &log,
                    NULL);
    strvec_split(&lines, buffer_text(&log), "\r\n");
    /* Earlier lines may only have remarked on it. */
    bool refused = last->evidence && refuses_folder(last->evidence, d->dir);
    if (!refused &&
        (last->evidence || !lines.count || !refuses_folder(lines.items[lines.count - 1], d->dir)))
        return false;
    supervisor_end(d->sup, RUN_FAILED, last->cause,
                   "the trainer refuses a folder that exists, and runner makes checkpoint.dir "
                   "beforehand: give it ${checkpoint.dir}/out instead");
    return true;
}
