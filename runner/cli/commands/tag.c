/* `runner tag`. */
#include "cli/output.h"
#include "cli/subjects.h"
#include "run/labels.h"
#include "status/find.h"
#include "store/store.h"
#include "text/display.h"

static int show(const char *id, const char *dir, const cli_args *args) {
    AUTO_LABELS labels = labels_read(dir);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = json_object();
        jsonx_set_text(report, "id", id);
        labels_add_to_json(&labels, report);
        return output_json(report);
    }
    AUTO_BUFFER text = {0};
    for (size_t i = 0; i < labels.tags.count; i++) {
        display_add(&text, labels.tags.items[i]);
        buffer_add_char(&text, '\n');
    }
    return output_text(&text);
}

static int run_tag(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC tags = {0};
    AUTO_FREE char *id = run_resolve(cli_word(args, 0), &err);
    if (!id)
        return output_error(&err);
    AUTO_FREE char *dir = store_run_dir(id);
    for (size_t i = 1; i < args->words.count; i++)
        strvec_split(&tags, args->words.items[i], ",");
    bool removes = cli_flag(args, "remove");
    if (removes && !tags.count) {
        error_usage(&err, "name the tags to remove; --note '' removes the note");
        return output_error(&err);
    }
    if ((removes && !labels_remove(dir, &tags, &err)) ||
        !labels_add(dir, removes ? &(strvec){0} : &tags, cli_value(args, "note"), &err))
        return output_error(&err);
    return show(id, dir, args);
}

const cli_command command_tag = {
    .name = "tag",
    .usage = "RUN [TAG...]",
    .summary = "Give a run tags or a note, and print its tags",
    .details = "`status`, `compare` and `rm` pick runs with --tag. A sweep's tags count for its\n"
               "trials.",
    .options = (const cli_option[]){{"remove", 0, NULL, "Take those tags away"},
                                    {"note", 0, "TEXT", "Set the run's note; '' removes it"},
                                    {0}},
    .min_words = 1,
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .run = run_tag,
};
