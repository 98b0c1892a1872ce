/* The supervisor's answers to `stop`, `kill` and `resume`; duties get the first say. */
#include "base/str.h"
#include "store/index.h"
#include "supervisor/internal.h"

static void queue_again(supervisor *sup, const strvec *assignments) {
    index_add(INDEX_STARTED, sup->run.id, NULL);
    supervisor_record(sup, events_resumed(assignments), true);
    supervisor_unplace(sup);
    supervisor_take_back_off(sup);
    supervisor_enter(sup, PHASE_PLACE);
    /* A summary that says "ended" is believed, so it must not come back after a power cut. */
    supervisor_publish(sup, true);
}

void requests_requeue(supervisor *sup) {
    queue_again(sup, &(strvec){0});
}

static void continue_run(supervisor *sup, const request *asked) {
    if (run_state_is_held(&sup->run.state)) {
        supervisor_reply(sup, asked->name, false, "%s is not to be resumed here: %s", sup->run.id,
                         sup->run.state.reason);
        return;
    }
    errinfo err;
    AUTO_SETTINGS *trial = settings_copy(sup->settings);
    if (!run_assign_all(trial, &asked->arguments, SETTINGS_COMMAND_LINE, &err) ||
        !index_add(INDEX_ACTIVE, sup->run.id, &err)) {
        supervisor_reply(sup, asked->name, false, "%s", err.text);
        return;
    }
    queue_again(sup, &asked->arguments);
    if (asked->arguments.count)
        supervisor_open_feed(sup, NULL);
    bool ok = supervisor_load_settings(sup);
    supervisor_reply(sup, asked->name, ok, "%s", ok ? "" : sup->run.state.reason);
}

/* False while the answer has to wait until a dead attempt is settled. */
static bool serve_resume(supervisor *sup, const request *asked) {
    if (sup->phase != PHASE_RUN && sup->phase != PHASE_SETTLE) {
        continue_run(sup, asked);
        return true;
    }
    bool lives = false;
    for (size_t n = 0; n < sup->report.node_count; n++)
        for (size_t r = 0; r < sup->report.nodes[n].rank_count; r++)
            lives |= !sup->report.nodes[n].ranks[r].exited &&
                     proc_probe(&sup->report.nodes[n].ranks[r].process) != PROC_GONE;
    if (!lives || run_state_last_attempt(&sup->run.state)->motive == STOP_ASKED)
        return false;
    if (asked->arguments.count)
        supervisor_reply(sup, asked->name, false,
                         "%s is still running, so its settings cannot change; stop it first",
                         sup->run.id);
    else
        supervisor_reply(sup, asked->name, true, "its trainer is still running, and is adopted");
    return true;
}

/* A duty may answer much later, so the asker is told whose death would mean that it never will. */
static bool a_duty_takes(supervisor *sup, const request *asked) {
    for (size_t i = 0; sup->duties[i]; i++) {
        if (!sup->duties[i]->request || !sup->duties[i]->request(sup->duty_data[i], sup, asked))
            continue;
        supervisor_record(sup, events_taken(asked->name), false);
        return true;
    }
    return false;
}

static bool serve(void *context, const request *asked) {
    supervisor *sup = context;
    if (a_duty_takes(sup, asked))
        return true;
    if (str_equal(asked->verb, "resume"))
        return serve_resume(sup, asked);
    bool kill = str_equal(asked->verb, "kill");
    if (kill || str_equal(asked->verb, "stop")) {
        supervisor_stop(sup, STOP_ASKED,
                        asked->arguments.count ? asked->arguments.items[0]
                        : kill                 ? "killed on request"
                                               : "stopped on request");
        sup->stop_is_firm |= asked->arguments.count > 0;
        if (kill)
            stopping_kill(sup);
        supervisor_reply(sup, asked->name, true, "%s", "");
    } else {
        supervisor_reply(sup, asked->name, false,
                         "the runner that supervises %s does not know the request '%s'",
                         sup->run.id, asked->verb);
    }
    return true;
}

void requests_serve(supervisor *sup) {
    ownership_serve(&sup->folder, serve, sup);
}

static bool serve_only_resume(void *context, const request *asked) {
    supervisor *sup = context;
    if (!str_equal(asked->verb, "resume"))
        return false;
    continue_run(sup, asked);
    return true;
}

bool requests_take_resume(supervisor *sup) {
    return ownership_serve(&sup->folder, serve_only_resume, sup) > 0 && sup->phase != PHASE_SETTLE;
}
