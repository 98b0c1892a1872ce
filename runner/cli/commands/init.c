#include "cli/command.h"
#include "cli/output.h"
#include "control/proposal.h"
#include "text/quote.h"

static int run_init(const cli_args *args) {
    const char *path = args->words.count ? cli_word(args, 0) : "train.properties";
    errinfo err;
    AUTO_STARTER config = {0};
    AUTO_FREE char *id = proposal_from_last_run(&config);
    if (!id)
        starter_take_example(&config);
    if (!starter_write(&config, path, &err))
        return output_error(&err);
    AUTO_BUFFER word = {0};
    quote_shell(&word, path);
    output_notice("wrote %s from %s; edit it, then start a run with: runner train %s", path,
                  id ? id : "the bundled example", buffer_text(&word));
    return EXIT_OK;
}

const cli_command command_init = {
    .name = "init",
    .usage = "[FILE]",
    .summary = "Write the config that this folder's last run shows to be needed",
    .details = "FILE is train.properties unless given. A name that ends in .cfg gets libconfig's\n"
               "syntax. A file that exists is never replaced. With no run yet, it trains the\n"
               "bundled example.",
    .max_words = 1,
    .run = run_init,
};
