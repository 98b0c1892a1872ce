#include "status/energy.h"
#include "base/str.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/subjects.h"
#include "energy/wrap.h"
#include "keeper/gpu_meter.h"
#include "os/file.h"
#include "status/find.h"
#include "status/status.h"
#include "text/naming.h"
#include "view/energy.h"

#include <unistd.h>

static char *take_variable(const char *name) {
    char *value = str_is_empty(getenv(name)) ? NULL : str_dup(getenv(name));
    unsetenv(name);
    return value;
}

/* The variables do not reach the command, or a PMT inside it would write the same file. */
static char *choose_dump(const cli_args *args, dump_layout *layout) {
    *layout = DUMP_COLUMNS;
    if (cli_flag(args, "dump"))
        return str_dup(cli_value(args, "dump"));
    AUTO_FREE char *newer = take_variable("PMT_DUMP_FILE");
    AUTO_FREE char *older = take_variable("PMT_DUMPFILE");
    *layout = newer ? DUMP_COLUMNS : DUMP_TOTAL;
    return newer ? TAKE(newer) : TAKE(older);
}

/* Standard output is the command's, so that it can be piped; only --json adds to it. */
static void show_command_bill(const cli_args *args, const energy_bill *bill) {
    if (cli_flag(args, "json")) {
        AUTO_JSON *result = energy_view_json(bill);
        output_json(result);
        return;
    }
    view_style style = style_of_stream(STDERR_FILENO);
    AUTO_BUFFER out = {0};
    energy_view_render(&out, &style, bill, SIZE_MAX);
    file_write_all(STDERR_FILENO, out.data, out.length);
}

static int measure_command(const cli_args *args) {
    wrap_request request = {.argv = &args->tail};
    AUTO_FREE char *dump_path = choose_dump(args, &request.layout);
    request.dump_path = dump_path;
    AUTO_GPU_METER gpus;
    gpu_meter_open(&gpus, NULL);
    gpu_meter_add_root(&gpus, getpid());
    gpus.scope.integrate = cli_flag(args, "integrate");
    errinfo err;
    wrap_outcome outcome;
    if (wrap_command(&request, &gpus.scope, &outcome, &err))
        show_command_bill(args, &outcome.bill);
    else
        output_error(&err);
    if (*outcome.dump_trouble.text)
        output_warning("the dump is incomplete: %s", outcome.dump_trouble.text);
    energy_bill_free(&outcome.bill);
    return outcome.status;
}

static int show_bill(const cli_args *args, const char *id, const char *remark,
                     const run_energy *energy) {
    enum { MOST_EPOCH_LINES = 40 };
    output_warnings(&energy->warnings);
    if (cli_flag(args, "json")) {
        AUTO_JSON *result = energy_view_json(&energy->bill);
        jsonx_set_text(result, "id", id);
        return output_json(result);
    }
    view_style style = output_style();
    AUTO_BUFFER out = {0};
    AUTO_FREE char *name = naming_message(id);
    style_add(&out, &style, TONE_BOLD, name);
    buffer_addf(&out, "%s\n", remark);
    energy_view_render(&out, &style, &energy->bill,
                       cli_flag(args, "all") ? SIZE_MAX : MOST_EPOCH_LINES);
    return output_text(&out);
}

static int show_sweep(const cli_args *args, const run *sweep) {
    errinfo err;
    if (cli_flag(args, "dump")) {
        error_usage(&err, "%s is a sweep; --dump needs one of its trials", sweep->id);
        return output_error(&err);
    }
    AUTO_STRVEC trials = {0};
    AUTO_RUN_ENERGY energy = {0};
    status_list_trials(sweep->id, &trials);
    run_energy_reckon_trials(&energy, &trials);
    AUTO_FREE char *remark = str_format(": the sum of its trials (%zu)", trials.count);
    return show_bill(args, sweep->id, remark, &energy);
}

static int show_run(const cli_args *args) {
    errinfo err;
    AUTO_RUN r = {0};
    if (!run_find(&r, cli_word(args, 0), &err))
        return output_error(&err);
    if (run_is_sweep(&r))
        return show_sweep(args, &r);
    AUTO_RUN_SCORES scores = {0};
    if (!run_scores_read(&scores, &r, &err))
        output_warning("no epochs: %s", err.text);
    AUTO_RUN_ENERGY energy = run_energy_read(&r);
    run_energy_reckon(&energy, &r, &scores);
    if (cli_flag(args, "dump")) {
        AUTO_BUFFER samples = {0};
        run_energy_dump(&samples, &energy, &r);
        if (!subjects_write(cli_value(args, "dump"), &samples, &err))
            return output_error(&err);
    }
    return show_bill(args, r.id, r.state.attempt_count ? "" : " has not started", &energy);
}

static int run_energy_command(const cli_args *args) {
    errinfo err;
    if (args->tail.count && args->words.count)
        error_usage(&err, "energy takes a run or a command, not both");
    else if (!args->tail.count && cli_flag(args, "integrate"))
        error_usage(&err, "--integrate needs a command: runner energy --integrate -- COMMAND");
    else
        return args->tail.count ? measure_command(args) : show_run(args);
    return output_error(&err);
}

const cli_command command_energy = {
    .name = "energy",
    .usage = "[RUN] | -- COMMAND...",
    .summary = "Show the time, joules and watts of a run, or measure any command",
    .details = "A run's energy is shown by source, node, epoch and timer. With `-- COMMAND` the\n"
               "figures go to stderr when it ends, and the exit status is the command's.",
    .options =
        (const cli_option[]){
            {"dump", 0, "FILE", "Keep the power samples in FILE"},
            {"all", 0, NULL, "Give each epoch a line, however many there are"},
            {"integrate", 0, NULL, "With a command: integrate a GPU's power, ignoring its counter"},
            {0},
        },
    .max_words = 1,
    .reports = true,
    .takes_tail = true,
    .run = run_energy_command,
};
