/* Workers whose findings count only if the run's folders were there throughout. */
#include "duties/checkpoints/ckpt.h"
#include "os/clock.h"
#include "os/outage.h"
#include "run/volumes.h"

#include <math.h>

#define LONGEST_REST 1.0

typedef struct {
    const run *run;
    worker_task task;
    void *context;
} errand;

static json_t *visit(void *context) {
    const errand *e = context;
    outage_halt_changes();
    return run_volumes_visit(e->run, e->task, e->context);
}

bool ckpt_worker_start(ckpt_duty *d, ckpt_worker *w, worker_task task, void *context,
                       errinfo *err) {
    return worker_start(&w->process, visit, &(errand){supervisor_run(d->sup), task, context}, err);
}

bool ckpt_worker_is_believed(ckpt_duty *d, ckpt_worker *w, const json_t *result) {
    if (supervisor_accepts(d->sup, result, &w->doubts))
        return true;
    d->stale = d->moved = true;
    d->retry_at = clock_steady() + fmin(PAUSE_RESTLESS * (w->doubts + 1), LONGEST_REST);
    return false;
}

bool ckpt_workers_rest(ckpt_duty *d) {
    double left = d->retry_at - clock_steady();
    if (left > 0)
        supervisor_wake_in(d->sup, left);
    return left > 0;
}
