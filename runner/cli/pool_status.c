/* `status` and `gpus` over several hosts. */
#include "base/str.h"
#include "cli/filter.h"
#include "cli/output.h"
#include "cli/pool.h"
#include "cli/subjects.h"
#include "status/standing.h"
#include "view/gpus.h"
#include "view/runs.h"

static void add_gpus(json_t *answer, gpu_question question) {
    AUTO_CENSUS census = census_take(question);
    jsonx_set(answer, "gpus", gpus_to_json(&census));
    jsonx_set(answer, "queue", gpus_queue_to_json(&census));
    jsonx_set(answer, "gpu_view", gpus_view_of(&census));
}

static void join_lists(const host_pool *pool, const char *key, json_t *object) {
    json_t *all = json_array();
    for (size_t i = 0; i < pool->count; i++) {
        json_t *list = json_object_get(pool->hosts[i].answer, key);
        for (size_t k = 0; k < json_array_size(list); k++)
            jsonx_set_text(json_array_get(list, k), "remote", pool->hosts[i].alias);
        json_array_extend(all, list);
    }
    jsonx_set(object, key, all);
}

static void render_gpus(const host_pool *pool, bool with_queue, buffer *text) {
    AUTO_JSON *views = json_array();
    view_style style = output_style();
    for (size_t i = 0; i < pool->count; i++) {
        json_t *view = json_object_get(pool->hosts[i].answer, "gpu_view");
        jsonx_set_text(view, "host", pool->hosts[i].alias ? pool->hosts[i].alias : "(here)");
        json_array_append(views, view);
    }
    gpus_render_hosts(views, with_queue, &style, text);
}

static bool gather_status(const cli_args *args, json_t *answer, errinfo *err) {
    AUTO_STRVEC named = {0};
    if (args->words.count && !filter_resolve(args, &named, err))
        return false;
    bool takes_all = cli_flag(args, "all") || filter_is_given(args);
    AUTO_SUMMARY_LIST runs = args->words.count
                                 ? status_of_these(&named)
                                 : status_of_runs(takes_all ? STATUS_ALL : STATUS_RECENT);
    if (!status_is_complete(&runs, err) || !filter_apply(args, &runs, err))
        return false;
    status_check_checkpoints(runs.items, runs.count);
    for (size_t i = 0; i < runs.count; i++)
        json_array_append_new(json_object_get(answer, "runs"), run_entry_of(&runs.items[i]));
    add_gpus(answer, (gpu_question){.hurried = true});
    return true;
}

static bool show_status(const cli_args *args, const host_pool *pool, buffer *text, json_t *object,
                        errinfo *err) {
    (void)err;
    AUTO_RUN_LIST list = run_list_of(pool);
    if (object) {
        jsonx_set(object, "runs", json_array());
        jsonx_set(object, "sweeps", json_array());
        for (size_t i = 0; i < list.count; i++)
            json_array_append_new(
                json_object_get(object, list.items[i].summary.kind ? "sweeps" : "runs"),
                listed_run_json(&list.items[i]));
        join_lists(pool, "gpus", object);
        return true;
    }
    AUTO_SUMMARY_LIST runs = run_list_take_summaries(&list);
    view_style style = output_style();
    if (runs.count)
        runs_render_table(&runs, &style, text);
    else
        buffer_add_text(text, filter_is_given(args) ? "No run matches.\n" : "No runs.\n");
    buffer_add_char(text, '\n');
    render_gpus(pool, false, text);
    return true;
}

const pool_command pool_status = {
    .name = "status", .patience = 15, .gather = gather_status, .show = show_status};

static bool gather_gpus(const cli_args *args, json_t *answer, errinfo *err) {
    (void)args, (void)err;
    add_gpus(answer, (gpu_question){.asks = GPU_ASK_LOAD | GPU_ASK_ERRORS});
    return true;
}

static bool show_gpus(const cli_args *args, const host_pool *pool, buffer *text, json_t *object,
                      errinfo *err) {
    (void)args, (void)err;
    if (object) {
        join_lists(pool, "gpus", object);
        join_lists(pool, "queue", object);
    } else {
        render_gpus(pool, true, text);
    }
    return true;
}

const pool_command pool_gpus = {.name = "gpus",
                                .unfit = (const char *[]){"topo", "pick", "from", "measure", NULL},
                                .patience = 15,
                                .gather = gather_gpus,
                                .show = show_gpus};
