#include "cli/pool.h"

#include "base/str.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "os/clock.h"
#include "status/find.h"

static const pool_command *find_command(const char *name) {
    static const pool_command *const commands[] = {&pool_status, &pool_gpus, &pool_compare,
                                                   &pool_energy, &pool_page, &pool_export};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (str_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

bool pool_can_report(const cli_args *args) {
    return find_command(args->command->name) && !args->tail.count;
}

bool pool_answer(cli_table commands, const json_t *fields, json_t *answer, errinfo *err) {
    AUTO_STRVEC argv = {0};
    AUTO(cli_args_free) cli_args args = {0};
    jsonx_get_texts(fields, "argv", &argv);
    const pool_command *command = argv.count ? find_command(argv.items[0]) : NULL;
    if (!command) {
        jsonx_set(answer, "unknown_question", json_true());
        return true;
    }
    if (!cli_parse(cli_find_command(commands, command->name, NULL), argv.items + 1, &args, err))
        return false;
    AUTO_STRVEC named = args.words;
    args.words = (strvec){0};
    size_t first = remote_first_run(&args);
    for (size_t i = first; i < named.count; i++) {
        AUTO_FREE char *id = run_resolve(named.items[i], NULL);
        if (id)
            strvec_add(&args.words, named.items[i]);
    }
    jsonx_set_text(answer, "host", proc_host_name());
    jsonx_set(answer, "found", jsonx_texts(&args.words));
    jsonx_set(answer, "runs", json_array());
    return (named.count > first && !args.words.count) || command->gather(&args, answer, err);
}

static json_t *ask_for_report(peer *p, const void *context, errinfo *err) {
    const cli_args *args = context;
    AUTO(cli_args_free) cli_args part = {0};
    AUTO_STRVEC argv = {0};
    AUTO_MESSAGE answer = {.fields = json_object()};
    remote_narrow(args, peer_alias(p), &part);
    if (args->words.count > remote_first_run(args) && part.words.count == remote_first_run(args))
        return TAKE(answer.fields);
    strvec_add(&argv, args->command->name);
    remote_add_options(&argv, &part, NULL);
    strvec_extend(&argv, &part.words);
    AUTO_JSON *fields = json_pack("{so}", "argv", jsonx_texts(&argv));
    p->asks_once = true;
    bool ok = p->link ? peer_ask(p, "report", fields, NULL, &answer, err)
                      : pool_answer(args->all, fields, answer.fields, err);
    return ok ? TAKE(answer.fields) : NULL;
}

bool pool_of_command(const cli_args *args, const settings *s, host_pool *pool, errinfo *err) {
    const char *hosts = cli_value(args, "host");
    if (str_equal(hosts, "all"))
        pool_add(pool, NULL);
    if (pool_is_named(hosts) && !pool_add_named(pool, hosts, s, err))
        return false;
    for (size_t i = remote_first_run(args); i < args->words.count; i++) {
        const char *id = NULL;
        AUTO_FREE char *alias = remote_host_of_word(args, i, &id);
        if (alias || !pool_is_named(hosts))
            pool_add(pool, alias ? alias : hosts);
    }
    return true;
}

static bool is_found(const cli_args *args, size_t word, const host_pool *pool) {
    const char *id = NULL;
    AUTO_FREE char *alias = remote_host_of_word(args, word, &id);
    for (const pool_host *host = pool->hosts; host < pool->hosts + pool->count; host++) {
        AUTO_STRVEC found = {0};
        jsonx_get_texts(host->answer, "found", &found);
        if ((!alias || str_equal(alias, host->alias)) && strvec_contains(&found, id))
            return true;
    }
    return false;
}

/* A host that is out of reach is no failure, unless all are or a run that was named is missing. */
static bool review(const cli_args *args, const host_pool *pool, strvec *unreachable, errinfo *err) {
    bool has_any = false;
    for (const pool_host *host = pool->hosts; host < pool->hosts + pool->count; host++) {
        const char *name = host->alias ? host->alias : "this machine";
        AUTO_STRVEC warnings = {0};
        jsonx_get_texts(host->answer, "warnings", &warnings);
        for (size_t i = 0; i < warnings.count; i++)
            output_warning("%s: %s", name, warnings.items[i]);
        has_any |= host->answer != NULL;
        if (host->answer)
            continue;
        if (!host->is_unreachable && host->trouble.kind == ERROR_USAGE)
            return error_usage(err, "%s", host->trouble.text);
        output_warning("%s is %s: %s", name, host->is_unreachable ? "unreachable" : "left out",
                       host->trouble.text);
        strvec_add(unreachable, name);
    }
    for (size_t i = remote_first_run(args); has_any && i < args->words.count; i++) {
        if (is_found(args, i, pool))
            continue;
        error_record(err, unreachable->count ? ERROR_FAILED : ERROR_USAGE, 0,
                     "no host that answered has a run '%s'", args->words.items[i]);
        return false;
    }
    return true;
}

static bool check_options(const pool_command *command, const cli_args *args, errinfo *err) {
    for (const char *const *name = command->unfit; name && *name; name++)
        if (cli_flag(args, *name))
            return error_usage(err, "--%s works on one host at a time", *name);
    if (command->check && !command->check(args, err))
        return false;
    return !cli_flag(args, "json") || !cli_flag(args, "csv") ||
           error_usage(err, "choose one of --json and --csv");
}

/* *goes_on stays as it is if nothing could be shown. */
static int report_once(const pool_command *command, const cli_args *args, bool *goes_on) {
    errinfo err;
    AUTO_POOL pool = {0};
    AUTO_STRVEC unreachable = {0};
    AUTO_BUFFER text = {0};
    AUTO_JSON *object = cli_flag(args, "json") ? json_object() : NULL;
    AUTO_SETTINGS *s = remote_settings(args, &err);
    if (!s || !check_options(command, args, &err) || !pool_of_command(args, s, &pool, &err))
        return output_error(&err);
    pool_ask(&pool, s, &(pool_question){ask_for_report, args, command->patience, NULL});
    if (!review(args, &pool, &unreachable, &err) ||
        !command->show(args, &pool, &text, object, &err))
        return output_error(&err);
    *goes_on = command->goes_on && command->goes_on(args, &pool);
    AUTO_FREE char *names = strvec_join(&unreachable, ", ");
    if (object)
        jsonx_set(object, "unreachable", jsonx_texts(&unreachable));
    else if (unreachable.count && text.length && !cli_flag(args, "csv"))
        buffer_addf(&text, "\nNot shown, as unreachable: %s\n", names);
    int status = object ? output_json(object) : output_text(&text);
    return unreachable.count == pool.count ? EXIT_FAILED : status;
}

int pool_report(const cli_args *args) {
    for (bool goes_on = false;; clock_sleep(REMOTE_FOLLOW_SECONDS)) {
        int status = report_once(find_command(args->command->name), args, &goes_on);
        if (!goes_on || status == EXIT_USAGE)
            return status;
    }
}
