#include "base/str.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "cli/subjects.h"
#include "cluster/cluster.h"
#include "control/control.h"
#include "control/write_off.h"
#include "image/image.h"
#include "os/clock.h"
#include "view/runs.h"

enum { ASK_AGAIN_SECONDS = 2 };

static int64_t stops_refused(const run *r) {
    int64_t count = 0;
    for (size_t i = 0; i < r->state.attempt_count; i++)
        count += r->state.attempts[i].stops_refused;
    return count;
}

/* A lost run is stopped too: that clears away whatever it left, and records an ending. */
static bool ask(const char *id, bool at_once, int64_t *refused, errinfo *err) {
    AUTO_RUN r = {0};
    AUTO_SUMMARY summary = {0};
    if (!run_write_off_if_silent(id, false, err) || !run_open(&r, id, err) ||
        !status_in_full(&r, &summary, err))
        return false;
    *refused = stops_refused(&r);
    /* A job that the scheduler has given up with its node may still be training there. */
    bool has_remains = summary.status == RUN_LOST || (summary.job_id && cluster_has_heartbeat(&r));
    if (!run_status_has_ended(summary.status) || (has_remains && !r.state.ended.known))
        return control_stop(&r, at_once, err);
    output_notice("%s had already ended", id);
    return true;
}

/* A trainer that cannot be saved runs on, and on a full disk its supervisor may fail to say so. */
static bool can_hear_refusal(const run *r, const cli_args *args, errinfo *err) {
    AUTO_SETTINGS *s = cli_flag(args, "now") ? NULL : run_settings(r, NULL);
    if (!s || !settings_saves_process(s) || control_check_room(r, err))
        return true;
    error_wrap(err, "%s was asked to stop, and runs on unless it can be saved", r->id);
    return error_hint(err, "Make room; `runner stop --now %s` ends it all the same.", r->id);
}

static void tell_of_doubt(const run *r, double since) {
    for (size_t i = r->state.note_count; i-- > 0 && r->state.notes[i].time >= since;)
        if (str_starts_with(r->state.notes[i].text, IMAGE_DOUBT))
            output_notice("%s: %s", r->id, r->state.notes[i].text);
}

static bool await(const char *id, int64_t refused, double asked_at, const cli_args *args,
                  errinfo *err) {
    AUTO_RUN r = {0};
    AUTO_SUMMARY summary = {0};
    if (!run_open(&r, id, err))
        return false;
    bool has_replaced = false;
    for (double ask_again = clock_steady() + ASK_AGAIN_SECONDS;; follow_pause(&r, -1, 0.05)) {
        if (!status_in_full(&r, &summary, err))
            return false;
        if (run_status_has_ended(summary.status))
            break;
        const run_attempt *last = run_state_last_attempt(&r.state);
        if (stops_refused(&r) > refused && last->motive == STOP_NONE && last->motive_text)
            return error_fail(err, "%s: %s\n`runner stop --now %s` ends it all the same.", id,
                              last->motive_text, id);
        if (clock_steady() < ask_again)
            continue;
        if (summary.status == RUN_UNKNOWN)
            return error_fail(err, "%s was asked to stop, but its state is unknown: %s", id,
                              summary.reason);
        if (!can_hear_refusal(&r, args, err))
            return false;
        /* A job would end with its supervisor. A second that is caught needs that server. */
        if (!summary.job_id && !has_replaced)
            has_replaced = run_write_off_if_stuck(&r);
        if (run_owner_life(&r, NULL, NULL) == PROC_GONE && !r.state.ended.known)
            control_stop(&r, cli_flag(args, "now"), NULL);
        ask_again = clock_steady() + ASK_AGAIN_SECONDS;
    }
    tell_of_doubt(&r, asked_at);
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    if (!cli_flag(args, "json"))
        follow_render_ending(&summary, &r, &style, &text);
    output_text(&text);
    return true;
}

static int run_stop(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC ids = {0};
    AUTO_STRVEC asked = {0};
    if (!subjects_resolve_active(args, &ids, &err))
        return output_error(&err);
    int status = EXIT_OK;
    double asked_at = clock_now();
    AUTO_FREE int64_t *refused = mem_alloc(ids.count + 1, sizeof *refused);
    for (size_t i = 0; i < ids.count; i++) {
        if (ask(ids.items[i], cli_flag(args, "now"), &refused[asked.count], &err))
            strvec_add(&asked, ids.items[i]);
        else
            status = output_error(&err);
    }
    for (size_t i = 0; i < asked.count && !cli_flag(args, "no-wait"); i++)
        if (!await(asked.items[i], refused[i], asked_at, args, &err))
            status = output_error(&err);
    return cli_flag(args, "json") ? subjects_print_json(&ids, status) : status;
}

const cli_command command_stop = {
    .name = "stop",
    .usage = "[RUN...]",
    .summary = "End a queued or running run gracefully",
    .details = "The trainer gets checkpoint.signal, if set, and time to save; then\n"
               "trainer.stopSignal. After trainer.stopGrace all its processes are killed. Without\n"
               "RUN, exactly one run must be active.",
    .options = (const cli_option[]){{"now", 0, NULL, "Kill it at once, without time to save"},
                                    {"no-wait", 0, NULL, "Return without waiting for its end"},
                                    {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .run = run_stop,
};
