/* The table of commands. */
#include "cli/command.h"

#define TASK(title)
#define LISTED(name, brief) COMMAND(name)
#define COMMAND(name) extern const cli_command command_##name;
#include "cli/commands.def"
#undef COMMAND

const cli_command *const cli_commands[] = {
#define COMMAND(name) &command_##name,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};
