/* run.timeLimit: saves and stops once the attempts since the run was made, or last resumed, have
 * trained for that long. Time in a queue or a pause does not count. A trainer whose image keeps
 * failing is paused in the end: that keeps both the limit and its work. */
#include "base/units.h"
#include "os/clock.h"
#include "store/request.h"
#include "supervisor/duty.h"

#include <math.h>

/* After a stop that was called off, as the trainer could not be saved. */
enum { RETRY_SECONDS = 60, MOST_OVERRUN_SECONDS = 600 };

typedef struct {
    owner_cursor cursor;
    double trained;    /* seconds, before the present stretch */
    opt_real since;    /* Unix time at which that began */
    double next_check; /* clock_steady */
    double limit;      /* seconds */
    bool awaits_user;  /* it is paused, and neither to yield nor with a stop begun since */
    opt_real reached;  /* clock_steady, when this supervisor first asked for the stop */
} stopwatch;

static void *open_duty(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(stopwatch));
}

static void take_event(void *self, const json_t *event) {
    stopwatch *watch = self;
    event_kind kind = events_kind(event);
    double time = jsonx_get_real(event, "t").value;
    bool is_granted_more =
        kind == EVENT_UNPAUSED && watch->awaits_user && watch->trained >= watch->limit;
    if (kind == EVENT_RESUMED || is_granted_more) {
        watch->trained = 0;
        watch->since = watch->reached = (opt_real){0};
    }
    if (kind == EVENT_STOPPING || kind == EVENT_PAUSED || kind == EVENT_UNPAUSED)
        watch->awaits_user = kind == EVENT_PAUSED && !*jsonx_word(event, "yielded");
    if ((kind == EVENT_ATTEMPT || kind == EVENT_UNPAUSED) && !watch->since.known) {
        watch->since = known_real(time);
    } else if ((kind == EVENT_PAUSED || kind == EVENT_EXITED) && watch->since.known) {
        watch->trained += fmax(0, time - watch->since.value);
        watch->since = (opt_real){0};
    }
}

static void pause_instead(supervisor *sup, double limit) {
    AUTO_STRVEC why = {0};
    strvec_addf(
        &why,
        "paused past its run.timeLimit of %s, as it cannot be saved; `runner stop %s` tries "
        "again, and `runner resume %s` trains on",
        units_duration(limit).text, supervisor_run(sup)->id, supervisor_run(sup)->id);
    /* A full disk takes only a request without words. */
    AUTO_FREE char *posted = request_post(supervisor_run(sup)->dir, "pause", &why, NULL);
    if (!posted)
        free(request_post(supervisor_run(sup)->dir, "pause", NULL, NULL));
}

static void tick(void *self, supervisor *sup) {
    stopwatch *watch = self;
    opt_real limit = settings_real(supervisor_resolved(sup), "run.timeLimit");
    if (supervisor_phase_of(sup) != PHASE_RUN)
        watch->next_check = 0;
    if (!limit.known || supervisor_phase_of(sup) != PHASE_RUN || supervisor_is_stopping(sup) ||
        supervisor_state(sup)->status != RUN_RUNNING || clock_steady() < watch->next_check)
        return;
    watch->limit = limit.value;
    if (!owner_read(supervisor_run(sup)->dir, "events", &watch->cursor, take_event, watch))
        return;
    double left =
        limit.value - watch->trained - (watch->since.known ? clock_now() - watch->since.value : 0);
    watch->next_check = clock_steady() + fmin(left, 1);
    if (left > 0)
        return;
    AUTO_FREE char *text =
        str_format("stopped at its run.timeLimit of %s", units_duration(limit.value).text);
    watch->next_check = clock_steady() + RETRY_SECONDS;
    if (!watch->reached.known)
        watch->reached = known_real(clock_steady());
    if (clock_steady() >= watch->reached.value + MOST_OVERRUN_SECONDS)
        pause_instead(sup, limit.value);
    else
        supervisor_stop(sup, STOP_ASKED, text);
}

const duty duty_time_limit = {.open = open_duty, .tick = tick, .close = duty_free};
