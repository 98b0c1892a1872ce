/* What the controller writes. */
#include "os/clock.h"
#include "sweep/trials.h"

bool controller_record(controller *c, json_t *event, bool sync) {
    sweep_state_apply(&c->state, event);
    c->last_change = clock_steady();
    return ownership_record(&c->folder, event, sync);
}
