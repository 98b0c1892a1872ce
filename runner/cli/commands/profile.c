#include "status/profile.h"
#include "cli/command.h"
#include "cli/output.h"
#include "status/find.h"
#include "status/status.h"
#include "text/naming.h"
#include "view/profile.h"

static int run_profile_command(const cli_args *args) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_SUMMARY summary = {0};
    if (!run_find_training(&r, cli_word(args, 0), &err) || !status_in_full(&r, &summary, &err))
        return output_error(&err);
    AUTO_PROFILE found = run_profile_read(&summary, &r);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = profile_to_json(r.id, &found);
        return output_json(report);
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    AUTO_FREE char *name = naming_message(r.id);
    profile_render(name, &found, &style, &text);
    return output_text(&text);
}

const cli_command command_profile = {
    .name = "profile",
    .usage = "[RUN]",
    .summary = "Say where a run's time went, and the one change that would help most",
    .details = "It goes by the log, the saves, the GPU's counters and the trainer's processes, so\n"
               "the trainer needs no profiler. With too little evidence there is no verdict.",
    .max_words = 1,
    .reports = true,
    .run = run_profile_command,
};
