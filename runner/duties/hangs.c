/* Notices a trainer that has stopped getting on. It warns of that, and ends a trainer only under
 * restart.stall or when a rank has failed and left the others waiting. */
#include "base/str.h"
#include "base/units.h"
#include "catalog/last_save.h"
#include "failure/repeats.h"
#include "os/clock.h"
#include "os/family.h"
#include "os/file.h"
#include "run/containers.h"
#include "run/outcome.h"
#include "supervisor/duty.h"

#include <math.h>

/* A warning waits for so many times the longest gap that the attempt has had, and at least for
 * these seconds. A busy processor proves little, since ranks that wait for each other spin. */
enum { PACE_FACTOR = 10, LEAST_IDLE = 15, LEAST_UNSCORED = 600, LEAST_BUSY = 1800 };
/* From then on it is also worth a notification. */
enum { CALL_SECONDS = 600 };
/* What the other ranks get, to show that they can do without one that has failed. */
enum { ORPHAN_FACTOR = 3, LEAST_ORPHANED = 5 };
/* A supervisor that misses its turns for this long was held up, and so perhaps was the trainer: by
 * a scheduler that suspended the job, or by a file server that did not answer. */
enum { HELD_UP_SECONDS = 10 };
enum { CHECK_SECONDS = 2 };
static const double BUSY_CORES = 0.1;

/* Of one attempt. Times are clock_steady. */
typedef struct {
    int64_t attempt;
    double last_turn, next_check;
    double advanced; /* the last score, save or new output */
    double stirred;  /* the same, or any other output that is no idle retry */
    double longest_gap;
    bool has_scored;
    double scored_after; /* as the supervisor had it when the attempt began */
    int64_t offset;
    int64_t *log_sizes;
    double cpu_seconds, cpu_read_at; /* the time is 0 until the first reading since it advanced */
    bool is_busy;
    size_t ranks_judged;
    char *warning; /* while it holds */
    char *call;    /* the last call for attention that was made here */
    bool has_called;
} hang_watch;

static void *open_watch(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(hang_watch));
}

static void forget_attempt(hang_watch *w) {
    free(w->log_sizes);
    free(w->warning);
    *w = (hang_watch){.call = w->call};
}

static void close_watch(void *self, supervisor *sup) {
    hang_watch *w = self;
    forget_attempt(w);
    free(w->call);
    duty_free(w, sup);
}

static outcome_context context_of(const supervisor *sup) {
    return (outcome_context){.progress = supervisor_progress(sup),
                             .scored_after = supervisor_activity_of(sup)->scored_after};
}

static void advance(hang_watch *w, supervisor *sup, double when) {
    if (w->has_scored)
        w->longest_gap = fmax(w->longest_gap, when - w->advanced);
    if (w->warning)
        supervisor_note(sup, NOTE_INFO, "it is going on again, after %s",
                        units_duration(when - w->advanced).text);
    mem_release(&w->warning);
    w->has_scored |= supervisor_activity_of(sup)->scored_after != w->scored_after;
    w->advanced = w->stirred = when;
    w->cpu_read_at = 0;
    w->ranks_judged = 0;
    w->has_called = false;
}

static bool is_keeper(const void *context, const proc_info *process) {
    const attempt_report *report = context;
    for (size_t i = 0; i < report->node_count; i++) {
        const proc_ref *keeper = &report->nodes[i].keeper;
        if (keeper->pid == process->pid && keeper->start == process->start)
            return true;
    }
    return false;
}

/* Whether this host's share of the trainer computes; true until two readings have told. */
static bool is_busy(hang_watch *w, const supervisor *sup) {
    double now = clock_steady();
    if (w->cpu_read_at > 0 && now - w->cpu_read_at < (now - w->advanced) / 8)
        return w->is_busy;
    AUTO_CONTAINERS containers = containers_of_attempt(supervisor_run(sup));
    AUTO_PROC_LIST family =
        containers_collect_family(&containers, is_keeper, supervisor_report(sup));
    double seconds = 0;
    for (size_t i = 0; i < family.count; i++)
        if (!is_keeper(supervisor_report(sup), &family.items[i]))
            seconds += family_cpu_seconds(&family.items[i]);
    w->is_busy =
        w->cpu_read_at == 0 || fabs(seconds - w->cpu_seconds) > BUSY_CORES * (now - w->cpu_read_at);
    w->cpu_seconds = seconds;
    w->cpu_read_at = now;
    return w->is_busy;
}

