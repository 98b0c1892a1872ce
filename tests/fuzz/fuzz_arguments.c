/* A command line, with a word on each line. No command is run. */
#include "base/str.h"
#include "cli/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_STRVEC words = {0};
    errinfo err;
    strvec_split(&words, text, "\n");
    const cli_command *command =
        words.count ? cli_find_command(cli_commands, words.items[0], &err) : NULL;
    AUTO(cli_args_free) cli_args args = {0};
    if (command && cli_parse(command, words.items + 1, &args, &err) && !cli_flag(&args, "help") &&
        args.words.count > command->max_words)
        abort();
    return 0;
}
