/* `export` over several hosts. */
#include "base/str.h"
#include "cli/export.h"
#include "cli/output.h"
#include "cli/pool.h"
#include "cli/remote.h"
#include "cli/subjects.h"

#include <string.h>

static bool gather_export(const cli_args *args, json_t *answer, errinfo *err) {
    /* First, so that the last figures are those of the end. */
    AUTO_STRVEC named = {0};
    bool has_ended = args->words.count && subjects_resolve(&args->words, &named, NULL) &&
                     subjects_have_ended(&named);
    jsonx_set(answer, "goes_on", json_boolean(!has_ended));
    AUTO_STRVEC ids = {0};
    if (!subjects_or_recent(&args->words, &ids, err))
        return false;
    AUTO_SUMMARY_LIST runs = status_of_these(&ids);
    for (size_t i = 0; i < runs.count; i++)
        json_array_append_new(json_object_get(answer, "runs"), run_entry_of(&runs.items[i]));
    return true;
}

/* Two hosts' runs can have one id, so each host has a folder. Returns 0 if it has no run. */
static pid_t start_host(const cli_args *args, const host_pool *pool, const run_list *list,
                        size_t host, errinfo *err) {
    AUTO(cli_args_free) cli_args part = {0};
    const char *alias = pool->hosts[host].alias, *path = cli_value(args, "output");
    AUTO_FREE char *folder = alias ? str_format("%s/%s", path, alias) : str_dup(path);
    remote_narrow(args, alias, &part);
    strvec_free(&part.words);
    strvec_add(&part.words, cli_word(args, 0));
    jsonx_get_texts(pool->hosts[host].answer, "found", &part.words);
    for (size_t i = 0; args->words.count == 1 && i < list->count; i++)
        if (list->items[i].host == host)
            strvec_add(&part.words, list->items[i].summary.id + (alias ? strlen(alias) + 1 : 0));
    return part.words.count > 1 ? remote_start_part(&part, folder, SPAWN_INHERIT, err) : 0;
}

static bool write_boards(const cli_args *args, const host_pool *pool, const run_list *list,
                         errinfo *err) {
    AUTO_FREE pid_t *children = mem_alloc(pool->count, sizeof *children);
    bool ok = true;
    for (size_t i = 0; ok && i < pool->count; i++)
        ok = (children[i] = start_host(args, pool, list, i, err)) >= 0;
    for (size_t i = 0; i < pool->count; i++)
        if (children[i] > 0 && spawn_wait(children[i]) != EXIT_OK && ok)
            ok = error_fail(err, "the export from %s is not complete",
                            pool->hosts[i].alias ? pool->hosts[i].alias : "this machine");
    return ok && (list->count || error_usage(err, "there are no runs to export"));
}

static bool show_export(const cli_args *args, const host_pool *pool, buffer *text, json_t *object,
                        errinfo *err) {
    (void)text, (void)object;
    AUTO_RUN_LIST list = run_list_of(pool);
    if (export_is_for_tensorboard(args))
        return write_boards(args, pool, &list, err);
    AUTO_SUMMARY_LIST runs = run_list_take_summaries(&list);
    return export_write_metrics(cli_value(args, "output"), &runs, err);
}

/* TensorBoard's folders are followed by each host's own process. */
static bool goes_on(const cli_args *args, const host_pool *pool) {
    bool may_change = false;
    for (const pool_host *host = pool->hosts; host < pool->hosts + pool->count; host++)
        may_change |= !host->answer || jsonx_get_flag(host->answer, "goes_on");
    return may_change && cli_flag(args, "follow") && !export_is_for_tensorboard(args);
}

const pool_command pool_export = {.name = "export",
                                  .patience = 15,
                                  .check = export_check,
                                  .gather = gather_export,
                                  .show = show_export,
                                  .goes_on = goes_on};
