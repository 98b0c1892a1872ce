/* Keeps two live runs out of one folder. */
#include "control/exclusive.h"
#include "supervisor/duty.h"

/* `train` has checked already; this catches a `resume`, and two runs created at one moment. */
static bool prepare(void *self, supervisor *sup) {
    (void)self;
    errinfo err;
    double created = jsonx_get_real(supervisor_run(sup)->manifest, "created").value;
    if (!exclusive_take(supervisor_run(sup)->id, created, supervisor_resolved(sup), &err))
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
    return true;
}

const duty duty_exclusive = {.prepare = prepare};
