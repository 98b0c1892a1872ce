/* Which hosts a command names, by its --host and its ALIAS:ID words. */
#include "base/str.h"
#include "cli/remote.h"
#include "os/file.h"

#include <string.h>

/* Their other words are no runs. */
static const char *const first_only[] = {"tag", "resume", "rerun", NULL};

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
    for (size_t i = str_equal(args->command->name, "export"); i < count; i++) {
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
                : pool.count == 1 || pool_is_named(plain) || str_equal(plain, alias))
            strvec_add(&narrowed->words, id);
    }
    strvec_extend(&narrowed->tail, &args->tail);
    strvec_extend(&narrowed->remote, &args->remote);
}
