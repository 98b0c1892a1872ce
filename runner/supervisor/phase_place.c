/* From a queued run to one with GPUs. */
#include "base/str.h"
#include "checkpoint/names.h"
#include "os/clock.h"
#include "supervisor/internal.h"

/* An image comes back only on the cards that it was made on, so the run waits for those. */
static settings *queue_settings(const supervisor *sup) {
    settings *wanted = settings_copy(sup->settings);
    const run_state *state = &sup->run.state;
    for (size_t i = state->attempt_count; checkpoint_name_is_image(state->checkpoint) && i-- > 0;) {
        const placement *where = &state->attempts[i].where;
        if (!placement_gpu_total(where) || !str_equal(where->nodes[0].host, proc_host_name()))
            continue;
        AUTO_FREE char *uuids = placement_uuids(where);
        settings_assign(wanted, "gpu.devices", uuids, SETTINGS_COMMAND_LINE, NULL);
        break;
    }
    return wanted;
}

static void ask_the_queue(supervisor *sup) {
    if (!sup->reservation) {
        AUTO_SETTINGS *wanted = queue_settings(sup);
        sup->reservation = reserve_join(wanted, sup->run.id, sup->run.state.gpu_count);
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
