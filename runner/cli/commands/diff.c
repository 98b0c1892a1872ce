/* `runner diff`. */
#include "cli/diff.h"
#include "cli/output.h"
#include "status/find.h"
#include "view/difference.h"

int diff_show(const run_difference *d, const cli_args *args) {
    errinfo err;
    output_warnings(&d->remarks);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = difference_to_json(d);
        return output_json(report);
    }
    AUTO_BUFFER patch = {0};
    if (!difference_write_patch(d, &patch, &err))
        output_warning("the changed lines cannot be shown: %s", err.text);
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    difference_render(d, buffer_text(&patch), &style, &text);
    return output_text(&text);
}

static int run_diff(const cli_args *args) {
    errinfo err;
    AUTO_RUN a = {0};
    AUTO_RUN b = {0};
    AUTO_DIFFERENCE d = {0};
    bool has_two = args->words.count == 2;
    if (!run_find(&a, cli_word(args, 0), &err) ||
        (has_two && !run_find(&b, cli_word(args, 1), &err)) ||
        !difference_find(&a, has_two ? &b : NULL, &d, &err))
        return output_error(&err);
    return diff_show(&d, args);
}

const cli_command command_diff = {
    .name = "diff",
    .usage = "[RUN] [RUN]",
    .summary = "Show how two runs differ in settings, options, packages and code",
    .details = "One run is compared with its project, config and packages as they are now.\n"
               "`runner diff RUN | patch -R -p1` in the project's root brings its code back.",
    .max_words = 2,
    .reports = true,
    .run = run_diff,
};
