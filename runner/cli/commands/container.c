/* runner __container: completes a container engine's command, and becomes it. */
#include "cli/command.h"
#include "cli/output.h"
#include "keeper/container_start.h"
#include "launch/setup.h"
#include "os/path.h"
#include "os/spawn.h"

#include <stdio.h>
#include <string.h>

static int run_container(const cli_args *args) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC warnings = {0};
    errinfo err = {.text = "there is no command"};
    if (!args->tail.count || !container_start_prepare(&args->tail, &argv, &warnings, &err)) {
        fprintf(stderr, LAUNCH_FAILURE_PREFIX "%s\n", err.text);
        return LAUNCH_SETUP_FAILED;
    }
    output_warnings(&warnings);
    /* By its whole path, so that an observer that is left behind notes that. */
    AUTO_FREE char *program = path_find_program(argv.items[0], getenv("PATH"), NULL);
    spawn_exec(&(spawn_options){.argv = &argv, .program = program});
    fprintf(stderr, LAUNCH_FAILURE_PREFIX "%s: %s\n", argv.items[0], strerror(errno));
    return LAUNCH_NOT_FOUND;
}

const cli_command command_container = {
    .name = "__container",
    .usage = "-- COMMAND...",
    .takes_tail = true,
    .run = run_container,
};
