/* What the controller writes. */
#include "os/clock.h"
#include "sweep/trials.h"

bool controller_record(controller *c, json_t *event, bool sync) {
    sweep_state_apply(&c->state, event);
    c->last_change = clock_steady();
    return ownership_record(&c->folder, event, sync);
}

bool controller_outwait(controller *c) {
    bool had_failed = !ownership_is_sure(&c->folder);
    while (ownership_is_away(&c->folder))
        clock_sleep(OWNERSHIP_RETRY_SECONDS);
    return had_failed;
}
