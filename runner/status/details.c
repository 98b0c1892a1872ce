#include "status/details.h"

#include "base/str.h"
#include "catalog/catalog.h"
#include "cluster/cluster.h"
#include "launch/setup.h"
#include "run/outcome.h"
#include "status/profile.h"
#include "text/display.h"

enum { LAST_WORDS_BYTES = 4096, LAST_WORDS_LINES = 5 };

void run_details_last_words(const run_summary *s, const run *r, strvec *lines) {
    const run_attempt *last = run_state_last_attempt(&r->state);
    if (s->status != RUN_FAILED || !last || (last->evidence && !last->unstarted) ||
        last->motive != STOP_NONE || last->exit_code.value == 0)
        return;
    AUTO_STRVEC logs = {0};
    AUTO_BUFFER tail = {0};
    AUTO_STRVEC found = {0};
    run_list_logs(r, last->number, &logs);
    outcome_read_tail(logs.items[0], LAST_WORDS_BYTES, &tail);
    while (tail.length && char_is_space(tail.data[tail.length - 1]))
        buffer_truncate(&tail, tail.length - 1);
    display_last_log_lines(&tail, LAST_WORDS_LINES, &found);
    for (size_t i = 0; i < found.count; i++)
        if (*found.items[i] && !str_starts_with(found.items[i], LAUNCH_FAILURE_PREFIX))
            strvec_add(lines, found.items[i]);
}

static void add_best(run_details *details, const run_summary *s, const run *r) {
    AUTO_CATALOG c = {0};
    catalog_read(r, &c);
    const catalog_entry *best = catalog_best(&c);
    AUTO_FREE char *location = best ? catalog_location(&c, best) : NULL;
    if (!best || !str_equal(location, s->best_checkpoint))
        return;
    details->best_by_trainer = catalog_best_basis(&c) == BEST_BY_TRAINER;
    if (str_equal(best->metric, s->metric))
        details->best_score = best->scores.score;
}

run_details run_details_read(const run_summary *s, const run *r) {
    run_details details = {.nccl = nccl_log_read(r), .joules = s->joules};
    const run_attempt *last = run_state_last_attempt(&r->state);
    if (last && !run_read_spec(r->dir, last->number, &details.spec, NULL))
        spec_free(&details.spec);
    /* Slurm has its figure only once the job is over, which is too late for the summary. */
    if (!s->joules.known && run_status_has_ended(s->status))
        details.joules = cluster_energy(r);
    run_details_last_words(s, r, &details.last_words);
    add_best(&details, s, r);
    details.profile = run_profile_read(s, r);
    return details;
}

void run_details_free(run_details *details) {
    spec_free(&details->spec);
    nccl_free(&details->nccl);
    strvec_free(&details->last_words);
    profile_free(&details->profile);
}
