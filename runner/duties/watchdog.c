/* Warns of a loss that is not finite, or ends the attempt over it, as restart.onNan says. */
#include "base/units.h"
#include "os/clock.h"
#include "supervisor/duty.h"

#include <inttypes.h>
#include <math.h>

/* Mixed precision can print one bad loss and recover, so a single one is given a moment. */
enum { NAN_POINTS = 3, NAN_SECONDS = 3 };

typedef struct {
    double nan_since; /* clock_steady; 0 while the loss is finite */
    int64_t warned_attempt;
} watchdog;

static void *open_watchdog(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(watchdog));
}

static void act_on_nan(watchdog *dog, supervisor *sup) {
    const score_progress *now = supervisor_progress(sup);
    AUTO_BUFFER text = {0};
    buffer_addf(&text, "the loss is %s", units_score(now->last_loss).text);
    if (now->step.known)
        buffer_addf(&text, " at step %" PRId64, now->step.value);
    else if (now->epoch.known)
        buffer_addf(&text, " in epoch %g", now->epoch.value);
    if (!settings_is(supervisor_resolved(sup), "restart.onNan", "warn")) {
        supervisor_stop(sup, STOP_NAN, text.data);
    } else if (dog->warned_attempt != supervisor_reading_of(sup).attempt) {
        dog->warned_attempt = supervisor_reading_of(sup).attempt;
        supervisor_note(sup, NOTE_ATTENTION, "%s; restart.onNan can stop or roll back such a run",
                        text.data);
    }
}

static bool loss_is_bad(const supervisor *sup) {
    return !supervisor_reading_of(sup).behind && supervisor_progress(sup)->nan_points > 0 &&
           supervisor_reading_of(sup).attempt ==
               run_state_last_attempt(supervisor_state(sup))->number;
}

static void tick(void *self, supervisor *sup) {
    watchdog *dog = self;
    bool running = supervisor_phase_of(sup) == PHASE_RUN;
    if (!running || !loss_is_bad(sup) || supervisor_state(sup)->status == RUN_PAUSED) {
        dog->nan_since = 0;
        return;
    }
    if (dog->nan_since == 0)
        dog->nan_since = clock_steady();
    if (supervisor_progress(sup)->nan_points >= NAN_POINTS ||
        clock_steady() - dog->nan_since >= NAN_SECONDS)
        act_on_nan(dog, sup);
}

static bool settle(void *self, supervisor *sup) {
    if (loss_is_bad(sup))
        act_on_nan(self, sup);
    return true;
}

const duty duty_watchdog = {
    .open = open_watchdog, .tick = tick, .settle = settle, .close = duty_free};
