#include "sweep/controller.h"

#include "base/str.h"
#include "cluster/batch.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "run/events.h"
#include "run/node.h"
#include "store/index.h"
#include "store/request.h"
#include "sweep/create.h"
#include "sweep/trials.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

typedef struct {
    controller c;
    strvec served; /* requests whose files could not be removed */
    run_summary summary;
    buffer summary_written;
} session;

bool controller_record(controller *c, json_t *event, bool sync) {
    run_state_apply(&c->run.state, event);
    sweep_state_apply(&c->state, event);
    bool written = journal_append(&c->events, event, sync, NULL);
    json_decref(event);
    c->last_change = clock_steady();
    return written;
}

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
        if (trial->refused)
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
    s->reason = describe_progress(c);
}

static void publish(session *se, bool durable) {
    summarise(&se->c, &se->summary);
    summary_publish(se->c.run.dir, &se->summary, &se->summary_written, durable);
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

static bool resume(session *se, const strvec *changes, errinfo *err) {
    controller *c = &se->c;
    if (c->ending && !has_ended(c))
        return error_fail(err, "%s is still stopping; resume it when it has stopped", c->run.id);
    if (!sweep_check_changes(changes, err) || !index_add(INDEX_ACTIVE, c->run.id, err) ||
        !load_settings(c, changes, err))
        return false;
    index_add(INDEX_STARTED, c->run.id, NULL);
    controller_record(c, events_resumed(changes), true);
    c->ending = NULL;
    trials_take_up(c);
    trials_unpause(c);
    /* A summary that says "ended" is believed, so it must not come back after a power cut. */
    publish(se, true);
    return true;
}

static bool serve(session *se, const request *asked, errinfo *err) {
    controller *c = &se->c;
    if (str_equal(asked->verb, "resume"))
        return resume(se, &asked->arguments, err);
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

static void serve_requests(session *se) {
    controller *c = &se->c;
    AUTO_STRVEC names = {0};
    request_list(c->run.dir, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO(request_free) request asked = {0};
        if (strvec_contains(&se->served, names.items[i]) ||
            !request_read(c->run.dir, names.items[i], &asked))
            continue;
        errinfo err;
        bool ok = serve(se, &asked, &err);
        publish(se, false);
        const char *done = str_equal(asked.verb, "pause") ? "pausing its trials" : "";
        controller_record(c, events_reply(asked.name, ok, ok ? done : err.text), false);
        if (!request_remove(c->run.dir, asked.name))
            strvec_add(&se->served, asked.name);
    }
}

static void end_sweep(controller *c) {
    tally t = count_trials(c);
    bool failed = c->unstarted || t.failed == t.ended;
    AUTO_FREE char *reason = describe_progress(c);
    run_status status = c->ending ? RUN_STOPPED : failed ? RUN_FAILED : RUN_FINISHED;
    index_add(INDEX_ENDED, c->run.id, NULL);
    if (controller_record(c, events_ended(status, NULL, reason), true))
        index_remove(INDEX_ACTIVE, c->run.id);
}

/* Trials are not this process's children, so it has to look. Waiting a twentieth of the time since
 * anything happened keeps up with trials of a second and costs nothing over those of a week. */
static double time_to_next_turn(const controller *c) {
    bool is_local = !batch_is_wanted(c->settings);
    return fmin(fmax((clock_steady() - c->last_change) / 20, is_local ? 0.005 : 0.2),
                is_local ? 1 : HEARTBEAT_SECONDS);
}

static void take_turn(session *se) {
    controller *c = &se->c;
    if (c->events.pending.length)
        journal_flush(&c->events, true, NULL);
    serve_requests(se);
    if (has_ended(c))
        return;
    trials_tend(c);
    trials_start_next(c);
    if (trials_are_done(c))
        end_sweep(c);
    publish(se, false);
}

static void session_free(session *se) {
    controller *c = &se->c;
    trials_let_go(c);
    summary_free(&c->leader);
    sweep_state_free(&c->state);
    sweep_space_free(&c->space);
    settings_free(&c->settings);
    run_close(&c->run);
    strvec_free(&se->served);
    summary_free(&se->summary);
    buffer_free(&se->summary_written);
}

bool sweep_control(const char *sweep_dir, int ready_fd, errinfo *err) {
    const int caught[] = {SIGNAL_WAKE, SIGTERM, SIGINT,  SIGHUP, SIGUSR1,
                          SIGUSR2,     SIGPIPE, SIGXFSZ, 0};
    AUTO_CLOSE int signal_fd = signals_catch(caught);
    AUTO(session_free) session se = {0};
    controller *c = &se.c;
    int64_t owner = 0;
    int64_t latest = 0;
    if (!run_open_dir(&c->run, sweep_dir, err))
        return false;
    if (run_owner_life(&c->run, &latest, NULL) == PROC_GONE &&
        (!load_settings(c, NULL, err) || !run_claim(&c->run, latest, &c->events, &owner, err)))
        return false;
    file_close(&ready_fd);
    if (!owner)
        return true;
    sweep_state_read(&c->state, &c->run);
    c->last_change = clock_steady();
    trials_take_up(c);
    for (take_turn(&se); !has_ended(c); take_turn(&se)) {
        poll(&(struct pollfd){signal_fd, POLLIN, 0}, 1, clock_poll_timeout(time_to_next_turn(c)));
        for (int number; (number = signals_next(signal_fd));)
            if ((number == SIGTERM || number == SIGINT) && !c->ending)
                c->ending = "stop";
    }
    controller_record(c, journal_record("released"), false);
    journal_close(&c->events);
    return true;
}
