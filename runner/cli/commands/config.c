#include "view/config.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/sources.h"

static int show_raw(const cli_args *args) {
    errinfo err;
    AUTO_SOURCE file = {0};
    if (args->words.count != 1) {
        error_record(&err, ERROR_USAGE, 0, "--raw shows one file: give CONFIG and no KEY=VALUE");
        return output_error(&err);
    }
    if (!source_read(cli_word(args, 0), &file, &err))
        return output_error(&err);
    if (cli_flag(args, "json")) {
        AUTO_JSON *keys = config_view_source_json(&file);
        return output_json(keys);
    }
    AUTO_BUFFER out = {0};
    config_view_source(&out, &file);
    return output_text(&out);
}

static int run_config(const cli_args *args) {
    if (cli_flag(args, "raw"))
        return show_raw(args);
    errinfo err;
    AUTO_SETTINGS *s = sources_load(args, &err);
    if (!s)
        return output_error(&err);
    AUTO_STRVEC warnings = {0};
    /* A config that names no trainer yet is still worth showing. */
    settings_review(s, &warnings, NULL);
    output_warnings(&warnings);
    if (cli_flag(args, "json")) {
        AUTO_JSON *all = config_view_settings_json(s);
        return output_json(all);
    }
    view_style style = output_style();
    AUTO_BUFFER out = {0};
    config_view_settings(&out, &style, s);
    return output_text(&out);
}

const cli_command command_config = {
    .name = "config",
    .usage = "[CONFIG] [KEY=VALUE...]",
    .summary = "Check a config and show each setting with its file and line",
    .details = "Values are shown in plain form: sizes in bytes, times in seconds. One that\n"
               "depends on the run, such as models/${run.id}, is shown as written.",
    .options =
        (const cli_option[]){{"raw", 0, NULL, "Only this file's keys, as parsed, unchecked"}, {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .run = run_config,
};
