#include "cli/export.h"
#include "base/str.h"
#include "cli/caller.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/subjects.h"
#include "export/prometheus.h"
#include "export/tensorboard.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/forward.h"

#include <inttypes.h>

static const double follow_seconds = 1;

typedef struct {
    strvec words; /* the RUN arguments */
    const char *path;
    bool follow;
    bool is_unfinished; /* it is followed by a caller, which has to ask again */
} export_request;

static bool waits_for_more(export_request *asked) {
    asked->is_unfinished = caller_collects();
    if (!asked->is_unfinished)
        clock_sleep(follow_seconds);
    return !asked->is_unfinished;
}

bool export_write_metrics(const char *path, const summary_list *runs, errinfo *err) {
    bool is_folder = file_is_dir(path) || str_ends_with(path, "/");
    AUTO_FREE char *file = is_folder ? path_join(path, "runner.prom") : str_dup(path);
    AUTO_BUFFER text = {0};
    prometheus_render(&text, runs);
    return subjects_write(file, &text, err);
}

static bool write_prometheus(export_request *asked, errinfo *err) {
    AUTO_STRVEC named = {0};
    if (asked->words.count && !subjects_resolve(&asked->words, &named, err))
        return false;
    for (;;) {
        bool is_last = !asked->follow || (named.count && subjects_have_ended(&named));
        AUTO_STRVEC ids = {0};
        subjects_expand(&named, &ids);
        AUTO_SUMMARY_LIST runs =
            named.count ? status_of_these(&ids) : status_of_runs(STATUS_RECENT);
        /* While the runs are away, a file that is kept current keeps its last figures. */
        if (status_is_complete(&runs, err) ? !export_write_metrics(asked->path, &runs, err)
                                           : is_last)
            return false;
        if (is_last || !waits_for_more(asked))
            return true;
    }
}

typedef struct {
    strvec ids;
    tensorboard_export **exports; /* one for each; NULL once it is complete */
} followed_runs;

static void followed_runs_free(followed_runs *followed) {
    for (size_t i = 0; i < followed->ids.count; i++)
        tensorboard_close(&followed->exports[i]);
    free(followed->exports);
    strvec_free(&followed->ids);
}

static bool update_run(const char *dir, const char *id, bool is_last, tensorboard_export **export,
                       errinfo *err) {
    AUTO_SUMMARY summary = {0};
    is_last = is_last || (!caller_collects() &&
                          (!status_of_run(id, &summary) || run_status_has_ended(summary.status)));
    if (!*export || !tensorboard_update(*export, err))
        return error_wrap(err, "cannot export %s", id);
    if (is_last) {
        AUTO_FREE char *folder = path_join(dir, id);
        AUTO_FREE char *place = caller_collects() ? str_dup("") : str_format(" in %s", folder);
        output_notice("%s: %" PRId64 " scores%s", id, tensorboard_score_count(*export), place);
        tensorboard_close(export);
    }
    return true;
}

static bool update_runs(const char *dir, const strvec *named, bool is_last, followed_runs *followed,
                        errinfo *err) {
    for (size_t i = 0; i < followed->ids.count; i++)
        if (followed->exports[i] &&
            !update_run(dir, followed->ids.items[i], is_last, &followed->exports[i], err))
            return false;
    AUTO_STRVEC ids = {0};
    subjects_expand(named, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        size_t at = followed->ids.count;
        if (strvec_contains(&followed->ids, ids.items[i]))
            continue;
        strvec_add(&followed->ids, ids.items[i]);
        followed->exports = mem_extend(followed->exports, at, sizeof *followed->exports);
        followed->exports[at] = tensorboard_open(ids.items[i], dir, err);
        if (!update_run(dir, ids.items[i], is_last, &followed->exports[at], err))
            return false;
    }
    return true;
}

static bool write_tensorboard(export_request *asked, errinfo *err) {
    AUTO_STRVEC named = {0};
    if (!subjects_resolve(&asked->words, &named, err))
        return false;
    AUTO(followed_runs_free) followed_runs followed = {0};
    for (;;) {
        bool is_last = !asked->follow || subjects_have_ended(&named);
        if (!update_runs(asked->path, &named, is_last, &followed, err))
            return false;
        if (is_last || !waits_for_more(asked))
            return true;
    }
}

bool export_is_for_tensorboard(const cli_args *args) {
    return str_equal(cli_word(args, 0), "tensorboard");
}

bool export_check(const cli_args *args, errinfo *err) {
    const char *format = cli_word(args, 0), *path = cli_value(args, "output");
    bool tensorboard = export_is_for_tensorboard(args);
    if (!tensorboard && !str_equal(format, "prometheus"))
        return error_usage(err, "export writes tensorboard or prometheus, not '%s'", format);
    if (!path)
        return error_usage(err, "export needs a place to write to: -o %s",
                           tensorboard ? "FOLDER" : "FILE.prom");
    return !tensorboard || (*path && !str_equal(path, "-")) ||
           error_usage(err, "TensorBoard reads folders: name one, as in -o tb");
}

static int run_export(const cli_args *args) {
    export_request asked = {.path = cli_value(args, "output"), .follow = cli_flag(args, "follow")};
    for (size_t i = 1; i < args->words.count; i++)
        strvec_add(&asked.words, args->words.items[i]);
    errinfo err;
    bool ok =
        export_check(args, &err) &&
        (export_is_for_tensorboard(args) ? write_tensorboard : write_prometheus)(&asked, &err);
    strvec_free(&asked.words);
    return !ok ? output_error(&err) : asked.is_unfinished ? FORWARD_UNFINISHED : EXIT_OK;
}

const cli_command command_export = {
    .name = "export",
    .usage = "tensorboard|prometheus [RUN...] -o PATH",
    .summary = "Write runs as files for TensorBoard or Prometheus",
    .details = "tensorboard writes a folder for each run under PATH; without RUN, the newest.\n"
               "prometheus writes one file for node_exporter's textfile collector; without RUN,\n"
               "of the active and recent runs.",
    .options =
        (const cli_option[]){
            {"output", 'o', "PATH", "The folder or the file to write"},
            {"follow", 'f', NULL, "Keep it current while the runs go on"},
            {0},
        },
    .min_words = 1,
    .max_words = CLI_ANY_NUMBER,
    .run = run_export,
};
