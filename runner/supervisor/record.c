/* What the supervisor writes: events, and the summary. */
#include "base/str.h"
#include "os/clock.h"
#include "supervisor/internal.h"

static const double summary_interval = 0.4;

bool supervisor_record(supervisor *sup, json_t *event, bool sync) {
    sup->summary_due = 0;
    return ownership_record(&sup->folder, event, sync);
}

void supervisor_note(supervisor *sup, note_level level, const char *format, ...) {
    AUTO_BUFFER text = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&text, format, args);
    va_end(args);
    const run_state *state = &sup->run.state;
    if (state->note_count && str_equal(state->notes[state->note_count - 1].text, text.data))
        return;
    supervisor_record(sup, events_note(level, text.data), false);
}

void supervisor_reply(supervisor *sup, const char *request_name, bool ok, const char *format, ...) {
    AUTO_BUFFER text = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&text, format, args);
    va_end(args);
    /* Whoever reads the reply and then the status must see what was done. */
    sup->summary_due = 0;
    supervisor_publish(sup, false);
    supervisor_record(sup, events_reply(request_name, ok, text.data), false);
}

void supervisor_wait_for(supervisor *sup, const char *why) {
    if (!str_equal(sup->run.state.reason, why))
        supervisor_record(sup, events_waiting(why), false);
}

static void summarise_outage(const supervisor *sup, run_summary *summary) {
    if (!sup->volumes.why_away || run_status_has_ended(summary->status))
        return;
    free(summary->reason);
    const char *cure = "; if it is gone for good, stop the run and resume it with a checkpoint.dir";
    summary->reason =
        str_format("waiting: %s%s", sup->volumes.why_away, is_between_attempts(sup) ? cure : "");
    summary->eta = (opt_real){0};
}

const run_summary *supervisor_summarise(supervisor *sup) {
    run_summary *s = &sup->folder.summary;
    summary_take_state(s, &sup->run);
    summary_take_nodes(s, &sup->run.state, &sup->report);
    /* A successor that is still working through the old logs knows less than the old summary. */
    const run_attempt *last = run_state_last_attempt(&sup->run.state);
    if (last && feed_attempt(sup->feed) == last->number &&
        !(sup->reading_behind && sup->inherited_attempt))
        summary_take_progress(s, &sup->progress);
    summary_take_owner(s, sup->phase != PHASE_DONE);
    for (size_t i = 0; sup->duties[i]; i++)
        if (sup->duties[i]->summarise)
            sup->duties[i]->summarise(sup->duty_data[i], sup, s);
    summarise_outage(sup, s);
    return s;
}

void supervisor_publish(supervisor *sup, bool durable) {
    if (!durable && clock_steady() < sup->summary_due)
        return;
    sup->summary_due = clock_steady() + summary_interval;
    supervisor_summarise(sup);
    ownership_publish(&sup->folder, durable);
}
