#include "base/str.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "cli/sources.h"
#include "cli/start.h"
#include "sweep/create.h"
#include "view/leaderboard.h"
#include "view/preview.h"

static int show_plan(const sweep_space *space, const run_preview *first, const cli_args *args) {
    AUTO_PLAN plan = sweep_plan_ahead(space, space->trials);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = preview_to_json(first);
        jsonx_set(report, "trials", leaderboard_plan_to_json(&plan));
        return output_json(report);
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    leaderboard_render_plan(space, &plan, &style, &text);
    buffer_add_text(&text, "\nThe first trial:\n");
    preview_render(first, &style, &text);
    return output_text(&text);
}

/* The program may exist only after the build, so it is looked for again. */
static bool build(const settings *s, const sweep_space *space, run_preview *first, errinfo *err) {
    if (str_is_empty(settings_text(s, "trainer.build")))
        return true;
    AUTO_STRVEC repeated = {0};
    run_preview_free(first);
    return run_build(s, err) && sweep_check(s, space, false, first, &repeated, err);
}

int start_sweep(const settings *s, const cli_args *args) {
    errinfo err;
    AUTO_SPACE space = {0};
    if (!sweep_space_read(s, &space, &err))
        return output_error(&err);
    AUTO_STRVEC warnings = {0};
    AUTO(run_preview_free) run_preview first = {0};
    bool sound = sweep_check(s, &space, true, &first, &warnings, &err);
    output_warnings(&warnings);
    if (sound && cli_flag(args, "dry-run"))
        return run_preview_code(s, &first, &err) ? show_plan(&space, &first, args)
                                                 : output_error(&err);
    if (!sound || !build(s, &space, &first, &err))
        return output_error(&err);
    AUTO_JSON *extra = json_pack("{ss}", "kind", RUN_KIND_SWEEP);
    return follow_new_run(s, &first, extra, args);
}

static int run_sweep(const cli_args *args) {
    errinfo err;
    AUTO_SETTINGS *s = sources_load(args, &err);
    return s ? start_sweep(s, args) : output_error(&err);
}

const cli_command command_sweep = {
    .name = "sweep",
    .usage = "[CONFIG] [KEY=VALUE...] [-- COMMAND...]",
    .summary = "Try many values of some keys, each in a run of its own",
    .details = "sweep.vary.KEY gives the values: a, b, c or a range such as loguniform(a, b).\n"
               "sweep.method = tpe chooses them by the scores so far.\n"
               "sweep.halving = 3 stops all but the best third at epochs 1, 3, 9 and so on.\n"
               "The sweep's id works wherever a run's does: `status` shows its leaderboard, and\n"
               "`pull --best --run ID` fetches the winner's model.",
    .options =
        (const cli_option[]){{"detach", 'd', NULL, "Print the sweep's id and return"},
                             {"dry-run", 0, NULL, "Check it and list the trials; start nothing"},
                             {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .takes_tail = true,
    .run = run_sweep,
};
