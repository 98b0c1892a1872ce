#include "view/report.h"
#include "base/str.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/subjects.h"

static int run_report(const cli_args *args) {
    const char *path = cli_flag(args, "output") ? cli_value(args, "output") : "report.html";
    errinfo err;
    AUTO_STRVEC named = {0};
    AUTO_STRVEC ids = {0};
    if (!subjects_resolve(&args->words, &named, &err))
        return output_error(&err);
    subjects_expand(&named, &ids);
    AUTO(report_free) report gathered = {0};
    if (!report_gather(&gathered, &ids, &err))
        return output_error(&err);
    output_warnings(&gathered.warnings);
    AUTO_BUFFER page = {0};
    report_render(&page, &gathered);
    if (!subjects_write(path, &page, &err))
        return output_error(&err);
    if (!str_equal(path, "-"))
        output_notice("%s: %zu run%s, %s", path, gathered.count, gathered.count == 1 ? "" : "s",
                      units_bytes((int64_t)page.length).text);
    return EXIT_OK;
}

const cli_command command_report = {
    .name = "report",
    .usage = "[RUN...] -o FILE",
    .summary = "Compare runs in one HTML file",
    .details = "The file works offline. It has the runs' curves, GPU and energy plots, failures\n"
               "and settings. Values whose names look secret are hidden.",
    .options =
        (const cli_option[]){
            {"output", 'o', "FILE", "The file to write (report.html), or - for stdout"},
            {0},
        },
    .max_words = CLI_ANY_NUMBER,
    .run = run_report,
};
