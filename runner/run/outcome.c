#include "run/outcome.h"

#include "base/str.h"
#include "failure/diagnose.h"
#include "launch/setup.h"
#include "os/file.h"
#include "run/events.h"
#include "store/store.h"

#include <string.h>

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

static void read_rank_tail(const run *r, const attempt_report *report, rank_position at,
                           buffer *tail) {
    AUTO_FREE char *log =
        store_log_path(r->dir, run_state_last_attempt(&r->state)->number, at.node,
                       at.node * report->nodes[at.node].rank_count + at.local_rank);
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
            if (other.cause && !blames_a_peer(&other))
                *found = other;
        }
    }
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
    how.cause = found.cause ? found.cause->name : NULL;
    how.evidence = found.evidence[0] ? found.evidence : NULL;
    return events_exited(&how);
}

json_t *outcome_event(const run *r, const attempt_report *report, bool unfinished) {
    attempt_exit how = {.unfinished = unfinished};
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
    how.time = (opt_real){rank->exit_code.known, rank->time};
    return run_exit_is_success(how.code) ? events_exited(&how) : failure_event(how, r, report, at);
}
