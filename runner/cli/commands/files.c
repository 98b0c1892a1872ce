/* runner files: what a run wrote. */
#include "view/files.h"
#include "cli/command.h"
#include "cli/output.h"
#include "status/find.h"

static int run_files_command(const cli_args *args) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_RUN_FILES files = {0};
    if (!run_find_training(&r, cli_word(args, 0), &err))
        return output_error(&err);
    run_files_gather(&r, &files);
    if (files.gap)
        output_warning("runner cannot know all that %s wrote: %s", r.id, files.gap);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = files_to_json(&files);
        return output_json(report);
    }
    if (files.count == 0) {
        if (!files.gap)
            output_notice("%s has no files", r.id);
        return EXIT_OK;
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    files_render(&files, &style, &text);
    return output_text(&text);
}

const cli_command command_files = {
    .name = "files",
    .usage = "[RUN]",
    .summary = "List the files that a run wrote, wherever they are",
    .details =
        "Each is a checkpoint's, holds scores, or is another. A folder with many others takes\n"
        "one row; --json names them all.",
    .max_words = 1,
    .reports = true,
    .run = run_files_command,
};
