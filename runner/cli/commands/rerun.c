/* `runner rerun`. */
#include "control/rerun.h"
#include "cli/caller.h"
#include "cli/output.h"
#include "cli/start.h"
#include "status/find.h"

static int run_rerun(const cli_args *args) {
    AUTO_STRVEC assignments = {0};
    const char *word = cli_run_and_assignments(args, &assignments);
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_STRVEC warnings = {0};
    rerun_changes changes = {&assignments, &args->tail, cli_flag(args, "new-code"),
                             cli_flag(args, "dry-run")};
    AUTO_SETTINGS *s =
        run_find(&r, word, &err) ? rerun_settings(&r, &changes, &warnings, &err) : NULL;
    output_warnings(&warnings);
    if (!s)
        return output_error(&err);
    AUTO_JSON *git = rerun_git(&r, s);
    caller_set_provenance(git);
    return run_is_sweep(&r) ? start_sweep(s, args) : start_run(s, args);
}

const cli_command command_rerun = {
    .name = "rerun",
    .usage = "[RUN] [KEY=VALUE...] [-- COMMAND...]",
    .summary = "Start a new run with an earlier one's code and settings",
    .details = "KEY=VALUE changes the settings, and COMMAND replaces trainer.command. Neither the\n"
               "config nor the project's code is read again. Otherwise it behaves as `train`.",
    .options =
        (const cli_option[]){{"detach", 'd', NULL, "Print the run's id and return"},
                             {"dry-run", 0, NULL, "Check and show everything; start nothing"},
                             {"new-code", 0, NULL, "Take the project's code as it is now"},
                             {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .takes_tail = true,
    .run = run_rerun,
};
