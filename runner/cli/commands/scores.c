#include "view/scores.h"
#include "base/str.h"
#include "cli/command.h"
#include "cli/output.h"
#include "history/feed.h"
#include "history/logfile.h"
#include "os/file.h"
#include "status/find.h"
#include "status/status.h"
#include "text/naming.h"
#include "view/explanation.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_ROWS = 10 };

static bool write_piece(const buffer *text) {
    return output_text(text) == EXIT_OK;
}

static bool is_thinned(const score_history *history) {
    for (size_t i = 0; i < history->count; i++)
        if (history->series[i].total > (int64_t)history->series[i].count)
            return true;
    return false;
}

static void warn_of_gaps(const cli_args *args, const scores_view *view, scores_rows rows) {
    const score_history *history = view->history;
    if (view->explanation)
        return;
    if (view->progress.ambiguous_lines)
        output_warning("%s has %" PRId64
                       " line%s that can be read in two ways, and so gave no score; see --explain",
                       view->source, view->progress.ambiguous_lines,
                       view->progress.ambiguous_lines == 1 ? "" : "s");
    if (!view->progress.format && !view->failure.cause)
        output_notice("No scores were recognised in %s. Say what they look like with a regular "
                      "expression that names each number.\nFor lines like `it=30 J=0.25`:\n"
                      "  runner scores --pattern 'it=(?<step>\\d+) J=(?<loss>\\S+)' ...\n"
                      "or, in a config:\n  score.pattern = it=(?<step>\\d+) J=(?<loss>\\S+)\n"
                      "--explain proposes one for this log.",
                      view->source);
    else if (cli_value(args, "metric") && !history->metric)
        output_warning("%s has no score called %s; --csv shows the names", view->source,
                       cli_value(args, "metric"));
    if (history->names_dropped)
        output_warning("%s has more names than runner keeps; --pattern can pick those you want",
                       view->source);
    if (rows.last < 0 && !rows.by_epoch && is_thinned(history))
        output_warning("%s has too many points to list; the older ones are thinned", view->source);
}

static void warn_of_damage(const char *source, int64_t stretches) {
    if (stretches)
        output_warning("%s has event records that fail their checksums, in %" PRId64
                       " place%s; they were skipped",
                       source, stretches, stretches == 1 ? "" : "s");
}

static int show(const cli_args *args, const scores_view *view, scores_rows rows) {
    if (cli_flag(args, "csv"))
        return scores_csv(view->history, rows, write_piece) ? EXIT_OK : EXIT_FAILED;
    if (cli_flag(args, "json")) {
        AUTO_JSON *object = scores_json(view);
        if (rows.by_epoch || cli_value(args, "points"))
            jsonx_set(object, rows.by_epoch ? "epochs" : "points",
                      scores_rows_json(view->history, rows));
        if (view->explanation)
            jsonx_set(object, "explanation", explanation_json(view->explanation));
        return output_json(object);
    }
    view_style style = output_style();
    AUTO_BUFFER out = {0};
    if (view->explanation)
        explanation_render(&out, &style, view->explanation, &view->progress);
    else
        scores_render(&out, &style, view, rows);
    return output_text(&out);
}

static bool read_options(const cli_args *args, score_options *options, scores_rows *rows,
                         errinfo *err) {
    *options = (score_options){.pattern = cli_value(args, "pattern"),
                               .metric = cli_value(args, "metric"),
                               .goal = cli_value(args, "goal")};
    if (options->goal && !str_equal(options->goal, "min") && !str_equal(options->goal, "max"))
        return error_usage(err, "--goal is min or max, not `%s`", options->goal);
    if (cli_flag(args, "csv") && cli_flag(args, "json"))
        return error_usage(err, "choose either --csv or --json");
    if (cli_flag(args, "csv") && cli_flag(args, "explain"))
        return error_usage(err, "choose either --csv or --explain");
    rows->by_epoch = cli_flag(args, "epochs");
    rows->last = rows->by_epoch || cli_flag(args, "csv") ? -1 : DEFAULT_ROWS;
    if (!cli_count(args, "points", &rows->last, err))
        return false;
    if (rows->by_epoch)
        options->detail = SCORE_KEEP_EPOCHS;
    else if (rows->last < 0 || rows->last > SCORE_WHOLE_TAIL)
        options->detail = SCORE_KEEP_ALL;
    return true;
}

/* NULL without --explain. */
static const score_explanation *explain_if_asked(const cli_args *args, score_reader *reader,
                                                 score_explanation *explanation) {
    if (!reader || !cli_flag(args, "explain"))
        return NULL;
    score_reader_explain(reader, explanation);
    return explanation;
}

