#include "cli/filter.h"
#include "cli/output.h"
#include "snapshot/store.h"
#include "sweep/forget.h"
#include "view/checkpoints.h"

static int show_json(const strvec *ids, const removal *removed) {
    AUTO_JSON *report = removal_to_json(ids, removed);
    return output_json(report);
}

static int show_list(const removal *removed) {
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    removal_render(removed, &style, &text);
    return output_text(&text);
}

static int run_rm(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC ids = {0};
    if (!args->words.count && !filter_is_given(args)) {
        error_record(&err, ERROR_USAGE, 0,
                     "name the runs to forget, or pick them with --tag or --state");
        return output_error(&err);
    }
    if (!filter_resolve(args, &ids, &err))
        return output_error(&err);
    AUTO_REMOVAL removed = {0};
    AUTO_STRVEC gone = {0};
    forget_options options = {cli_flag(args, "checkpoints"), cli_flag(args, "force"),
                              cli_flag(args, "dry-run"), &removed, &gone};
    int status = EXIT_OK;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_STRVEC warnings = {0};
        if (!sweep_forget(ids.items[i], options, &warnings, &err))
            status = output_error(&err);
        output_warnings(&warnings);
    }
    if (!options.dry_run && !snapshot_collect(&err))
        output_warning("the code that no run needs was not freed: %s", err.text);
    output_warnings(&removed.spared);
    int shown = cli_flag(args, "json") ? show_json(&gone, &removed)
                : options.dry_run      ? show_list(&removed)
                                       : EXIT_OK;
    return status == EXIT_OK ? shown : status;
}

const cli_command command_rm = {
    .name = "rm",
    .usage = "[RUN...]",
    .summary = "Forget ended runs",
    .details = "Their logs and records go; their models stay. An id is never used again.\n"
               "--checkpoints removes only what is proved to be the run's, and names what stays.",
    .options = (const cli_option[]){{"checkpoints", 0, NULL,
                                     "Remove the checkpoints that they wrote, too"},
                                    {"dry-run", 'n', NULL, "Only list what would go, with sizes"},
                                    {"force", 0, NULL, "Also a run whose state is unknown"},
                                    FILTER_TAG_OPTION,
                                    FILTER_STATE_OPTION,
                                    {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .run = run_rm,
};