static void read_output(hang_watch *w, supervisor *sup) {
    AUTO_STRVEC logs = {0};
    run_list_logs(supervisor_run(sup), w->attempt, &logs);
    w->log_sizes = w->log_sizes ? w->log_sizes : mem_alloc(logs.count + 1, sizeof *w->log_sizes);
    bool grew = false;
    output_kind best = OUTPUT_RETRIES;
    for (size_t i = 0; i < logs.count; i++) {
        int64_t fresh = file_size(logs.items[i]) - w->log_sizes[i];
        if (fresh <= 0)
            continue;
        grew = true;
        w->log_sizes[i] += fresh;
        AUTO_BUFFER tail = {0};
        if (best != OUTPUT_NEW)
            outcome_read_tail(logs.items[i], REPEATS_TAIL, &tail);
        output_kind kind = repeats_judge(buffer_text(&tail), tail.length, (size_t)fresh);
        best = kind > best ? kind : best;
    }
    if (best == OUTPUT_NEW)
        advance(w, sup, clock_steady());
    else if (grew && (best == OUTPUT_REPEATS || is_busy(w, sup)))
        w->stirred = clock_steady();
}

/* The ranks that have exited with 0 while others live. Returns how many, and the first's number. */
static size_t count_departed(const attempt_report *report, size_t *first) {
    size_t count = 0;
    size_t number = 0;
    for (size_t node = 0; node < report->node_count; node++)
        for (size_t i = 0; i < report->nodes[node].rank_count; i++, number++)
            if (run_exit_is_success(report->nodes[node].ranks[i].exit_code) && !count++)
                *first = number;
    return count < number ? count : 0;
}

static void stop_if_a_rank_failed(hang_watch *w, supervisor *sup) {
    const attempt_report *report = supervisor_report(sup);
    size_t first = 0;
    size_t departed = count_departed(report, &first);
    if (departed == w->ranks_judged)
        return;
    w->ranks_judged = departed;
    for (size_t node = 0; node < report->node_count; node++)
        for (size_t i = 0; i < report->nodes[node].rank_count; i++)
            if (run_exit_is_success(report->nodes[node].ranks[i].exit_code) &&
                outcome_of_rank(supervisor_run(sup), report, (rank_position){node, i},
                                context_of(sup))
                    .is_fatal)
                supervisor_stop(sup, STOP_RANK_DIED, "a rank failed and left the others waiting");
}

static bool has_saved_its_end(const supervisor *sup) {
    const score_progress *now = supervisor_progress(sup);
    if (!now->fraction.known || now->fraction.value < 1)
        return false;
    AUTO_CATALOG saves = {0};
    catalog_read(supervisor_run(sup), &saves);
    return last_save_is_current(&saves, now, supervisor_activity_of(sup)->scored_after);
}

static void stop_stalled(supervisor *sup, double limit) {
    bool is_trained = has_saved_its_end(sup);
    AUTO_FREE char *text =
        str_format(is_trained ? "it saved its last epoch and then hung for %s, so it was ended"
                              : "stalled: no score, checkpoint or new output for %s",
                   units_duration(limit).text);
    supervisor_stop(sup, is_trained ? STOP_TRAINED : STOP_STALL, text);
}

static char *describe_stillness(const hang_watch *w, const supervisor *sup, double still) {
    buffer text = {0};
    buffer_addf(&text, "no progress for %s", units_duration(still).text);
    diagnosis error = outcome_of_hang(supervisor_run(sup), context_of(sup));
    size_t rank = 0;
    if (has_saved_its_end(sup))
        buffer_add_text(&text, "; it has saved its last epoch, but has not exited");
    else if (error.cause)
        buffer_addf(&text, ", since this error: %s", error.evidence);
    else if (count_departed(supervisor_report(sup), &rank))
        buffer_addf(&text, "; rank %zu has exited, and the others may be waiting for it", rank);
    else if (w->stirred > w->advanced)
        buffer_add_text(&text, "; its output only repeats");
    return buffer_take(&text);
}

