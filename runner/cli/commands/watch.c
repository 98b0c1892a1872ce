#include "cli/command.h"
#include "cli/output.h"
#include "cli/pool.h"
#include "cli/remote.h"
#include "cli/watcher.h"
#include "run/run.h"
#include "status/find.h"

static bool watch_here(watch_options options, errinfo *err) {
    AUTO_FREE char *id = options.pinned ? run_resolve(options.pinned, err) : NULL;
    if (options.pinned && !id)
        return false;
    options.pinned = id;
    return watcher_run(&options, err);
}

/* One host's view is drawn there, and does not come here. */
static bool watch_hosts_named(const cli_args *args, watch_options options, errinfo *err) {
    AUTO_POOL pool = {0};
    AUTO_SETTINGS *s = remote_settings(args, err);
    options.pool = &pool;
    options.settings = s;
    return s && pool_of_command(args, s, &pool, err) && watcher_run(&options, err);
}

static int run_watch(const cli_args *args) {
    errinfo err;
    double seconds = 1;
    const char *interval = cli_value(args, "interval");
    if (interval &&
        (!number_parse_real(interval, &seconds) || !(seconds >= 0.1 && seconds <= 3600))) {
        error_usage(&err, "--interval needs seconds from 0.1 to 3600, not '%s'", interval);
        return output_error(&err);
    }
    watch_options options = {cli_word(args, 0), seconds, cli_flag(args, "ascii"),
                             .remote_words = &args->remote};
    bool ok =
        cli_flag(args, "host") ? watch_hosts_named(args, options, &err) : watch_here(options, &err);
    return ok ? EXIT_OK : output_error(&err);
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
