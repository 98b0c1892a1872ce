#include "cli/command.h"
#include "cli/filter.h"
#include "cli/output.h"
#include "status/find.h"
#include "status/standing.h"
#include "text/naming.h"
#include "view/gpus.h"
#include "view/leaderboard.h"
#include "view/run_detail.h"
#include "view/runs.h"

static int print_json(json_t *report) {
    AUTO_CENSUS census = census_take((gpu_question){.hurried = true});
    jsonx_set(report, "gpus", gpus_to_json(&census));
    return output_json(report);
}

static int print_list_json(const summary_list *runs) {
    AUTO_JSON *report = json_pack("{s[]s[]}", "runs", "sweeps");
    for (size_t i = 0; i < runs->count; i++)
        json_array_append_new(json_object_get(report, runs->items[i].kind ? "sweeps" : "runs"),
                              summary_to_json(&runs->items[i]));
    return print_json(report);
}

static int show_sweep(const run *sweep, const cli_args *args) {
    AUTO_BOARD board = sweep_board_read(sweep);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = leaderboard_to_json(&board);
        return print_json(report);
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    runs_render_headline(&board.sweep, &style, &text);
    leaderboard_render(&board, SIZE_MAX, &style, &text);
    leaderboard_render_warnings(sweep, &text);
    return output_text(&text);
}

static int show_one(const cli_args *args) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_SUMMARY summary = {0};
    if (!run_find(&r, cli_word(args, 0), &err) || !status_in_full(&r, &summary, &err))
        return output_error(&err);
    if (run_is_sweep(&r))
        return show_sweep(&r, args);
    status_check_checkpoints(&summary, 1);
    AUTO_DETAILS details = run_details_read(&summary, &r);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = json_pack("{s[o]}", "runs", run_detail_to_json(&summary, &r, &details));
        return print_json(report);
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    run_detail_render(&summary, &r, &details, &style, &text);
    return output_text(&text);
}

static int run_status_command(const cli_args *args) {
    bool filters = filter_is_given(args);
    if (args->words.count && !filters)
        return show_one(args);
    errinfo err;
    AUTO_STRVEC named = {0};
    if (args->words.count && !filter_resolve(args, &named, &err))
        return output_error(&err);
    AUTO_SUMMARY_LIST runs =
        args->words.count
            ? status_of_these(&named)
            : status_of_runs(cli_flag(args, "all") || filters ? STATUS_ALL : STATUS_RECENT);
    if (!status_is_complete(&runs, &err) || !filter_apply(args, &runs, &err))
        return output_error(&err);
    status_check_checkpoints(runs.items, runs.count);
    if (cli_flag(args, "json"))
        return print_list_json(&runs);
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    AUTO_FREE char *none = naming_advice("No runs yet. `runner train CONFIG` starts one.\n");
    if (runs.count)
        runs_render_table(&runs, &style, &text);
    else
        buffer_add_text(&text, filters ? "No run matches.\n" : none);
    buffer_add_char(&text, '\n');
    AUTO_CENSUS census = census_take((gpu_question){.hurried = true});
    gpus_render(&census, &style, &text);
    return output_text(&text);
}

const cli_command command_status = {
    .name = "status",
    .usage = "[RUN]",
    .summary = "Show active and recent runs and this host's GPUs, or one run in full",
    .details = "RUN is an id such as sli-3, or a name, which means its newest run.",
    .options =
        (const cli_option[]){
            {"all", 'a', NULL, "Show every run"}, FILTER_TAG_OPTION, FILTER_STATE_OPTION, {0}},
    .max_words = 1,
    .reports = true,
    .run = run_status_command,
};
