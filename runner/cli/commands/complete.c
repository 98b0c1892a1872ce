/* Serves shell completion. Given the words typed so far, it prints what the last could become, one
 * a line. What a command takes is read from its usage line. */
#include "base/str.h"
#include "catalog/catalog.h"
#include "cli/command.h"
#include "cli/output.h"
#include "config/keys.h"
#include "config/settings.h"
#include "store/index.h"
#include "store/store.h"

#include <string.h>

/* This line asks the shell to offer file names as well. */
static const char file_names[] = ":files";

static void add_commands(cli_table commands, strvec *candidates) {
    for (cli_table each = commands; *each; each++)
        if ((*each)->summary)
            strvec_add(candidates, (*each)->name);
}

static void add_checkpoints(strvec *candidates) {
    AUTO_STRVEC ids = {0};
    index_read(INDEX_STARTED, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_RUN r = {0};
        AUTO_CATALOG known = {0};
        if (run_open(&r, ids.items[i], NULL))
            catalog_read(&r, &known);
        for (size_t k = 0; k < known.count; k++)
            if (catalog_is_usable(&known.entries[k]))
                strvec_add(candidates, known.entries[k].name);
    }
}

/* The words that a key takes, each as KEY=WORD. */
static void add_values(strvec *candidates, const char *typed) {
    AUTO_FREE char *name = str_ndup(typed, strcspn(typed, "="));
    const key_spec *key = keys_find(keys_target(name));
    AUTO_STRVEC words = {0};
    if (key && (key->words || key->type == KEY_FLAG))
        strvec_split(&words, key->words ? key->words : "true|false", "|");
    else if (!key || key->type < KEY_FLAG)
        strvec_add(candidates, file_names);
    for (size_t i = 0; i < words.count; i++)
        strvec_addf(candidates, "%s=%s", name, words.items[i]);
}

/* Only once something is typed, or they would bury the file names. A name such as env.NAME
 * completes up to its dot. */
static void add_keys(strvec *candidates, const char *typed) {
    if (*typed)
        strvec_split(candidates, "on. pass. when.resume. when.single. when.sli.", " ");
    for (size_t i = 0; i < keys_count && *typed; i++) {
        const char *name = keys_table[i].name;
        const char *last = strrchr(name, '.') + 1;
        if (char_lower(*last) == *last)
            strvec_addf(candidates, "%s=", name);
        else
            strvec_adopt(candidates, str_ndup(name, (size_t)(last - name)));
    }
}

static void add_arguments(cli_table commands, const cli_command *command, const char *typed,
                          bool is_first, strvec *candidates) {
    AUTO_STRVEC parts = {0};
    strvec_split(&parts, command->usage, "[]|. ");
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        if (str_equal(part, "RUN"))
            store_list(candidates);
        else if (str_equal(part, "KEY=VALUE"))
            add_keys(candidates, typed);
        else if (str_equal(part, "NAME") && is_first)
            add_checkpoints(candidates);
        else if (str_equal(part, "COMMAND") && !command->takes_tail)
            add_commands(commands, candidates);
        else if (str_equal(part, "CONFIG") ||
                 (str_equal(part, "PATH") && !str_equal(parts.items[i - (i > 0)], "-o")) ||
                 str_equal(part, "FILE") || (str_equal(part, "DEST") && !is_first))
            strvec_add(candidates, file_names);
        else if (is_first && *part >= 'a' && *part <= 'z')
            strvec_add(candidates, part);
    }
}

static const cli_option *option_awaiting_value(const cli_command *command, const char *word) {
    const cli_option *option = NULL;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        if (option->value && (str_equal(str_after(word, "--"), option->name) ||
                              (word[0] == '-' && word[1] && word[1] == option->letter && !word[2])))
            break;
    return option;
}

static void add_hosts(strvec *candidates) {
    AUTO_SETTINGS *s = settings_load(&(settings_sources){.for_another_host = true}, NULL, NULL);
    if (!s || !settings_text(s, "remote.pool"))
        return;
    strvec_split(candidates, settings_text(s, "remote.pool"), ", ");
    strvec_split(candidates, "any all", " ");
}

static void add_candidates(cli_table commands, const strvec *words, strvec *candidates) {
    const char *typed = words->items[words->count - 1];
    const cli_command *command = cli_find_command(commands, words->items[0], NULL);
    if (words->count == 1)
        add_commands(commands, candidates);
    if (words->count == 1 || !command)
        return;
    const cli_option *option = option_awaiting_value(command, words->items[words->count - 2]);
    bool is_first = true;
    bool in_tail = false;
    for (size_t i = 1; i + 1 < words->count; i++) {
        in_tail |= str_equal(words->items[i], "--");
        is_first &=
            words->items[i][0] == '-' || option_awaiting_value(command, words->items[i - 1]);
    }
    if (option && str_equal(option->value, "RUN"))
        store_list(candidates);
    else if (option && !in_tail && str_equal(option->value, "ALIAS"))
        add_hosts(candidates);
    else if (option && !in_tail && str_equal(option->value, "STATE"))
        strvec_split(candidates, "queued running paused finished failed stopped lost unknown", " ");
    else if (in_tail ||
             (option && str_is_one_of(option->value, (const char *[]){"FILE", "PATH", NULL})))
        strvec_add(candidates, file_names);
    else if (!option && *typed == '-')
        for (size_t i = 0; (option = cli_option_at(command, i)); i++)
            strvec_addf(candidates, "--%s", option->name);
    else if (!option && strchr(typed, '=') && strstr(command->usage, "KEY=VALUE"))
        add_values(candidates, typed);
    else if (!option)
        add_arguments(commands, command, typed, is_first, candidates);
}

static int run_complete(const cli_args *args) {
    AUTO_STRVEC candidates = {0};
    AUTO_BUFFER out = {0};
    if (args->tail.count)
        add_candidates(args->all, &args->tail, &candidates);
    strvec_sort_natural(&candidates);
    for (size_t i = 0; i < candidates.count; i++) {
        const char *candidate = candidates.items[i];
        bool fits = str_starts_with(candidate, args->tail.items[args->tail.count - 1]);
        if ((fits || str_equal(candidate, file_names)) && !strchr(candidate, '\n') &&
            (i == 0 || !str_equal(candidate, candidates.items[i - 1])))
            buffer_addf(&out, "%s\n", candidate);
    }
    return output_text(&out);
}

const cli_command command_complete = {
    .name = "__complete", .usage = "-- WORD...", .takes_tail = true, .run = run_complete};
