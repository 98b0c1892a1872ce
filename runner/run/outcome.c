#include "run/outcome.h"

#include "base/str.h"
#include "launch/setup.h"
#include "os/file.h"
#include "os/path.h"
#include "run/events.h"
#include "store/store.h"

#include <inttypes.h>
#include <string.h>

/* What is written at one moment can take this long to pass through pipes and buffers. */
static const double SAME_MOMENT = 0.5;

void outcome_read_tail(const char *path, size_t limit, buffer *tail) {
    int64_t start = file_size(path) - (int64_t)limit;
    file_read_range(path, start > 0 ? start : 0, limit, tail, NULL);
    const char *line_end = start > 0 ? memchr(buffer_text(tail), '\n', tail->length) : NULL;
    if (line_end)
        buffer_consume(tail, (size_t)(line_end - tail->data) + 1);
}

/* The message of a keeper or of trainer.setup's shell that could not start the trainer. */
static char *launch_failure(const buffer *tail, opt_int exit_code) {
    if (exit_code.value != LAUNCH_SETUP_FAILED && exit_code.value != LAUNCH_NOT_FOUND)
        return NULL;
    const char *found = memmem(buffer_text(tail), tail->length, LAUNCH_FAILURE_PREFIX,
                               strlen(LAUNCH_FAILURE_PREFIX));
    if (!found)
        return NULL;
    found += strlen(LAUNCH_FAILURE_PREFIX);
    return str_ndup(found, strcspn(found, "\r\n"));
}

static char *rank_log(const run *r, const attempt_report *report, rank_position at) {
    return store_log_path(r->dir, run_state_last_attempt(&r->state)->number, at.node,
                          at.node * report->nodes[at.node].rank_count + at.local_rank);
}

static void read_rank_tail(const run *r, const attempt_report *report, rank_position at,
                           buffer *tail) {
    AUTO_FREE char *log = rank_log(r, report, at);
    outcome_read_tail(log, DIAGNOSE_TAIL, tail);
}

/* What gloo and NCCL say when another rank has gone. */
static bool blames_a_peer(const diagnosis *found) {
    return strstr(found->evidence, " by peer") || strstr(found->evidence, "remote process exited");
}

/* A rank closes its connections before it exits, so those that miss it can be the first to end. */
static void find_first_cause(const run *r, const attempt_report *report, diagnosis *found) {
    for (size_t node = 0; node < report->node_count; node++) {
        for (size_t i = 0; i < report->nodes[node].rank_count && blames_a_peer(found); i++) {
            if (report->nodes[node].ranks[i].exit_code.value == 0)
                continue;
            AUTO_BUFFER tail = {0};
            read_rank_tail(r, report, (rank_position){node, i}, &tail);
            /* Only its words count, as it may have been stopped since it wrote them. */
            diagnosis other = diagnose(buffer_text(&tail), tail.length, (opt_int){0}, 0);
            if (other.cause && !blames_a_peer(&other) && !strstr(other.evidence, "got signal"))
                *found = other;
        }
    }
}

static json_t *event_with_cause(attempt_exit how, const diagnosis *found) {
    how.cause = found->cause ? found->cause->name : NULL;
    how.evidence = found->evidence[0] ? found->evidence : NULL;
    return events_exited(&how);
}

static json_t *failure_event(attempt_exit how, const run *r, const attempt_report *report,
                             rank_position at) {
    AUTO_BUFFER tail = {0};
    read_rank_tail(r, report, at, &tail);
    AUTO_FREE char *unstarted = launch_failure(&tail, how.code);
    if (unstarted) {
        how.unstarted = true;
        how.evidence = unstarted;
        how.cause = how.code.value == LAUNCH_NOT_FOUND ? "missing_file" : NULL;
        return events_exited(&how);
    }
    diagnosis found = diagnose(buffer_text(&tail), tail.length, how.code, how.signal);
    find_first_cause(r, report, &found);
    return event_with_cause(how, &found);
}

/* Python's own status is 0 only if every exception was caught. */
static bool is_wrapped(const run *r) {
    AUTO_SPEC spec = {0};
    if (!run_read_spec(r->dir, run_state_last_attempt(&r->state)->number, &spec, NULL) ||
        !spec.argv.count)
        return false;
    const char *program = path_name(spec.argv.items[0]);
    return !str_starts_with(program, "python") && !str_ends_with(program, ".py");
}

static ending_context read_ending(const run *r, const char *log, outcome_context context,
                                  buffer *tail) {
    struct stat info;
    double written = stat(log, &info) == 0 ? file_modified(&info) + SAME_MOMENT : 0;
    outcome_read_tail(log, ENDING_TAIL, tail);
    return (ending_context){.progress = context.progress,
                            .is_wrapped = is_wrapped(r),
                            .scored_since = context.scored_after > written,
                            .saved_since = r->state.checkpoint_written.value > written};
}

