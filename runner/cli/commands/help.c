#include "cli/help.h"
#include "base/str.h"
#include "cli/output.h"
#include "view/config.h"
#include "view/table.h"

#include <string.h>

/* A task's heading has no name. */
static const struct {
    const char *name, *text;
} overview[] = {
#define TASK(title) {NULL, title},
#define LISTED(name, brief) {#name, brief},
#define COMMAND(name)
#include "cli/commands.def"
};

/* Two commands a line, to fit 24 lines of 80 columns. */
int help_show_overview(void) {
    enum { NAME_WIDTH = 13, TEXT_WIDTH = 27 };
    view_style style = output_style();
    AUTO_BUFFER out = {0};
    buffer_add_text(&out,
                    "Usage: runner COMMAND [ARGUMENTS], as in: runner train -- python train.py");
    bool starts_line = true;
    for (size_t i = 0; i < COUNT_OF(overview); i++) {
        const char *name = overview[i].name;
        if (!name) {
            buffer_addf(&out, "\n%s", overview[i].text);
            starts_line = true;
            continue;
        }
        if (starts_line)
            buffer_add_text(&out, "\n  ");
        else
            buffer_addf(&out, "%*s", TEXT_WIDTH - (int)strlen(overview[i - 1].text), "");
        style_add(&out, &style, TONE_BOLD, name);
        buffer_addf(&out, "%*s%s", NAME_WIDTH - (int)strlen(name), "", overview[i].text);
        starts_line = !starts_line;
    }
    buffer_add_text(
        &out,
        "\n`runner help COMMAND` explains one; `runner help keys` lists the config's keys.\n");
    return output_text(&out);
}

int help_show_command(const cli_command *command) {
    view_style style = output_style();
    AUTO_TABLE list = table_new(&style, "|");
    list.indent = 2;
    const cli_option *option = NULL;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++) {
        char letter[] = {'-', option->letter, ',', '\0'};
        table_cellf(&list, "%3s --%s%s%s", option->letter ? letter : "", option->name,
                    option->value ? " " : "", option->value ? option->value : "");
        table_cell(&list, option->help);
    }
    AUTO_BUFFER out = {0};
    buffer_addf(&out, "Usage: runner %s%s%s\n\n", command->name, *command->usage ? " " : "",
                command->usage);
    if (command->summary)
        buffer_addf(&out, "%s.\n\n", command->summary);
    if (command->details)
        buffer_addf(&out, "%s\n\n", command->details);
    table_render(&list, &out);
    return output_text(&out);
}

static int run_help(const cli_args *args) {
    const char *topic = cli_word(args, 0);
    if (!topic)
        return help_show_overview();
    errinfo err;
    const cli_command *command = cli_find_command(args->all, topic, &err);
    if (command)
        return help_show_command(command);
    view_style style = output_style();
    AUTO_BUFFER out = {0};
    if (config_view_keys(&out, &style, str_equal(topic, "keys") ? NULL : topic))
        return output_text(&out);
    if (str_starts_with(topic, "on.") || str_starts_with(topic, "when.") ||
        str_starts_with(topic, "pass.")) {
        buffer_add_text(&out, config_view_key_rules);
        return output_text(&out);
    }
    if (strchr(topic, '.')) {
        error_usage(&err, "%s is not one of runner's keys", topic);
        error_hint(&err, "`runner help keys` lists them.");
    }
    return output_error(&err);
}

const cli_command command_help = {
    .name = "help",
    .usage = "[COMMAND|KEY|keys]",
    .summary = "Explain a command or a key, or list the config's keys",
    .details = "KEY may be a whole group of keys, such as `gpu.` or `restart.`.",
    .max_words = 1,
    .run = run_help,
};
