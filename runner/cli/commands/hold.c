/* runner __hold: starts or restores a trainer in namespaces where it can be dumped. */
#include "cli/command.h"
#include "image/image.h"
#include "launch/setup.h"

#include <stdio.h>

static int run_hold(const cli_args *args) {
    errinfo err = {.text = "there is no command"};
    if (args->tail.count)
        image_hold(cli_word(args, 0), &args->tail, &err);
    fprintf(stderr, LAUNCH_FAILURE_PREFIX "%s\n", err.text);
    return LAUNCH_SETUP_FAILED;
}

const cli_command command_hold = {
    .name = "__hold",
    .usage = "[IMAGE] -- COMMAND...",
    .max_words = 1,
    .takes_tail = true,
    .run = run_hold,
};
