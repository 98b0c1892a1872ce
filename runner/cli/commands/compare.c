/* `runner compare`. */
#include "cli/filter.h"
#include "cli/output.h"
#include "cli/subjects.h"
#include "view/comparison.h"

static int run_compare(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC named = {0};
    AUTO_STRVEC ids = {0};
    AUTO_COMPARISON c = {0};
    if (cli_flag(args, "json") && cli_flag(args, "csv")) {
        error_usage(&err, "choose one of --json and --csv");
        return output_error(&err);
    }
    if (!filter_resolve(args, &named, &err))
        return output_error(&err);
    subjects_expand(&named, &ids);
    if (!comparison_gather(&c, &ids, &err))
        return output_error(&err);
    output_warnings(&c.warnings);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = comparison_to_json(&c);
        return output_json(report);
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    if (cli_flag(args, "csv"))
        comparison_render_csv(&c, &text);
    else if (c.count)
        comparison_render(&c, &style, &text);
    else
        output_notice("No runs to compare.");
    return output_text(&text);
}

const cli_command command_compare = {
    .name = "compare",
    .usage = "[RUN...]",
    .summary = "List runs, best first, with the settings and options that differ",
    .details = "Without RUN it takes every run; a sweep stands for its trials. CODE is the same\n"
               "for runs of the same code, and SIZE is that of the files that a run wrote.",
    .options = (const cli_option[]){FILTER_TAG_OPTION,
                                    FILTER_STATE_OPTION,
                                    {"csv", 0, NULL, "Print CSV, with every column"},
                                    {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .run = run_compare,
};
