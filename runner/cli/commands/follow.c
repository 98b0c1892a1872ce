/* `runner __follow`: takes over from a `train` or `resume` whose link to its caller was lost. */
#include "cli/follow.h"
#include "cli/caller.h"
#include "cli/output.h"
#include "os/clock.h"
#include "os/file.h"
#include "remote/forward.h"

enum { PATIENCE_SECONDS = 20 };

static bool open_run_of(const json_t *creator, run *r) {
    AUTO_SUMMARY_LIST runs = status_of_runs(STATUS_RECENT);
    for (size_t i = 0; i < runs.count; i++) {
        if (run_open(r, runs.items[i].id, NULL) &&
            json_equal(json_object_get(r->manifest, "creator"), creator))
            return true;
        run_close(r);
    }
    return false;
}

/* The link went before any run was named. That none was made is sure only once its maker is gone.
 */
static int find_run(const json_t *creator, run *r) {
    proc_ref process = proc_ref_from_json(creator);
    for (double deadline = clock_steady() + PATIENCE_SECONDS; clock_steady() < deadline;
         clock_sleep(0.1)) {
        bool is_gone = proc_probe(&process) == PROC_GONE;
        if (open_run_of(creator, r))
            return EXIT_OK;
        if (is_gone)
            return FORWARD_NEVER_STARTED;
    }
    errinfo err;
    error_fail(&err, "the link was lost while the run was being made, and it is not there yet");
    error_hint(&err, "It may still start: look with `runner status` before you start it again.");
    return output_error(&err);
}

static int run_follow(const cli_args *args) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_FREE char *id = jsonx_dup_text(caller_place(), "id");
    int status = !id                      ? find_run(json_object_get(caller_place(), "creator"), &r)
                 : run_open(&r, id, &err) ? EXIT_OK
                                          : output_error(&err);
    if (status != EXIT_OK)
        return status;
    AUTO_CLOSE int signal_fd = follow_catch_signals();
    return follow_run(&r, args, signal_fd);
}

const cli_command command_follow = {
    .name = FORWARD_FOLLOW_COMMAND,
    .usage = "",
    .options = (const cli_option[]){{"detach", 'd', NULL, "Print the run's id and return"}, {0}},
    .reports = true,
    .run = run_follow,
};