static int show_file(const cli_args *args, const score_options *options, scores_rows rows) {
    const char *path = cli_word(args, 0);
    errinfo err;
    AUTO(score_reader_free) score_reader *reader = score_reader_new(options, &err);
    AUTO(explanation_free) score_explanation kinds = {0};
    const score_explanation *explanation = explain_if_asked(args, reader, &kinds);
    logfile_ending ending = {0};
    if (!reader || !logfile_read(path, reader, &ending, &err))
        return output_error(&err);
    const char *source = str_equal(path, "-") ? "standard input" : path;
    if (ending.cut_short)
        output_warning("%s is cut short; this is what it holds so far", source);
    warn_of_damage(source, ending.events.damaged);
    if (ending.events.runs > 1)
        output_warning("%s holds %zu folders of event files, read as restarts of one run; name one "
                       "to read it alone",
                       source, ending.events.runs);
    AUTO_HISTORY history = score_reader_history(reader);
    scores_view view = {source, score_reader_progress(reader), &history, ending.failure,
                        explanation};
    warn_of_gaps(args, &view, rows);
    return show(args, &view, rows);
}

static diagnosis failure_of(const run *r, const run_summary *summary) {
    diagnosis failure = {.cause = summary->failure ? diagnose_cause_named(summary->failure) : NULL};
    const run_attempt *last = run_state_last_attempt(&r->state);
    if (last && failure.cause && str_equal(last->cause, failure.cause->name))
        STR_COPY(failure.evidence, last->evidence);
    return failure;
}

static int show_run(const cli_args *args, const char *id, const score_options *options,
                    scores_rows rows) {
    errinfo err;
    AUTO_RUN r = {0};
    AUTO(feed_close) run_feed *feed =
        run_find_training(&r, id, &err) ? feed_open_with(&r, options, &err) : NULL;
    if (!feed)
        return output_error(&err);
    AUTO(explanation_free) score_explanation kinds = {0};
    const score_explanation *explanation = explain_if_asked(args, feed_reader(feed), &kinds);
    AUTO_SUMMARY summary = {0};
    status_of_run(r.id, &summary);
    run_refresh(&r);
    if (run_status_has_ended(summary.status))
        feed_finish(feed, &r);
    else
        feed_read(feed, &r, SIZE_MAX);
    warn_of_damage(r.id, score_sources_damaged(feed_sources(feed)));
    AUTO_HISTORY history = score_reader_history(feed_reader(feed));
    AUTO_FREE char *name = cli_flag(args, "json") ? str_dup(r.id) : naming_message(r.id);
    scores_view view = {name, score_reader_progress(feed_reader(feed)), &history,
                        failure_of(&r, &summary), explanation};
    /* Only the supervisor has seen when each line came. */
    view.progress.steps_per_second = summary.steps_per_second;
    view.progress.eta = summary.eta;
    if (r.state.attempt_count)
        warn_of_gaps(args, &view, rows);
    else
        output_notice("%s has not started", r.id);
    return show(args, &view, rows);
}

static int run_scores(const cli_args *args) {
    errinfo err;
    score_options options;
    scores_rows rows;
    if (!read_options(args, &options, &rows, &err))
        return output_error(&err);
    const char *word = cli_word(args, 0);
    if (word && (str_equal(word, "-") || strchr(word, '/')))
        return show_file(args, &options, rows);
    AUTO_FREE char *id = run_resolve(word, &err);
    if (id)
        return show_run(args, id, &options, rows);
    if (word && file_exists(word))
        return show_file(args, &options, rows);
    if (word)
        error_append(&err, "Nor is there a file of that name.");
    return output_error(&err);
}

const cli_command command_scores = {
    .name = "scores",
    .usage = "[RUN|PATH|-]",
    .summary = "Show the scores and the loss curve of a run or of any log file",
    .details =
        "PATH is a log, a table, a TensorBoard event file or a folder of event files. The format\n"
        "is detected. A file may be compressed with gzip; - reads standard input. If the log\n"
        "ends in a failure, its cause is named. Write ./NAME for a file named as a run is.",
    .options =
        (const cli_option[]){
            {"points", 'n', "N", "List the last N points instead of ten"},
            {"epochs", 0, NULL, "List each epoch's last values instead"},
            {"csv", 0, NULL, "Print every point as CSV, and nothing else"},
            {"explain", 0, NULL, "Show which lines gave which scores, and why others gave none"},
            {"pattern", 0, "REGEX", "Read scores by its named groups, as score.pattern does"},
            {"metric", 0, "NAME", "The score that \"best\" goes by"},
            {"goal", 0, "min|max", "Which way that score improves"},
            {0},
        },

    .max_words = 1,
    .reports = true,
    .run = run_scores,
};
