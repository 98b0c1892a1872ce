/* From a queued run to one with GPUs. */
#include "os/clock.h"
#include "supervisor/internal.h"

static void ask_the_queue(supervisor *sup) {
    if (!sup->reservation) {
        sup->reservation = reserve_join(sup->settings, sup->run.id, sup->run.state.gpu_count);
        if (sup->run.state.measured_slice.value && json_object_get(sup->run.manifest, "sweep"))
            reserve_spread(sup->reservation);
    }
    AUTO(reserve_answer_free) reserve_answer answer = reserve_poll(sup->reservation);
    switch (answer.verdict) {
    case RESERVE_GRANTED:
        str_replace(&sup->placement_remark, answer.why[0] ? answer.why : NULL);
        supervisor_place(sup, &answer.where);
        break;
    case RESERVE_WAITING:
        if (answer.why[0])
            supervisor_wait_for(sup, answer.why);
        supervisor_wake_in(sup, reserve_delay(sup->reservation));
        break;
    case RESERVE_REFUSED:
        supervisor_end(sup, RUN_FAILED, NULL, answer.why);
        break;
    }
}

void phase_place(supervisor *sup) {
    if (clock_steady() < sup->not_before)
        return;
    if (sup->placed) {
        supervisor_enter(sup, PHASE_PREPARE);
        return;
    }
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->place && sup->duties[i]->place(sup->duty_data[i], sup))
            return;
    ask_the_queue(sup);
}
