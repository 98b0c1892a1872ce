#include "cli/follow.h"
#include "cli/output.h"
#include "control/after.h"
#include "control/control.h"
#include "control/create.h"
#include "control/hold.h"
#include "control/resumable.h"
#include "control/write_off.h"
#include "os/file.h"
#include "status/find.h"
#include "sweep/create.h"

#include <string.h>

/* People resume after mending a bug. */
static bool take_new_code(const run *r, settings *s, strvec *assignments, strvec *changed,
                          errinfo *err) {
    AUTO_STRVEC warnings = {0};
    if (code_is_in_image(r)) {
        output_notice("%s: an image goes on with the code that it had", r->id);
        return true;
    }
    bool taken = code_renew(r, s, assignments, changed, &warnings, err);
    output_warnings(&warnings);
    return taken && run_assign_all(s, assignments, SETTINGS_COMMAND_LINE, err);
}

static bool take_new_order(const run *r, settings *s, strvec *assignments, errinfo *err) {
    if (!strvec_lookup(assignments, AFTER_KEY) || !settings_text(s, AFTER_KEY))
        return true;
    AUTO_FREE char *ids = after_resolve(s, r->id, err);
    if (ids)
        strvec_assign(assignments, AFTER_KEY, ids);
    return ids && run_assign_all(s, assignments, SETTINGS_COMMAND_LINE, err) &&
           after_hold(s, r->id, err);
}

/* With `changed`, an ended run gets today's code, and the files that differ are appended. */
static bool check_resumable(run *r, strvec *assignments, strvec *changed, errinfo *err) {
    AUTO_SUMMARY summary = {0};
    if (!run_write_off_if_silent(r->id, false, err) || !status_in_full(r, &summary, err))
        return false;
    if (summary.status == RUN_UNKNOWN)
        return error_fail(err, "%s may still be running: %s", r->id, summary.reason);
    bool under_way = summary.status == RUN_QUEUED || summary.status == RUN_RUNNING;
    if (under_way && (run_owner_life(r, NULL, NULL) != PROC_GONE || r->state.released))
        return error_fail(err, "%s is already %s; `runner logs -f %s` follows it", r->id,
                          run_status_name(summary.status), r->id);
    AUTO_SETTINGS *s = run_settings(r, err);
    if (!s || !run_assign_all(s, assignments, SETTINGS_COMMAND_LINE, err))
        return false;
    if (!take_new_order(r, s, assignments, err))
        return false;
    if (changed && run_status_has_ended(summary.status) &&
        !take_new_code(r, s, assignments, changed, err))
        return false;
    if (run_is_sweep(r))
        return sweep_check_changes(assignments, err);
    AUTO_STRVEC warnings = {0};
    bool sound =
        !run_status_has_ended(summary.status) ||
        (run_check_again(r, s, &warnings, err) && run_check_way_to_resume(r, s, assignments, err));
    output_warnings(&warnings);
    return sound;
}

static int run_resume(const cli_args *args) {
    AUTO_STRVEC assignments = {0};
    const char *word = cli_run_and_assignments(args, &assignments);
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_RUN asking = {0};
    AUTO_BUFFER answer = {0};
    AUTO_STRVEC changed = {0};
    if (!run_find(&r, word, &err) || !hold_check(&r, cli_flag(args, "force"), &err) ||
        !run_open(&asking, r.id, &err) ||
        !check_resumable(&asking, &assignments, cli_flag(args, "same-code") ? NULL : &changed,
                         &err))
        return output_error(&err);
    AUTO_CLOSE int signal_fd = follow_catch_signals();
    if (!control_ask(&asking, "resume", &assignments, &answer, &err))
        return output_error(&err);
    AUTO_FREE char *names = code_name_files(&changed);
    if (changed.count)
        output_notice("%s: goes on with the changes to %s", r.id, names);
    if (answer.length)
        output_notice("%s: %s", r.id, answer.data);
    return follow_run(&r, args, signal_fd);
}

const cli_command command_resume = {
    .name = "resume",
    .usage = "[RUN] [KEY=VALUE...]",
    .summary = "Continue a paused run in place, or an ended one from its last good checkpoint",
    .details =
        "The run keeps its id, its settings and its number of GPUs; KEY=VALUE changes them.\n"
        "An ended run takes the project's code as it is now, and names the files that changed.\n"
        "A trainer that outlived its supervisor is adopted, not started again.",
    .options = (const cli_option[]){{"detach", 'd', NULL, "Print the run's id and return"},
                                    {"same-code", 0, NULL, "Keep the run's own code"},
                                    {"force", 0, NULL,
                                     "Also one that has moved, if its other host has lost it"},
                                    {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .run = run_resume,
};
