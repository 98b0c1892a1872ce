#include "cli/command.h"
#include "cli/output.h"
#include "cli/watcher.h"
#include "run/run.h"
#include "status/find.h"

static int run_watch(const cli_args *args) {
    errinfo err;
    double seconds = 1;
    const char *interval = cli_value(args, "interval");
    if (interval &&
        (!number_parse_real(interval, &seconds) || !(seconds >= 0.1 && seconds <= 3600))) {
        error_usage(&err, "--interval needs seconds from 0.1 to 3600, not '%s'", interval);
        return output_error(&err);
    }
    AUTO_FREE char *pinned = args->words.count ? run_resolve(cli_word(args, 0), &err) : NULL;
    if (args->words.count && !pinned)
        return output_error(&err);
    return watcher_run(pinned, seconds, cli_flag(args, "ascii"), &err) ? EXIT_OK
                                                                       : output_error(&err);
}

const cli_command command_watch = {
    .name = "watch",
    .usage = "[RUN]",
    .summary = "Watch the GPUs, the runs, a curve and a log on one screen",
    .details = "Keys: up and down choose a run; s stops, p pauses and r resumes it; m shows its\n"
               "next metric; l gives the log the whole screen; q leaves, and the runs go on.",
    .options =
        (const cli_option[]){
            {"interval", 'n', "SECONDS", "The time between refreshes (1)"},
            {"ascii", 0, NULL, "Draw with ASCII only"},
            {0},
        },
    .max_words = 1,
    .run = run_watch,
};
