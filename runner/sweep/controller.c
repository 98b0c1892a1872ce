#include "sweep/controller.h"

#include "base/str.h"
#include "cluster/batch.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "run/events.h"
#include "run/node.h"
#include "store/index.h"
#include "sweep/create.h"
#include "sweep/trials.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

static bool has_ended(const controller *c) {
    return run_status_has_ended(c->run.state.status);
}

typedef struct {
    int64_t ended, cut, failed;
} tally;

static tally count_trials(const controller *c) {
    tally t = {0};
    for (size_t i = 0; i < c->state.trial_count; i++) {
        const sweep_trial *trial = &c->state.trials[i];
        if (trial->refused || trial->again)
            continue;
        t.ended += trial->settled;
        t.cut += trial->settled && trial->cut;
        t.failed += trial->settled && !trial->succeeded;
    }
    return t;
}

static char *describe_progress(const controller *c) {
    tally t = count_trials(c);
    buffer text = {0};
    buffer_addf(&text, "%" PRId64 " of %" PRId64 " trials done", t.ended, c->space.trials);
    if (t.cut)
        buffer_addf(&text, ", %" PRId64 " cut", t.cut);
    if (t.failed)
        buffer_addf(&text, ", %" PRId64 " did not finish", t.failed);
    if (c->unstarted)
        buffer_addf(&text, ", %" PRId64 " could not start", c->unstarted);
    return buffer_take(&text);
}

static void summarise(const controller *c, run_summary *s) {
    summary_take_state(s, &c->run);
    s->started = s->created;
    s->fraction = known_real(fmin(1, (double)count_trials(c).ended / (double)c->space.trials));
    str_replace(&s->leader, c->leader.id);
    str_replace(&s->metric, c->leader.metric);
    s->maximise = c->leader.maximise;
    s->best = c->leader.best;
    summary_take_owner(s, !has_ended(c));
    if (has_ended(c))
        return;
    bool only_waits = trials_count(c, RUN_QUEUED) == c->live_count && !count_trials(c).ended;
    if (trials_count(c, RUN_RUNNING) || (s->status != RUN_PAUSED && !only_waits))
        s->status = RUN_RUNNING;
    free(s->reason);
    s->reason = *c->after.why ? str_dup(c->after.why) : describe_progress(c);
}

static void publish(controller *c, bool durable) {
    summarise(c, &c->folder.summary);
    ownership_publish(&c->folder, durable);
}

static bool load_settings(controller *c, const strvec *changes, errinfo *err) {
    AUTO_SETTINGS *s = run_settings(&c->run, err);
    AUTO_SPACE space = {0};
    if (!s || (changes && !run_assign_all(s, changes, SETTINGS_COMMAND_LINE, err)) ||
        !sweep_space_read(s, &space, err))
        return false;
    settings_free(&c->settings);
    sweep_space_free(&c->space);
    c->settings = TAKE(s);
    c->space = space;
    space = (sweep_space){0};
    return true;
}

static bool resume(controller *c, const strvec *changes, errinfo *err) {
    if (c->ending && !has_ended(c))
        return error_fail(err, "%s is still stopping; resume it when it has stopped", c->run.id);
    if (!sweep_check_changes(changes, err) || !index_add(INDEX_ACTIVE, c->run.id, err) ||
        !load_settings(c, changes, err))
        return false;
    index_add(INDEX_STARTED, c->run.id, NULL);
    controller_record(c, events_resumed(changes), true);
    c->ending = NULL;
    c->after = (after_watch){0};
    trials_take_up(c);
    trials_unpause(c);
    /* A summary that says "ended" is believed, so it must not come back after a power cut. */
    publish(c, true);
    return true;
}

static bool serve(controller *c, const request *asked, errinfo *err) {
    if (str_equal(asked->verb, "resume"))
        return resume(c, &asked->arguments, err);
    if (str_equal(asked->verb, "kill")) {
        c->ending = "kill";
    } else if (str_equal(asked->verb, "stop")) {
        c->ending = c->ending ? c->ending : "stop";
    } else if (str_equal(asked->verb, "pause") && !has_ended(c)) {
        controller_record(c, events_paused(NULL, 0, NULL), true);
    } else {
        return error_fail(err, "%s is a sweep, which cannot %s; name one of its trials", c->run.id,
                          asked->verb);
    }
    return true;
}

