/* Watches, for a run with gpu.yield, whether someone else needs its GPUs. For duties/pause/pause.c.
 */
#pragma once

#include "gpu/survey.h"
#include "supervisor/supervisor.h"

/* {0} has seen nothing yet. */
typedef struct {
    gpu_survey survey;
    gpu_snapshot snapshot;
    double survey_due, queue_due; /* clock_steady */
} yield_watch;

/* For every turn while the trainer runs. Returns whom to make way for, or NULL; the caller frees
 * it. */
char *yield_watch_tick(yield_watch *watch, const supervisor *sup);
/* Forgets what it has seen, and looks again only after that many seconds. */
void yield_watch_rest(yield_watch *watch, double seconds);
