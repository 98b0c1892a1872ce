/* Parses a command's arguments by its table of options. */
#include "base/number.h"
#include "base/str.h"
#include "cli/command.h"
#include "config/keys.h"

#include <string.h>

const cli_option *cli_option_at(const cli_command *command, size_t index) {
    static const cli_option common[] = {
        {"json", 0, NULL, "Print JSON"},
        {"host", 0, "ALIAS", "Do it on that SSH host; several are a,b or any or all"},
        {"help", 'h', NULL, "Show this help"},
    };
    for (const cli_option *own = command->options; own && own->name; own++, index--)
        if (index == 0)
            return own;
    index += !command->reports;
    return index < COUNT_OF(common) ? &common[index] : NULL;
}

/* `typed` is "--name" or "-x". */
static const cli_option *find_option(const cli_command *command, const char *typed, errinfo *err) {
    const char *name = typed + strspn(typed, "-");
    const cli_option *near = NULL;
    const cli_option *option = NULL;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++) {
        if (typed[1] == '-' ? str_equal(option->name, typed + 2) : option->letter == typed[1])
            return option;
        if (strlen(name) > 2 && str_edit_distance(option->name, name) <= 2)
            near = option;
    }
    error_usage(err, "%s has no option %s", command->name, typed);
    if (near)
        error_hint(err, "Did you mean --%s?", near->name);
    else if (strstr(command->usage, "KEY=VALUE"))
        error_hint(err,
                   "Settings are written KEY=VALUE, as in gpu.count=2; `runner help %s` lists "
                   "the options.",
                   command->name);
    else
        error_hint(err, "`runner help %s` lists its options.", command->name);
    return NULL;
}

/* Reads the option or bundle of letters at **argv, and moves *argv past a separate value. */
static bool parse_option(char *const **argv, cli_args *args, errinfo *err) {
    const char *word = **argv;
    bool is_long = word[1] == '-';
    for (const char *rest = word + 1; *rest;) {
        size_t length = is_long ? strcspn(rest, "=") : 1;
        AUTO_FREE char *typed = str_format("-%.*s", (int)length, rest);
        const cli_option *option = find_option(args->command, typed, err);
        if (!option)
            return false;
        rest += length;
        if (!option->value && is_long && *rest)
            return error_usage(err, "%s takes no value", typed);
        if (!option->value) {
            strvec_assign(&args->options, option->name, "");
            continue;
        }
        if (!*rest && !(*argv)[1])
            return error_usage(err, "%s needs a value: %s %s", typed, typed, option->value);
        strvec_assign(&args->options, option->name, *rest ? rest + (*rest == '=') : *++*argv);
        break;
    }
    return true;
}

static bool check_word_count(const cli_args *args, errinfo *err) {
    const cli_command *command = args->command;
    if (args->words.count > command->max_words)
        error_usage(err, "%s does not expect '%s'", command->name,
                    args->words.items[command->max_words]);
    else if (args->words.count < command->min_words)
        error_usage(err, "%s needs more arguments", command->name);
    else
        return true;
    return error_hint(err, "Usage: runner %s %s", command->name, command->usage);
}

static void set_remote_words_apart(cli_args *args) {
    AUTO_STRVEC all = args->words;
    args->words = (strvec){0};
    for (size_t i = 0; i < all.count; i++) {
        AUTO_FREE char *key = str_ndup(all.items[i], strcspn(all.items[i], "="));
        bool is_setting =
            all.items[i][strlen(key)] && str_starts_with(keys_unconditional(key), "remote.");
        strvec_add(is_setting ? &args->remote : &args->words, all.items[i]);
    }
}

static bool names_run_of_a_host(const cli_args *args) {
    for (size_t i = 0; strstr(args->command->usage, "RUN") && i < args->words.count; i++)
        if (strchr(args->words.items[i], ':') && !strchr(args->words.items[i], '='))
            return true;
    return false;
}

bool cli_parse(const cli_command *command, char *const *argv, cli_args *args, errinfo *err) {
    *args = (cli_args){.command = command};
    bool options_ended = false;
    for (; *argv; argv++) {
        const char *word = *argv;
        if (options_ended)
            strvec_add(command->takes_tail ? &args->tail : &args->words, word);
        else if (str_equal(word, "--"))
            options_ended = true;
        else if (word[0] != '-' || !word[1])
            strvec_add(&args->words, word);
        else if (!parse_option(&argv, args, err))
            return false;
    }
    if (command->handles_host || cli_flag(args, "host") || names_run_of_a_host(args))
        set_remote_words_apart(args);
    return cli_flag(args, "help") || check_word_count(args, err);
}

void cli_args_free(cli_args *args) {
    strvec_free(&args->options);
    strvec_free(&args->words);
    strvec_free(&args->tail);
    strvec_free(&args->remote);
}

const char *cli_value(const cli_args *args, const char *name) {
    return strvec_lookup(&args->options, name);
}

bool cli_flag(const cli_args *args, const char *name) {
    return cli_value(args, name) != NULL;
}

bool cli_count(const cli_args *args, const char *name, int64_t *value, errinfo *err) {
    const char *text = cli_value(args, name);
    if (text && (!number_parse_int(text, value) || *value < 0))
        return error_usage(err, "--%s needs a whole number, not '%s'", name, text);
    return true;
}

const char *cli_word(const cli_args *args, size_t index) {
    return index < args->words.count ? args->words.items[index] : NULL;
}

const char *cli_run_and_assignments(const cli_args *args, strvec *assignments) {
    const char *first = cli_word(args, 0);
    const char *word = first && !strchr(first, '=') ? first : NULL;
    for (size_t i = word != NULL; i < args->words.count; i++)
        strvec_add(assignments, args->words.items[i]);
    return word;
}
