#include "cli/follow.h"
#include "cli/output.h"
#include "cli/subjects.h"
#include "control/control.h"

static bool check_pausable(run *r, errinfo *err) {
    AUTO_SUMMARY summary = {0};
    if (!status_in_full(r, &summary, err))
        return false;
    return summary.status == RUN_RUNNING || summary.status == RUN_PAUSED ||
           error_fail(err, "%s is %s; only a running run can be paused", r->id,
                      run_status_name(summary.status));
}

/* Where it stops instead of pausing, its GPUs are free only once it has ended. */
static bool await_stop(run *r, errinfo *err) {
    const run_attempt *attempt = run_state_last_attempt(&r->state);
    for (bool stopping = attempt && attempt->motive == STOP_ASKED; stopping;) {
        AUTO_SUMMARY summary = {0};
        follow_pause(r, -1, 0.05);
        if (!status_in_full(r, &summary, err))
            return false;
        stopping = summary.status == RUN_RUNNING && run_owner_life(r, NULL, NULL) != PROC_GONE;
    }
    return true;
}

static int run_pause(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC ids = {0};
    AUTO_RUN r = {0};
    AUTO_BUFFER answer = {0};
    if (!subjects_resolve_active(args, &ids, &err) || !run_open(&r, ids.items[0], &err) ||
        !check_pausable(&r, &err) || !control_ask(&r, "pause", NULL, &answer, &err))
        return output_error(&err);
    output_notice("%s: %s", r.id, buffer_text(&answer));
    if (!await_stop(&r, &err))
        return output_error(&err);
    return cli_flag(args, "json") ? subjects_print_json(&ids, EXIT_OK) : EXIT_OK;
}

const cli_command command_pause = {
    .name = "pause",
    .usage = "[RUN]",
    .summary = "Freeze a run and free its GPUs",
    .details =
        "The driver moves the trainer's GPU memory into host memory, and `resume` continues\n"
        "from the same step once the GPUs are free again. Where that is not safe, or would leave\n"
        "a batch job idle, the run saves if it can and stops instead. Without RUN, exactly one\n"
        "run must be active.",
    .max_words = 1,
    .reports = true,
    .run = run_pause,
};
