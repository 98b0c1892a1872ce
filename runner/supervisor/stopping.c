/* The way every attempt is stopped: ask for a checkpoint and wait until it is verified, then have
 * the keepers send the stop signal and, after the grace, kill. */
#include "base/str.h"
#include "checkpoint/growth.h"
#include "checkpoint/timeline.h"
#include "os/clock.h"
#include "supervisor/internal.h"

enum { IMAGE_RETRY_SECONDS = 10 };

struct stop_sequence {
    char *save_order;  /* NULL once there is no checkpoint to wait for */
    double save_asked; /* Unix time */
    double deadline;   /* clock_steady */
    growth_watch growth;
    bool kill;
    bool ordered; /* the keepers' order is on disk */
};

static int64_t attempt_number(const supervisor *sup) {
    return run_state_last_attempt(&sup->run.state)->number;
}

char *supervisor_order_save_as(supervisor *sup, const char *ending) {
    char *order = str_format(ORDER_SAVE "%.0f%s", clock_now() * 1e6, ending);
    if (attempt_order(&sup->report, sup->run.dir, attempt_number(sup), order, NULL))
        STR_COPY(sup->save_order, order);
    return order;
}

char *supervisor_order_save(supervisor *sup) {
    return supervisor_order_save_as(sup, "");
}

opt_int supervisor_save_reached(const supervisor *sup, const char *order) {
    int64_t reached = 0;
    for (size_t i = 0; i < sup->report.node_count; i++) {
        const node_report *node = &sup->report.nodes[i];
        if (str_compare_natural(node->save_order, order) >= 0)
            reached += node->save_reached;
        else if (!node->done)
            return (opt_int){0};
    }
    return known_int(reached);
}

bool supervisor_save_is_pending(const supervisor *sup) {
    return sup->save_order[0] && settings_saves_process(sup->resolved) &&
           !supervisor_save_reached(sup, sup->save_order).known;
}

/* After a NaN the weights are not worth saving, without one of its ranks a job cannot, and one that
 * is trained has. An image of a stalled trainer would stall again. */
static void begin(supervisor *sup, stop_motive motive) {
    stop_sequence *stop = sup->stopping = mem_alloc(1, sizeof *stop);
    if (motive == STOP_NAN || motive == STOP_RANK_DIED || motive == STOP_TRAINED ||
        !settings_saves_on_request(sup->resolved) ||
        (motive == STOP_STALL && settings_saves_process(sup->resolved)))
        return;
    stop->save_asked = clock_now() - 2 * FILE_TIME_LAG;
    stop->deadline = clock_steady() + settings_real(sup->resolved, "trainer.stopGrace").value;
    stop->save_order =
        supervisor_order_save_as(sup, settings_saves_process(sup->resolved) ? ORDER_LAST : "");
}

static bool save_is_awaited(supervisor *sup, stop_sequence *stop) {
    opt_int reached = supervisor_save_reached(sup, stop->save_order);
    if (stop->kill || (reached.known && !reached.value) ||
        (reached.known && sup->activity.saved_at >= stop->save_asked))
        return false;
    AUTO_FREE char *dir = settings_path(sup->resolved, "checkpoint.dir");
    if (clock_steady() < stop->deadline ||
        (!supervisor_has_given_up(sup) && growth_continues(&stop->growth, dir)))
        return true;
    supervisor_note(sup, NOTE_WARNING,
                    "no checkpoint came within trainer.stopGrace of checkpoint.signal");
    return false;
}

static void call_off(supervisor *sup, const char *why) {
    AUTO_FREE char *text = str_format("it cannot be saved, so it was not stopped: %s", why);
    supervisor_record(sup, events_stopping(STOP_NONE, text, false), true);
    supervisor_note(sup, NOTE_ATTENTION, "%s", text);
    stopping_forget(sup);
}

/* The keeper ends the trainer itself once the image is good. Without one the trainer goes on: for
 * good, or for as long as its job does. May end the sequence. */
static bool image_is_awaited(supervisor *sup, stop_sequence *stop, stop_motive motive) {
    opt_int made = supervisor_save_reached(sup, stop->save_order);
    const node_report *node = &sup->report.nodes[0];
    bool is_ordered = str_equal(sup->save_order, stop->save_order);
    const char *why = is_ordered ? node->save_text : "the run's folder cannot be written";
    if (stop->kill || made.value || node->done || node->ordered ||
        (node->rank_count && node->ranks[0].exited))
        return false;
    if (!made.known && is_ordered)
        return true;
    if (motive == STOP_ASKED && !sup->stop_is_firm) {
        call_off(sup, why);
        return true;
    }
    supervisor_note(sup, NOTE_WARNING, "the trainer cannot be saved: %s", why);
    if (motive == STOP_JOB_ENDING && clock_now() > stop->save_asked + IMAGE_RETRY_SECONDS)
        stopping_forget(sup);
    return motive == STOP_JOB_ENDING;
}

void stopping_tick(supervisor *sup) {
    stop_motive motive = run_state_last_attempt(&sup->run.state)->motive;
    if (motive == STOP_NONE)
        return;
    if (!sup->stopping)
        begin(sup, motive);
    stop_sequence *stop = sup->stopping;
    if (stop->save_order &&
        (settings_saves_process(sup->resolved) ? image_is_awaited(sup, stop, motive)
                                               : save_is_awaited(sup, stop)))
        return;
    mem_release(&stop->save_order);
    if (!stop->ordered)
        stop->ordered = attempt_order(&sup->report, sup->run.dir, attempt_number(sup),
                                      stop->kill ? ORDER_KILL : ORDER_TERMINATE, NULL);
}

void stopping_kill(supervisor *sup) {
    if (sup->phase != PHASE_RUN)
        return;
    if (!sup->stopping)
        sup->stopping = mem_alloc(1, sizeof *sup->stopping);
    sup->stopping->kill = true;
    sup->stopping->ordered = false;
}

void stopping_forget(supervisor *sup) {
    sup->save_order[0] = '\0';
    sup->stop_is_firm = false;
    if (!sup->stopping)
        return;
    free(sup->stopping->save_order);
    growth_free(&sup->stopping->growth);
    mem_release(&sup->stopping);
}

void supervisor_stop(supervisor *sup, stop_motive motive, const char *text) {
    sup->volumes.is_given_up |= motive == STOP_ASKED;
    if (sup->phase == PHASE_PLACE || sup->phase == PHASE_PREPARE) {
        if (motive == STOP_ASKED)
            supervisor_end(sup, RUN_STOPPED, NULL, text);
        return;
    }
    const run_attempt *attempt = run_state_last_attempt(&sup->run.state);
    if (sup->phase == PHASE_DONE || (attempt->motive == STOP_ASKED && !sup->run.state.requeue))
        return;
    /* A scheduler's signals kill some ranks before the supervisor hears of it. */
    bool explains = motive == STOP_JOB_ENDING && attempt->motive == STOP_RANK_DIED;
    if (motive == STOP_ASKED ? attempt->motive == STOP_NONE && attempt_succeeded(attempt)
                             : attempt->motive != STOP_NONE && !explains)
        return;
    supervisor_record(sup, events_stopping(motive, text, false), true);
    supervisor_wake_in(sup, 0);
}

void supervisor_stop_to_yield(supervisor *sup, const char *text) {
    if (run_state_last_attempt(&sup->run.state)->motive != STOP_NONE)
        return;
    supervisor_record(sup, events_stopping(STOP_ASKED, text, true), true);
    supervisor_wake_in(sup, 0);
}
