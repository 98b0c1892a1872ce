/* Which hosts a command names, by its --host and its ALIAS:ID words. */
#include "base/str.h"
#include "cli/remote.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/run_list.h"

#include <string.h>

/* Their other words are no runs. */
static const char *const first_only[] = {"tag", "resume", "rerun", NULL};

size_t remote_first_run(const cli_args *args) {
    return str_equal(args->command->name, "export");
}

char *remote_host_of_word(const cli_args *args, size_t index, const char **id) {
    const cli_command *command = args->command;
    const char *word = *id = args->words.items[index];
    bool is_run = command->summary && strstr(command->usage, "RUN") &&
                  !(index && str_is_one_of(args->command->name, first_only)) &&
                  !(strstr(command->usage, "|PATH") && (file_exists(word) || strchr("./~", *word)));
    return is_run ? remote_split_run(word, id) : NULL;
}

void remote_list_hosts(const cli_args *args, host_pool *pool) {
    size_t count =
        str_is_one_of(args->command->name, first_only) && args->words.count ? 1 : args->words.count;
    for (size_t i = remote_first_run(args); i < count && pool->count <= POOL_MAX_HOSTS; i++) {
        const char *id = NULL;
        AUTO_FREE char *alias = remote_host_of_word(args, i, &id);
        pool_add(pool, alias ? alias : cli_value(args, "host"));
    }
}

bool remote_is_named(const cli_args *args) {
    AUTO_POOL pool = {0};
    remote_list_hosts(args, &pool);
    return cli_flag(args, "host") || pool.count > 1 || (pool.count && pool.hosts[0].alias);
}

void remote_narrow(const cli_args *args, const char *alias, cli_args *narrowed) {
    *narrowed = (cli_args){.command = args->command, .all = args->all};
    const char *plain = cli_value(args, "host");
    for (size_t i = 0; i < args->options.count; i++)
        if (!str_starts_with(args->options.items[i], "host="))
            strvec_add(&narrowed->options, args->options.items[i]);
    if (alias)
        strvec_assign(&narrowed->options, "host", alias);
    AUTO_POOL pool = {0};
    remote_list_hosts(args, &pool);
    for (size_t i = 0; i < args->words.count; i++) {
        const char *id = NULL;
        AUTO_FREE char *its = remote_host_of_word(args, i, &id);
        if (its ? str_equal(its, alias)
                : i < remote_first_run(args) || pool.count == 1 || pool_is_named(plain) ||
                      str_equal(plain, alias))
            strvec_add(&narrowed->words, id);
    }
    strvec_extend(&narrowed->tail, &args->tail);
    strvec_extend(&narrowed->remote, &args->remote);
}

static bool takes_value(const cli_command *command, const char *name) {
    const cli_option *option = NULL;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        if (str_equal(option->name, name))
            return option->value != NULL;
    return false;
}

void remote_add_options(strvec *words, const cli_args *args, const char *output) {
    for (size_t i = 0; i < args->options.count; i++) {
        const char *option = args->options.items[i];
        AUTO_FREE char *name = str_ndup(option, strcspn(option, "="));
        if (output && str_equal(name, "output"))
            strvec_addf(words, "--output=%s", output);
        else if (!str_equal(name, "host") && !str_equal(name, "new-code"))
            strvec_addf(words, "--%s", takes_value(args->command, name) ? option : name);
    }
}

pid_t remote_start_part(const cli_args *part, const char *output, int fd, errinfo *err) {
    AUTO_STRVEC argv = {0};
    const char *alias = cli_value(part, "host");
    strvec_adopt(&argv, path_self());
    strvec_add(&argv, part->command->name);
    remote_add_options(&argv, part, output);
    for (size_t i = 0; i < part->words.count; i++)
        strvec_adopt(&argv, run_list_qualify(i < remote_first_run(part) ? NULL : alias,
                                             part->words.items[i]));
    if (alias)
        strvec_extend(&argv, &part->remote);
    return spawn_start(&(spawn_options){.argv = &argv, .output = fd, .errors = SPAWN_INHERIT}, err);
}
