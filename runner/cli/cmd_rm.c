#include "cli/output.h"
#include "cli/subjects.h"
#include "sweep/forget.h"

static int run_rm(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC ids = {0};
    if (!subjects_resolve(&args->words, &ids, &err))
        return output_error(&err);
    forget_options options = {cli_flag(args, "checkpoints"), cli_flag(args, "force")};
    int status = EXIT_OK;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_STRVEC warnings = {0};
        if (!sweep_forget(ids.items[i], options, &warnings, &err))
            status = output_error(&err);
        output_warnings(&warnings);
    }
    return status;
}

const cli_command command_rm = {
    .name = "rm",
    .usage = "RUN...",
    .summary = "Forget ended runs",
    .details = "Their logs and records go; their models stay. An id is never used again.",
    .options = (const cli_option[]){{"checkpoints", 0, NULL,
                                     "Remove the checkpoints that they wrote, too"},
                                    {"force", 0, NULL, "Also a run whose state is unknown"},
                                    {0}},
    .min_words = 1,
    .max_words = CLI_ANY_NUMBER,
    .run = run_rm,
};
