/* Finds the command, parses its arguments and runs it, here or on a host. */
#include "base/str.h"
#include "base/version.h"
#include "cli/caller.h"
#include "cli/help.h"
#include "cli/home_notice.h"
#include "cli/output.h"
#include "cli/remote.h"

#include <fcntl.h>
#include <unistd.h>

/* Started with a standard stream closed, runner would open a run's file in its place and then
 * print into it. */
static void occupy_standard_streams(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            _exit(EXIT_FAILED);
}

/* Moves the command's name ahead of options typed before it, as in `runner --host a status`. */
static void bring_command_forward(char **argv) {
    size_t at = 0;
    while (argv[at] && argv[at][0] == '-')
        at += str_equal(argv[at], "--host") && argv[at + 1] ? 2 : 1;
    for (; argv[at] && at > 0; at--) {
        char *name = argv[at];
        argv[at] = argv[at - 1];
        argv[at - 1] = name;
    }
}

static int show_version(void) {
    AUTO_BUFFER out = {0};
    buffer_add_text(&out, "runner " RUNNER_VERSION "\n");
    return output_text(&out);
}

int main(int argc, char **argv) {
    occupy_standard_streams();
    caller_adopt();
    if (argc < 2)
        return help_show_overview();
    bring_command_forward(argv + 1);
    if (str_equal(argv[1], "--help") || str_equal(argv[1], "-h"))
        return help_show_overview();
    if (str_equal(argv[1], "--version") || str_equal(argv[1], "-V"))
        return show_version();

    errinfo err;
    if (str_equal(argv[1], "--host") || str_equal(argv[1], "--json")) {
        error_usage(&err, "%s needs a command to go with; `runner help` lists them", argv[1]);
        return output_error(&err);
    }
    AUTO(cli_args_free) cli_args args = {0};
    const cli_command *command = cli_find_command(cli_commands, argv[1], &err);
    if (!command || !cli_parse(command, argv + 2, &args, &err))
        return output_error(&err);
    args.all = cli_commands;
    if (cli_flag(&args, "help"))
        return help_show_command(command);
    if (!command->handles_host && remote_is_named(&args))
        return remote_route(&args);
    AUTO(worker_cancel) worker notice = {0};
    if (!str_starts_with(command->name, "__"))
        home_notice_start(&notice);
    return command->run(&args);
}
