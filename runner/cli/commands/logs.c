#include "cli/caller.h"
#include "cli/follow.h"
#include "cli/log_printer.h"
#include "cli/output.h"
#include "cluster/jobs.h"
#include "history/log_tail.h"
#include "os/path.h"
#include "status/find.h"

#include <unistd.h>

/* A longer line that has no end yet is printed anew after a lost link. */
enum { LONGEST_MARKED_LINE = 4096 };

typedef struct {
    log_tail *items;
    size_t count;
} tail_list;

static void tail_list_free(tail_list *tails) {
    for (size_t i = 0; i < tails->count; i++)
        log_tail_free(&tails->items[i]);
    free(tails->items);
}

/* Errors are looked for in every rank's output, and in what runner and the scheduler printed. */
static bool choose_tails(const run *r, const cli_args *args, tail_list *tails, errinfo *err) {
    int64_t rank = 0;
    if (!cli_count(args, "rank", &rank, err))
        return false;
    const run_attempt *last = run_state_last_attempt(&r->state);
    AUTO_STRVEC logs = {0};
    if (last)
        run_list_logs(r, last->number, &logs);
    if (last && (size_t)rank >= logs.count)
        return error_usage(err, "%s has no rank %s; its highest is %zu", r->id,
                           cli_value(args, "rank"), logs.count - 1);
    ARRAY_ADD(tails->items, tails->count)->rank = (size_t)rank;
    if (!cli_flag(args, "errors") || cli_flag(args, "rank"))
        return true;
    for (size_t other = 1; other < logs.count; other++)
        ARRAY_ADD(tails->items, tails->count)->rank = other;
    ARRAY_ADD(tails->items, tails->count)->file = path_join(r->dir, "supervisor.log");
    AUTO_JOBS jobs = {0};
    jobs_refresh(&jobs, r->dir);
    for (size_t i = 0; i < jobs.count; i++)
        ARRAY_ADD(tails->items, tails->count)->file =
            jobs_path(r->dir, jobs.items[i].ref.tag, "out");
    return true;
}

/* Tails go by name, as there may be more of them after a lost link. */
static char *name_of(const log_tail *tail) {
    return tail->file ? str_dup(path_name(tail->file)) : str_format("%zu", tail->rank);
}

/* False once stdout cannot be written. */
static bool flush(const tail_list *tails, const run *r, log_printer *printer) {
    if (!log_printer_flush(printer) || !caller_reconnects() || printer->hold.known)
        return !printer->failed;
    json_t *place = json_pack("{sos{}}", "id", jsonx_text(r->id), "tails");
    for (size_t i = 0; i < tails->count; i++) {
        AUTO_FREE char *name = name_of(&tails->items[i]);
        jsonx_set(json_object_get(place, "tails"), name, log_tail_place(&tails->items[i]));
    }
    jsonx_set_text(place, "shown",
                   printer->shown.length <= LONGEST_MARKED_LINE ? buffer_text(&printer->shown)
                                                                : "\n");
    caller_mark(STDOUT_FILENO, place);
    return true;
}

static void go_to_place(tail_list *tails, const run *r, log_printer *printer, const json_t *place) {
    for (size_t i = 0; i < tails->count; i++) {
        AUTO_FREE char *name = name_of(&tails->items[i]);
        log_tail_go_to(&tails->items[i], r, json_object_get(json_object_get(place, "tails"), name));
    }
    AUTO_FREE char *shown = jsonx_dup_text(place, "shown");
    buffer_add_text(&printer->shown, shown ? shown : "");
}

static void print_new(tail_list *tails, const run *r, log_printer *printer, bool is_last) {
    for (size_t i = 0; i < tails->count; i++) {
        log_tail *tail = &tails->items[i];
        if (printer->raw) {
            while (log_tail_read(tail, r, &printer->out) && flush(tails, r, printer))
                continue;
            continue;
        }
        while (log_tail_read_lines(tail, r, log_printer_line, printer) && flush(tails, r, printer))
            continue;
        if (tail->unfinished.length && is_last)
            log_printer_line(printer, tail->unfinished.data, tail->unfinished.length);
        else if (tail->unfinished.length)
            log_printer_unfinished(printer, tail->unfinished.data, tail->unfinished.length);
        if (is_last)
            buffer_truncate(&tail->unfinished, 0);
    }
    log_printer_release_held(printer);
    flush(tails, r, printer);
}

static int run_logs(const cli_args *args) {
    errinfo err;
    int64_t lines = -1;
    AUTO_FREE char *earlier = jsonx_dup_text(caller_place(), "id");
    AUTO_RUN r = {0};
    AUTO(tail_list_free) tail_list tails = {0};
    AUTO(log_printer_free) log_printer printer = {
        .raw = cli_flag(args, "raw"),
        .only_trouble = cli_flag(args, "errors"),
    };
    if (cli_flag(args, "grep") && !(printer.pattern = regex_new(cli_value(args, "grep"), &err)))
        return output_error(&err);
    bool filtered = printer.pattern || printer.only_trouble;
    if (printer.raw && filtered)
        error_usage(&err, "--raw cannot be combined with --grep or --errors");
    if ((printer.raw && filtered) || !cli_count(args, "lines", &lines, &err) ||
        !run_find_training(&r, earlier ? earlier : cli_word(args, 0), &err) ||
        !choose_tails(&r, args, &tails, &err))
        return output_error(&err);
    if (!r.state.attempt_count && !earlier)
        output_notice("%s has not started", r.id);
    if (earlier)
        go_to_place(&tails, &r, &printer, caller_place());
    else if (lines >= 0 && filtered)
        printer.hold = known_int(lines);
    else if (lines >= 0)
        log_tail_seek_back(&tails.items[0], &r, lines);
    caller_hold(STDOUT_FILENO);
    for (bool is_last = false; !is_last && !printer.failed;) {
        AUTO_SUMMARY summary = {0};
        is_last = !cli_flag(args, "follow") || !status_of_run(r.id, &summary) ||
                  run_status_has_ended(summary.status);
        run_refresh(&r);
        print_new(&tails, &r, &printer, is_last);
        if (!is_last)
            follow_pause(&r, -1, 0.1);
    }
    return printer.failed ? EXIT_FAILED : EXIT_OK;
}

const cli_command command_logs = {
    .name = "logs",
    .usage = "[RUN]",
    .summary = "Show the trainer's output",
    .details = "All attempts are shown in order. Colours are dropped, and a progress bar shows as\n"
               "it was last drawn.",
    .options =
        (const cli_option[]){
            {"follow", 'f', NULL, "Keep showing new output until the run ends"},
            {"lines", 'n', "N", "Only the last N lines"},
            {"grep", 0, "PATTERN", "Only lines that match this regular expression"},
            {"errors", 0, NULL, "Only errors and warnings, every rank's and the scheduler's"},
            {"rank", 0, "R", "That rank's output instead of the first's"},
            {"raw", 0, NULL, "The bytes as the trainer wrote them"},
            {0}},
    .max_words = 1,
    .run = run_logs,
};
