/* All that a report shows of some runs. */
#pragma once

#include "catalog/catalog.h"
#include "status/comparison.h"
#include "status/energy.h"
#include "status/profile.h"
#include "status/status.h"

enum { REPORT_MAX_RUNS = 2000, REPORT_MAX_DETAILED = 20 };

typedef struct {
    run run; /* without a state if its folder cannot be read */
    run_summary summary;
    run_traits traits; /* with "code", the start of its digest */
    opt_real seconds, joules;
    char *evidence; /* the lines that show why its last attempt failed */
    /* The rest is empty unless it is detailed. */
    bool detailed;
    size_t colour;
    run_scores scores;
    score_history history;
    /* On its curves: {kind, label, at: [{epoch, step}, ...]}, at the first place that a chart has.
     * The kind is "restart", "checkpoint" or "best". */
    json_t *marks;
    /* Another host's run has this, from its report_render_details, in place of `run`, `scores` and
     * all that follows. */
    char *details;
    run_energy energy;
    run_profile profile;
    catalog checkpoints;
} report_run;

/* {0} is an empty one. */
typedef struct {
    report_run *runs; /* in the order asked for; if not all can be detailed, the best first */
    size_t count;
    const report_run *winner; /* NULL unless several have a score of one metric */
    strvec secrets;
    strvec warnings;
} report;

bool report_gather(report *gathered, const strvec *ids, errinfo *err);
/* Puts the runs in their order, and gives them their colours and the winner. */
void report_rank(report *gathered);
void report_free(report *gathered);
