/* The hidden commands that batch scripts and MPI launchers run. */
#include "cluster/cluster.h"
#include "cli/command.h"
#include "cli/output.h"
#include "control/relay.h"
#include "duties/duties.h"
#include "keeper/remote.h"
#include "launch/setup.h"
#include "os/family.h"
#include "supervisor/start.h"

#include <stdio.h>

static int run_job(const cli_args *args) {
    errinfo err;
    proc_set_name("runner-job");
    AUTO_STRVEC warnings = {0};
    bool ok =
        supervisor_main_in_job(all_duties, cli_word(args, 0), cli_word(args, 1), &warnings, &err);
    output_warnings(&warnings);
    return ok ? EXIT_OK : output_error(&err);
}

const cli_command command_job = {
    .name = "__job", .usage = "RUN_DIR TAG", .min_words = 2, .max_words = 2, .run = run_job};

static int run_relay(const cli_args *args) {
    errinfo err;
    proc_set_name("runner-login");
    return relay_run(cli_word(args, 0), &err) ? EXIT_OK : output_error(&err);
}

const cli_command command_relay = {
    .name = "__relay", .usage = "RUN_DIR", .min_words = 1, .max_words = 1, .run = run_relay};

static int run_mpi(const cli_args *args) {
    errinfo err;
    int64_t attempt = 0;
    if (number_parse_int(cli_word(args, 1), &attempt))
        keeper_become_launcher(cli_word(args, 0), attempt, &err);
    else
        error_usage(&err, "ATTEMPT must be a number");
    fprintf(stderr, LAUNCH_FAILURE_PREFIX "%s\n", err.text);
    return LAUNCH_NOT_FOUND;
}

const cli_command command_mpi = {
    .name = "__mpi", .usage = "RUN_DIR ATTEMPT", .min_words = 2, .max_words = 2, .run = run_mpi};
