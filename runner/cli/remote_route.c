/* Takes a command to the host, or the hosts, that it names. */
#include "base/str.h"
#include "cli/output.h"
#include "cli/pool.h"
#include "cli/remote.h"
#include "os/file.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bool is_command(const cli_args *args, const char *const *names) {
    return str_is_one_of(args->command->name, names);
}

static void qualify_ids(json_t *runs, const char *alias) {
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const char *id = json_string_value(json_array_get(runs, i));
        AUTO_FREE char *name = id ? run_list_qualify(alias, id) : NULL;
        if (name)
            json_array_set_new(runs, i, jsonx_text(name));
    }
}

/* Lists are joined, and numbers added. */
static void merge_json(json_t *whole, const buffer *printed, const char *alias) {
    AUTO_JSON *part = jsonx_parse(buffer_text(printed), printed->length, NULL);
    qualify_ids(json_object_get(part, "runs"), alias);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(part, key, value) {
        json_t *before = json_object_get(whole, key);
        if (json_is_array(before))
            json_array_extend(before, value);
        else if (json_is_integer(before))
            json_integer_set(before, json_integer_value(before) + json_integer_value(value));
        else
            json_object_set(whole, key, value);
    }
}

/* In a process of its own, so that what it prints can be joined with the others'. */
static int run_part(const cli_args *part, json_t *whole) {
    errinfo err;
    AUTO_CLOSE int kept = whole ? memfd_create("output", MFD_CLOEXEC) : -1;
    pid_t child = remote_start_part(part, NULL, kept < 0 ? SPAWN_INHERIT : kept, &err);
    int status = child < 0 ? output_error(&err) : spawn_wait(child);
    AUTO_BUFFER printed = {0};
    if (kept >= 0 && lseek(kept, 0, SEEK_SET) == 0 &&
        file_read_fd(kept, "its output", MESSAGE_MAX_JSON, &printed, NULL))
        merge_json(whole, &printed, cli_value(part, "host"));
    return status;
}

static int run_host_by_host(const cli_args *args, const host_pool *pool) {
    AUTO_JSON *whole = cli_flag(args, "json") ? json_object() : NULL;
    int worst = EXIT_OK;
    for (size_t i = 0; i < pool->count; i++) {
        AUTO(cli_args_free) cli_args part = {0};
        remote_narrow(args, pool->hosts[i].alias, &part);
        int status = run_part(&part, whole);
        worst = worst == EXIT_OK || (worst == EXIT_STOPPED && status != EXIT_OK) ? status : worst;
    }
    int printed = whole ? output_json(whole) : EXIT_OK;
    return worst == EXIT_OK ? printed : worst;
}

static int refuse_several(const cli_args *args) {
    errinfo err;
    error_usage(&err, "%s works on one host at a time", args->command->name);
    error_hint(&err, strstr(args->command->usage, "RUN")
                         ? "Name a run as ALIAS:ID; `runner status --host all` lists them."
                         : "Give --host one alias.");
    return output_error(&err);
}

int remote_route(const cli_args *args) {
    const char *hosts = cli_value(args, "host");
    bool is_config = str_equal(args->command->name, "config");
    if (is_command(args, (const char *[]){"train", "sweep", NULL}) ||
        (is_config && !pool_is_named(hosts)))
        return remote_start(args);
    if (str_equal(args->command->name, "rerun"))
        return remote_rerun(args);
    AUTO_POOL pool = {0};
    remote_list_hosts(args, &pool);
    errinfo err;
    if (pool.count > POOL_MAX_HOSTS) {
        error_usage(&err, "up to %d hosts can be asked, and more are named", POOL_MAX_HOSTS);
        return output_error(&err);
    }
    if (!pool.count)
        pool_add(&pool, hosts);
    const char *alias = pool.hosts[0].alias;
    bool is_one = pool.count == 1 && !pool_is_named(alias);
    if (!is_one && str_equal(args->command->name, "watch"))
        return args->command->run(args);
    bool is_diff = str_equal(args->command->name, "diff");
    if (!is_one && is_diff && !pool_is_named(hosts))
        return remote_diff(args);
    if (!is_one && pool_can_report(args))
        return pool_report(args);
    if (!is_one)
        return !pool_is_named(hosts) &&
                       is_command(args, (const char *[]){"wait", "stop", "rm", NULL})
                   ? run_host_by_host(args, &pool)
                   : refuse_several(args);
    AUTO(cli_args_free) cli_args narrowed = {0};
    remote_narrow(args, alias, &narrowed);
    bool qualifies = !str_equal(alias, hosts);
    if (is_diff && args->words.count < 2)
        return remote_diff_with_project(&narrowed, qualifies);
    return str_equal(args->command->name, "resume") ? remote_resume(&narrowed, qualifies)
                                                    : remote_forward(&narrowed, qualifies);
}