static bool answer(void *context, const request *asked) {
    controller *c = context;
    errinfo err;
    bool ok = serve(c, asked, &err);
    publish(c, false);
    const char *done = str_equal(asked->verb, "pause") ? "pausing its trials" : "";
    controller_record(c, events_reply(asked->name, ok, ok ? done : err.text), false);
    return true;
}

static void end_sweep(controller *c) {
    tally t = count_trials(c);
    bool failed = c->unstarted || t.failed == t.ended;
    AUTO_FREE char *reason = describe_progress(c);
    run_status status = c->ending ? RUN_STOPPED : failed ? RUN_FAILED : RUN_FINISHED;
    ownership_end(&c->folder, status, NULL, reason);
}

/* Trials are not this process's children, so it has to look. Waiting a twentieth of the time since
 * anything happened keeps up with trials of a second and costs nothing over those of a week. */
static double time_to_next_turn(const controller *c) {
    bool is_local = !batch_is_wanted(c->settings);
    return fmin(fmax((clock_steady() - c->last_change) / 20, is_local ? 0.005 : 0.2),
                is_local ? 1 : HEARTBEAT_SECONDS);
}

static bool may_start_trials(controller *c) {
    json_t *event = NULL;
    if (c->ending || !run_link_is_pending(&c->run.state.after, c->settings))
        return true;
    after_verdict verdict = after_poll(&c->after, &c->run, c->settings, &event);
    if (verdict == AFTER_NEVER)
        ownership_end(&c->folder, RUN_FAILED, NULL, c->after.why);
    return verdict == AFTER_NOW && controller_record(c, event, true);
}

static void take_turn(controller *c) {
    ownership_flush(&c->folder);
    ownership_serve(&c->folder, answer, c);
    if (has_ended(c))
        return;
    trials_tend(c);
    if (!ownership_is_sure(&c->folder))
        return;
    if (may_start_trials(c)) {
        trials_start_next(c);
        if (trials_are_done(c) && !trials_repeat_lost_winner(c))
            end_sweep(c);
    }
    publish(c, false);
}

/* A logout may send TERM to every process on a login node, and is no reason to end the jobs. */
static bool means_stop(const controller *c, int signal_number) {
    return signal_number == SIGINT || (signal_number == SIGTERM && !batch_is_wanted(c->settings));
}

static bool is_written_off(controller *c) {
    bool written_off = owner_is_written_off(c->run.dir, c->folder.number);
    return written_off ||
           (controller_outwait(c) && owner_is_written_off(c->run.dir, c->folder.number));
}

static void controller_free(controller *c) {
    trials_let_go(c);
    summary_free(&c->leader);
    sweep_state_free(&c->state);
    sweep_space_free(&c->space);
    settings_free(&c->settings);
    run_close(&c->run);
    ownership_free(&c->folder);
}

bool sweep_control(const char *sweep_dir, int ready_fd, errinfo *err) {
    const int caught[] = {SIGNAL_WAKE, SIGTERM, SIGINT,  SIGHUP, SIGUSR1,
                          SIGUSR2,     SIGPIPE, SIGXFSZ, 0};
    AUTO_CLOSE int signal_fd = signals_catch(caught);
    AUTO(controller_free) controller owned = {0};
    controller *c = &owned;
    int64_t latest = 0;
    if (!run_open_dir(&c->run, sweep_dir, err))
        return false;
    if (run_owner_life(&c->run, &latest, NULL) == PROC_GONE &&
        (!load_settings(c, NULL, err) || !ownership_claim(&c->folder, &c->run, latest, err)))
        return false;
    file_close(&ready_fd);
    if (!c->folder.number)
        return true;
    sweep_state_read(&c->state, &c->run);
    c->last_change = clock_steady();
    trials_take_up(c);
    for (take_turn(c); !has_ended(c); take_turn(c)) {
        poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, clock_poll_timeout(time_to_next_turn(c)));
        if (is_written_off(c))
            return true;
        for (int number; (number = signals_next(signal_fd));)
            if (means_stop(c, number) && !c->ending)
                c->ending = "stop";
    }
    ownership_release(&c->folder);
    return true;
}
