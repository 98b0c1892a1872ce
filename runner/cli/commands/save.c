#include "cli/command.h"
#include "cli/output.h"
#include "control/control.h"
#include "os/path.h"
#include "status/find.h"

static bool ask_to_save(run *r, buffer *path, errinfo *err) {
    if (run_status_has_ended(r->state.status))
        return error_fail(err, "%s is %s, so there is no trainer to ask", r->id,
                          run_status_name(r->state.status));
    return control_ask(r, "save", NULL, path, err);
}

static int run_save(const cli_args *args) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_BUFFER path = {0};
    if (!run_find(&r, cli_word(args, 0), &err) || !ask_to_save(&r, &path, &err))
        return output_error(&err);
    if (cli_flag(args, "json")) {
        AUTO_JSON *report = json_object();
        jsonx_set_text(report, "run", r.id);
        jsonx_set_text(report, "checkpoint", buffer_text(&path));
        return output_json(report);
    }
    AUTO_FREE char *shown = path_for_display(buffer_text(&path));
    view_style style = output_style();
    AUTO_BUFFER text = {0};
    style_add(&text, &style, TONE_PLAIN, shown);
    buffer_add_char(&text, '\n');
    return output_text(&text);
}

const cli_command command_save = {
    .name = "save",
    .usage = "[RUN]",
    .summary = "Ask the trainer for a checkpoint now",
    .details = "Asks for a checkpoint, waits until the new one is verified and prints its path.\n"
               "It gives up when nothing has been written for trainer.stopGrace.",
    .max_words = 1,
    .reports = true,
    .run = run_save,
};
