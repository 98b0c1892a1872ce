#include "base/str.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "cli/sources.h"
#include "cli/start.h"
#include "config/keys.h"
#include "view/preview.h"

static int show_preview(const run_preview *preview, const cli_args *args) {
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = preview_to_json(preview);
        return output_json(report);
    }
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    preview_render(preview, &style, &text);
    return output_text(&text);
}

/* The program may exist only after the build, so it is looked for again. */
static bool build(const settings *s, run_preview *preview, errinfo *err) {
    if (str_is_empty(settings_text(s, "trainer.build")))
        return true;
    AUTO_STRVEC repeated = {0};
    run_preview_free(preview);
    return run_build(s, err) && run_check(s, false, preview, &repeated, err);
}

static void warn_of_sweep(const settings *s) {
    for (size_t i = 0; i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        if (str_starts_with(entry.key, KEYS_VARY_PREFIX) && *entry.value) {
            output_warning(
                "%s: train makes one run and ignores %s; `runner sweep` tries its values",
                entry.origin, entry.key);
            return;
        }
    }
}

int start_run(const settings *s, const cli_args *args) {
    errinfo err;
    AUTO_STRVEC warnings = {0};
    AUTO(run_preview_free) run_preview preview = {0};
    bool sound = run_check(s, true, &preview, &warnings, &err);
    output_warnings(&warnings);
    if (sound && cli_flag(args, "dry-run"))
        return run_preview_code(s, &preview, &err) ? show_preview(&preview, args)
                                                   : output_error(&err);
    return sound && build(s, &preview, &err) ? follow_new_run(s, &preview, NULL, args)
                                             : output_error(&err);
}

static int run_train(const cli_args *args) {
    errinfo err;
    AUTO_SETTINGS *s = sources_load(args, &err);
    if (!s)
        return output_error(&err);
    warn_of_sweep(s);
    return start_run(s, args);
}

const cli_command command_train = {
    .name = "train",
    .usage = "[CONFIG] [KEY=VALUE...] [-- COMMAND...]",
    .summary = "Start a run and show its progress",
    .details = "KEY=VALUE overrides the config, and COMMAND replaces trainer.command.\n"
               "Ctrl-C stops the run gracefully and a second one kills it. Closing the terminal\n"
               "leaves it running. The exit status is 0 if the run finished, 1 if it failed and 3\n"
               "if it was stopped.",
    .options =
        (const cli_option[]){{"detach", 'd', NULL, "Print the run's id and return"},
                             {"dry-run", 0, NULL, "Check and show everything; start nothing"},
                             {0}},
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .takes_tail = true,
    .run = run_train,
};
