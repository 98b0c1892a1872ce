#include "cli/caller.h"
#include "cli/follow.h"
#include "cli/output.h"
#include "cli/subjects.h"

#include <unistd.h>

static int await(const char *id) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO_SUMMARY summary = {0};
    if (!run_open(&r, id, &err))
        return output_error(&err);
    for (;; follow_pause(&r, -1, 0.2)) {
        if (!status_in_full(&r, &summary, &err))
            return output_error(&err);
        if (run_status_has_ended(summary.status))
            break;
    }
    if (summary.status != RUN_FINISHED)
        output_notice("%s %s%s%s", id, run_status_name(summary.status), summary.reason ? ": " : "",
                      summary.reason ? summary.reason : "");
    return follow_exit_status(summary.status);
}

static int run_wait(const cli_args *args) {
    errinfo err;
    AUTO_STRVEC ids = {0};
    const json_t *place = caller_place();
    jsonx_get_texts(place, "ids", &ids);
    if (!ids.count && !subjects_resolve(&args->words, &ids, &err))
        return output_error(&err);
    int worst = (int)jsonx_get_int(place, "worst").value;
    caller_hold(STDOUT_FILENO);
    for (size_t i = (size_t)jsonx_get_int(place, "next").value; i < ids.count; i++) {
        caller_mark(STDERR_FILENO, json_pack("{sosIsi}", "ids", jsonx_texts(&ids), "next",
                                             (json_int_t)i, "worst", worst));
        int status = await(ids.items[i]);
        if (status != EXIT_OK && worst != EXIT_FAILED)
            worst = status;
    }
    return cli_flag(args, "json") ? subjects_print_json(&ids, worst) : worst;
}

const cli_command command_wait = {
    .name = "wait",
    .usage = "[RUN...]",
    .summary = "Wait until runs have ended, and exit as train would",
    .details = "The exit status is 1 if any failed or was lost, else 3 if any was stopped, else 0.",
    .max_words = CLI_ANY_NUMBER,
    .reports = true,
    .run = run_wait,
};