static bool is_overdue(hang_watch *w, const supervisor *sup, double still) {
    double usual = fmax(PACE_FACTOR * w->longest_gap, w->has_scored ? LEAST_IDLE : LEAST_UNSCORED);
    if (still < usual - 2 * CHECK_SECONDS)
        return false;
    size_t rank = 0;
    opt_real fraction = supervisor_progress(sup)->fraction;
    bool lacks_a_rank =
        fraction.known && fraction.value < 1 && count_departed(supervisor_report(sup), &rank);
    return (!is_busy(w, sup) || lacks_a_rank || still >= LEAST_BUSY) && still >= usual;
}

static void warn(hang_watch *w, supervisor *sup, double still) {
    bool calls = still >= CALL_SECONDS;
    if (w->warning && calls == w->has_called)
        return;
    free(w->warning);
    w->warning = describe_stillness(w, sup, still);
    w->has_called = calls;
    if (calls)
        str_replace(&w->call, w->warning);
    supervisor_note(sup, calls ? NOTE_ATTENTION : NOTE_WARNING, "%s", w->warning);
}

static void check(hang_watch *w, supervisor *sup, double limit) {
    if (w->offset != supervisor_reading_of(sup).offset)
        read_output(w, sup);
    w->offset = supervisor_reading_of(sup).offset;
    double now = clock_steady();
    double still = now - w->advanced;
    if (still >= fmax(LEAST_ORPHANED, ORPHAN_FACTOR * w->longest_gap))
        stop_if_a_rank_failed(w, sup);
    if (now - w->stirred >= limit)
        stop_stalled(sup, limit);
    else if (w->warning || still >= 2 * limit || is_overdue(w, sup, still))
        warn(w, sup, still);
}

static void tick(void *self, supervisor *sup) {
    hang_watch *w = self;
    const run_attempt *attempt = run_state_last_attempt(supervisor_state(sup));
    if (supervisor_phase_of(sup) != PHASE_RUN || attempt->motive != STOP_NONE)
        return;
    const supervisor_activity *activity = supervisor_activity_of(sup);
    if (w->attempt != attempt->number) {
        forget_attempt(w);
        w->attempt = attempt->number;
        w->scored_after = activity->scored_after;
    }
    opt_real given = settings_real(supervisor_resolved(sup), "restart.stall");
    double limit = given.known && given.value > 0 ? given.value : INFINITY;
    double now = clock_steady();
    bool was_held_up = now - w->last_turn > fmin(fmax(limit / 2, 1), HELD_UP_SECONDS);
    /* An image is no sign of life, and the time that it takes is no stall. */
    if (supervisor_save_is_pending(sup))
        w->advanced = fmin(now, w->advanced + now - w->last_turn);
    w->last_turn = now;
    if (was_held_up || supervisor_state(sup)->status == RUN_PAUSED)
        w->advanced = w->stirred = now;
    if (activity->last > w->advanced) {
        advance(w, sup, activity->last);
    } else if (now >= w->next_check && now - w->advanced >= fmin(CHECK_SECONDS, limit / 8)) {
        w->next_check = now + fmin(CHECK_SECONDS, limit / 8);
        check(w, sup, limit);
    }
}

/* The NOTE column says so for as long as it is true, and no longer. */
static void summarise(void *self, const supervisor *sup, run_summary *summary) {
    const hang_watch *w = self;
    const run_attempt *attempt = run_state_last_attempt(supervisor_state(sup));
    if (summary->status != RUN_RUNNING || attempt->motive != STOP_NONE)
        return;
    if (w->warning && w->attempt == attempt->number) {
        str_replace(&summary->reason, w->warning);
        summary->eta = summary->steps_per_second = (opt_real){0};
    } else if (w->call && str_equal(summary->reason, w->call)) {
        str_replace(&summary->reason, NULL);
    }
}

const duty duty_hangs = {
    .open = open_watch, .tick = tick, .summarise = summarise, .close = close_watch};
