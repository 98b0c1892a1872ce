/* run.after: holds a run back from GPUs and schedulers until those before it have finished. */
#include "control/after.h"
#include "supervisor/duty.h"

static void *open_duty(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(after_watch));
}

static bool place(void *self, supervisor *sup) {
    after_watch *watch = self;
    json_t *event = NULL;
    if (!run_link_is_pending(&supervisor_state(sup)->after, supervisor_settings(sup)))
        return false;
    switch (after_poll(watch, supervisor_run(sup), supervisor_settings(sup), &event)) {
    case AFTER_WAITS:
        supervisor_wait_for(sup, watch->why);
        break;
    case AFTER_NEVER:
        supervisor_end(sup, RUN_FAILED, NULL, watch->why);
        break;
    case AFTER_NOW:
        supervisor_record(sup, event, true);
        supervisor_load_settings(sup);
        supervisor_wake_in(sup, 0);
        break;
    }
    return true;
}

const duty duty_after = {.open = open_duty, .place = place, .close = duty_free};

/* A run that has a checkpoint of its own may never look at the other's again. */
static bool prepare(void *self, supervisor *sup) {
    (void)self;
    json_t *moved = NULL;
    errinfo err;
    if (!settings_text(supervisor_settings(sup), AFTER_KEY) ||
        after_relocate(supervisor_run(sup), &moved, &err)) {
        if (moved)
            supervisor_record(sup, moved, true);
    } else if (supervisor_state(sup)->checkpoint) {
        supervisor_note(sup, NOTE_WARNING, "%s", err.text);
    } else {
        supervisor_end(sup, RUN_FAILED, NULL, err.text);
    }
    return true;
}

const duty duty_given = {.prepare = prepare};
