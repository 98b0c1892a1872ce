/* What moves a supervisor from one phase to another, for the phases and the duties alike. */
#include "base/str.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "supervisor/internal.h"

#include <math.h>

void supervisor_wake_in(supervisor *sup, double seconds) {
    sup->next_turn = fmin(sup->next_turn, clock_steady() + seconds);
}

void supervisor_enter(supervisor *sup, supervisor_phase phase) {
    sup->phase = phase;
    sup->duties_passed = 0;
    supervisor_wake_in(sup, 0);
}

bool supervisor_load_settings(supervisor *sup) {
    errinfo err;
    settings *written = run_settings(&sup->run, &err);
    settings *resolved = written ? run_resolved_settings(&sup->run, &err) : NULL;
    if (!resolved) {
        settings_free(&written);
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
        return false;
    }
    settings_free(&sup->settings);
    settings_free(&sup->resolved);
    sup->settings = written;
    sup->resolved = resolved;
    return true;
}

static void share_point(void *context, const score_point *point) {
    supervisor *sup = context;
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->point)
            sup->duties[i]->point(sup->duty_data[i], sup, point);
}

bool supervisor_open_feed(supervisor *sup, errinfo *err) {
    run_feed *feed = feed_open(&sup->run, share_point, sup, err);
    if (feed) {
        feed_close(&sup->feed);
        sup->feed = feed;
    }
    return feed != NULL;
}

void supervisor_place(supervisor *sup, const placement *where) {
    const char *ticket_name = sup->reservation ? reserve_ticket(sup->reservation) : NULL;
    supervisor_record(sup, events_placed(where, ticket_name), false);
    sup->placed = true;
    supervisor_enter(sup, PHASE_PREPARE);
}

bool supervisor_rejoin_queue(supervisor *sup, errinfo *err) {
    if (!sup->reservation)
        sup->reservation = reserve_rejoin(sup->settings, sup->run.id, sup->run.state.ticket,
                                          &sup->run.state.where.nodes[0], err);
    sup->placed = sup->reservation != NULL;
    return sup->reservation && reserve_step_back_in(sup->reservation, err);
}

void supervisor_unplace(supervisor *sup) {
    if (sup->reservation)
        reserve_release(&sup->reservation);
    sup->placed = false;
}

void supervisor_resize(supervisor *sup, int64_t slice) {
    bool is_running = sup->phase == PHASE_RUN;
    bool must_queue_again = slice != sup->run.state.measured_slice.value && !is_running;
    supervisor_record(sup, events_sized(slice), false);
    if (!supervisor_load_settings(sup) || !sup->reservation)
        return;
    if (must_queue_again)
        supervisor_unplace(sup);
    else if (slice)
        reserve_narrow(sup->reservation, slice);
}

/* The folder that runner made for a trainer that saved nothing there. */
static void remove_empty_model_folder(const supervisor *sup) {
    AUTO_FREE char *dir = settings_path(sup->resolved, "checkpoint.dir");
    AUTO_STRVEC names = {0};
    if (!settings_is_given(sup->resolved, "checkpoint.dir") && file_list(dir, &names, NULL) &&
        !names.count)
        disk_remove(dir, NULL);
}

void supervisor_end(supervisor *sup, run_status status, const char *failure, const char *reason) {
    /* What failed for an outage is tried again from the start. */
    if (status == RUN_FAILED && sup->phase == PHASE_PREPARE && !supervisor_is_sure(sup)) {
        sup->phase = PHASE_PLACE;
        sup->duties_passed = 0;
        return;
    }
    /* The hooks may change the state that `reason` is borrowed from. */
    AUTO_FREE char *why = str_dup(reason);
    AUTO_FREE char *cause = str_dup(failure);
    supervisor_unplace(sup);
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->end)
            sup->duties[i]->end(sup->duty_data[i], sup);
    remove_empty_model_folder(sup);
    ownership_end(&sup->folder, status, cause, why);
    sup->summary_due = 0;
    supervisor_enter(sup, PHASE_DONE);
}

void supervisor_leave(supervisor *sup) {
    supervisor_unplace(sup);
    sup->summary_due = 0;
    supervisor_enter(sup, PHASE_DONE);
}

void duty_free(void *self, supervisor *sup) {
    (void)sup;
    free(self);
}

/* The clock may have been set since, so no more than the whole delay is waited. */
void supervisor_take_back_off(supervisor *sup) {
    time_span wait = sup->run.state.back_off;
    sup->not_before = clock_steady() + fmin(wait.to - clock_now(), wait.to - wait.from);
}