log_ending outcome_of_rank(const run *r, const attempt_report *report, rank_position at,
                           outcome_context context) {
    AUTO_FREE char *log = rank_log(r, report, at);
    AUTO_BUFFER tail = {0};
    ending_context known = read_ending(r, log, context, &tail);
    return ending_after_success(buffer_text(&tail), tail.length, &known);
}

diagnosis outcome_of_hang(const run *r, outcome_context context) {
    AUTO_STRVEC logs = {0};
    run_list_logs(r, run_state_last_attempt(&r->state)->number, &logs);
    diagnosis found = {0};
    for (size_t i = 0; i < logs.count; i++) {
        AUTO_BUFFER tail = {0};
        ending_context known = read_ending(r, logs.items[i], context, &tail);
        diagnosis own = ending_before_hang(buffer_text(&tail), tail.length, &known);
        if (own.cause && (!found.cause || own.cause < found.cause || blames_a_peer(&found)))
            found = own;
    }
    return found;
}

static int gravity(const log_ending *ending) {
    return ending->is_fatal ? 4 - blames_a_peer(&ending->error)
           : ending->signal ? 2
                            : ending->error.cause != NULL;
}

/* The worst that the logs show of the ranks that exited with 0, before `failed` did if any. */
static log_ending hidden_ending(const run *r, const attempt_report *report,
                                const rank_report *failed, outcome_context context) {
    log_ending worst = {0};
    for (size_t node = 0; node < report->node_count; node++) {
        for (size_t i = 0; i < report->nodes[node].rank_count; i++) {
            const rank_report *rank = &report->nodes[node].ranks[i];
            if (!run_exit_is_success(rank->exit_code) || (failed && rank->time > failed->time))
                continue;
            log_ending own = outcome_of_rank(r, report, (rank_position){node, i}, context);
            if (gravity(&own) > gravity(&worst) || (!node && !i))
                worst = own;
        }
    }
    return worst;
}

static void describe_doubt(const log_ending *ending, const score_progress *at, buffer *warning) {
    if (ending->error.cause) {
        buffer_addf(warning, "the command exited with status 0, but its log ends in an error: %s",
                    ending->error.evidence);
    } else if (ending->is_unexplained && at) {
        buffer_add_text(warning, "the trainer exited with status 0 at ");
        if (at->epoch.known && at->total_epochs.known)
            buffer_addf(warning, "epoch %g of %" PRId64, at->epoch.value, at->total_epochs.value);
        else
            buffer_addf(warning, "%.0f%% of its training", 100 * at->fraction.value);
        buffer_add_text(warning, ", and did not say why it stopped there");
    }
}

static opt_real last_printed(const run *r) {
    AUTO_FREE char *log = store_log_path(r->dir, run_state_last_attempt(&r->state)->number, 0, 0);
    struct stat info;
    return stat(log, &info) == 0 ? known_real(file_modified(&info)) : (opt_real){0};
}

json_t *outcome_event(const run *r, const attempt_report *report, const outcome_context *known) {
    outcome_context context = known ? *known : (outcome_context){0};
    opt_real fraction = context.progress ? context.progress->fraction : (opt_real){0};
    attempt_exit how = {.printed = last_printed(r),
                        .unfinished = fraction.known && fraction.value < 1};
    for (size_t i = 0; i < report->node_count; i++) {
        if (report->nodes[i].refusal[0]) {
            how.unstarted = true;
            how.evidence = report->nodes[i].refusal;
            return events_exited(&how);
        }
    }
    rank_position at = {0};
    const rank_report *rank = attempt_verdict(report, &at);
    if (!rank)
        return events_exited(&how);
    how.ordered = report->nodes[at.node].ordered;
    how.code = rank->exit_code;
    how.signal = rank->signal;
    how.clock_step = attempt_clock_step(report);
    how.time = (opt_real){rank->exit_code.known, rank->time};
    stop_motive motive = run_state_last_attempt(&r->state)->motive;
    if (motive == STOP_STALL || motive == STOP_TRAINED) {
        diagnosis found = motive == STOP_STALL ? outcome_of_hang(r, context) : (diagnosis){0};
        return event_with_cause(how, &found);
    }
    bool exited_well = run_exit_is_success(how.code);
    log_ending hidden = {0};
    if (motive == STOP_RANK_DIED || (motive == STOP_NONE && !how.ordered))
        hidden = hidden_ending(r, report, exited_well ? NULL : rank, context);
    if (hidden.is_fatal &&
        (exited_well || motive == STOP_RANK_DIED || !blames_a_peer(&hidden.error)))
        return event_with_cause(how, &hidden.error);
    if (!exited_well)
        return failure_event(how, r, report, at);
    how.signal = hidden.signal;
    if (context.warning)
        describe_doubt(&hidden, context.progress, context.warning);
    return events_exited(&how);
}
