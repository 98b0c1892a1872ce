/* Writes the man pages from the tables that drive parsing and help, so they cannot disagree. */
#include "base/str.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/output.h"
#include "view/config.h"

typedef struct {
    const char *term;
    const char *meaning;
} definition;

static void add_roff(buffer *out, const char *text) {
    for (const char *c = text; *c; c++) {
        bool starts_line = c == text || c[-1] == '\n';
        if (starts_line && (*c == '.' || *c == '\''))
            buffer_add_text(out, "\\&");
        if (starts_line && *c == '\n')
            buffer_add_text(out, ".PP");
        if (*c == '\\' || *c == '-' || *c == '`')
            buffer_add_text(out, *c == '\\' ? "\\e" : *c == '-' ? "\\-" : "\\(ga");
        else
            buffer_add_char(out, *c);
    }
}

static void add_line(buffer *out, const char *text) {
    add_roff(out, text);
    if (!str_ends_with(text, "\n"))
        buffer_add_char(out, '\n');
}

static void add_item(buffer *out, const char *term, const char *rest, const char *meaning) {
    buffer_add_text(out, ".TP\n\\fB");
    add_roff(out, term);
    buffer_add_text(out, "\\fR");
    add_line(out, rest);
    add_line(out, meaning);
}

static void add_definitions(buffer *out, const char *title, const definition *list) {
    buffer_addf(out, ".SH %s\n", title);
    for (; list->term; list++)
        add_item(out, list->term, "", list->meaning);
}

static void add_opening(buffer *out, const char *name, int section, const char *purpose) {
    buffer_addf(out, ".TH %s %d \"\" \"runner " RUNNER_VERSION "\"\n.nh\n.ad l\n", name, section);
    buffer_addf(out, ".SH NAME\n%s \\- %s\n", name, purpose);
}

static void add_command(buffer *out, const cli_command *command) {
    buffer_addf(out, ".SS runner %s ", command->name);
    add_line(out, command->usage);
    add_roff(out, command->summary);
    buffer_add_text(out, ".\n");
    if (command->details)
        add_line(out, command->details);
    const cli_option *option = NULL;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++) {
        char letter[] = {'-', option->letter, ',', ' ', '\0'};
        AUTO_FREE char *term = str_format("%s--%s", option->letter ? letter : "", option->name);
        AUTO_FREE char *value = str_format(" %s", option->value ? option->value : "");
        if (!str_equal(option->name, "help") && !str_equal(option->name, "host"))
            add_item(out, term, option->value ? value : "", option->help);
    }
}

static void add_commands_page(cli_table commands, buffer *out) {
    add_opening(out, "runner", 1, "take a training program from a config file to a finished model");
    buffer_add_text(out, ".SH SYNOPSIS\n.B runner\n.I COMMAND\n[ARGUMENTS]\n.SH DESCRIPTION\n");
    add_line(out,
             "runner reserves GPUs for a trainer, starts it, reads its scores, verifies its\n"
             "checkpoints, restarts it after a failure and fetches its models.\n\n"
             "RUN is an id such as sli-3, or a name, which means its newest run. Left out, it\n"
             "is the newest run of all.");
    add_definitions(out, "OPTIONS",
                    (const definition[]){{"--host ALIAS", "Run any command on that SSH host"},
                                         {"-h, --help", "Explain a command"},
                                         {"--version", "Print runner's version"},
                                         {0}});
    buffer_add_text(out, ".SH COMMANDS\n");
    for (cli_table each = commands; *each; each++)
        if ((*each)->summary)
            add_command(out, *each);
    add_definitions(out, "EXIT STATUS",
                    (const definition[]){{"0", "Success"},
                                         {"1", "The run or the operation failed"},
                                         {"2", "Bad usage or a bad config"},
                                         {"3", "The run was stopped"},
                                         {0}});
    add_definitions(
        out, "ENVIRONMENT",
        (const definition[]){
            {"RUNNER_HOME", "Where runs are kept; by default $XDG_STATE_HOME/runner"},
            {"RUNNER_LOCK_DIR", "Where GPUs are reserved; the same for all users of a host"},
            {"CUDA_VISIBLE_DEVICES", "No run gets a GPU outside this mask"},
            {"NO_COLOR", "Turns colour off"},
            {0}});
    buffer_add_text(out, ".SH SEE ALSO\n.BR runner.conf (5)\n");
}

static void add_keys_page(buffer *out) {
    add_opening(out, "runner.conf", 5, "the keys of a runner config");
    buffer_add_text(out, ".SH DESCRIPTION\n");
    add_line(out,
             "A config is a Java properties file of KEY = VALUE lines, or a libconfig file.\n"
             "Later layers win: the defaults, $XDG_CONFIG_HOME/runner/defaults.properties,\n"
             "./runner.properties, the files in run.extends, the config, its when.* keys, and\n"
             "the command line.\n\n");
    add_line(out, config_view_key_rules);
    buffer_add_text(out, ".SH KEYS\n");
    for (size_t i = 0; i < keys_count; i++) {
        AUTO_BUFFER form = {0};
        config_view_key_form(&form, &keys_table[i]);
        add_item(out, keys_table[i].name, form.data, keys_table[i].help);
    }
    buffer_add_text(out, ".SH SEE ALSO\n.BR runner (1)\n");
}

static int run_manual(const cli_args *args) {
    AUTO_BUFFER page = {0};
    if (str_equal(cli_word(args, 0), "runner.conf.5"))
        add_keys_page(&page);
    else
        add_commands_page(args->all, &page);
    return output_text(&page);
}

const cli_command command_manual = {
    .name = "__manual", .usage = "[runner.1|runner.conf.5]", .max_words = 1, .run = run_manual};
