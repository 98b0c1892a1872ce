#include "view/checkpoints.h"
#include "catalog/survey.h"
#include "cli/command.h"
#include "cli/output.h"
#include "os/path.h"
#include "status/find.h"

static void explain_absence(const run *r, const catalog *found) {
    if (!r->state.attempt_count || !found->folders.count) {
        output_notice("%s has no checkpoints%s", r->id, r->state.attempt_count ? "" : " yet");
        return;
    }
    AUTO_CATALOG recorded = {0};
    catalog_read(r, &recorded);
    if (catalog_latest_own(&recorded)) {
        output_notice(
            "the checkpoints of %s have been removed or written over since it saved them\n"
            "  trainer.workspace = own keeps the files of runs apart.",
            r->id);
        return;
    }
    AUTO_FREE char *folder = path_for_display(found->folders.items[found->folders.count - 1]);
    AUTO_OBSERVATION seen = {0};
    catalog_observe(r, run_state_last_attempt(&r->state)->number, &seen);
    AUTO_FREE char *gap = observe_explain_gap(&seen);
    if (gap)
        output_notice(
            "%s has no checkpoints in %s, and others cannot be seen: %s\n  If the trainer saves "
            "elsewhere, set checkpoint.dir; if under unusual names, checkpoint.pattern.",
            r->id, folder, gap);
    else
        output_notice("%s has no checkpoints in %s or elsewhere\n  `runner files %s` lists what it "
                      "wrote, and checkpoint.pattern can say which of that are checkpoints.",
                      r->id, folder, r->id);
}

static int run_checkpoints(const cli_args *args) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_CATALOG found = {0};
    if (!run_find_training(&r, cli_word(args, 0), &err))
        return output_error(&err);
    if (!catalog_read_current(&r, &found, &err))
        output_warning("showing what was last recorded: %s", err.text);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = checkpoints_to_json(&found);
        return output_json(report);
    }
    if (catalog_count_listed(&found) == 0) {
        explain_absence(&r, &found);
        return EXIT_OK;
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    checkpoints_render(&found, &style, &text);
    return output_text(&text);
}

const cli_command command_checkpoints = {
    .name = "checkpoints",
    .usage = "[RUN]",
    .summary = "List a run's checkpoints with their scores and health",
    .details =
        "The oldest comes first. A restart or `resume` continues from the one marked latest.\n"
        "Health is good, writing, broken (it fails its format's check), suspect (nothing shows\n"
        "that it was finished) or rejected (the trainer could not go on from it).",
    .max_words = 1,
    .reports = true,
    .run = run_checkpoints,
};
