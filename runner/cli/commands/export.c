#include "base/str.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/subjects.h"
#include "export/prometheus.h"
#include "export/tensorboard.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"

#include <inttypes.h>

static const double follow_seconds = 1;

typedef struct {
    strvec words; /* the RUN arguments */
    const char *path;
    bool follow;
} export_request;

static bool write_prometheus(const export_request *asked, errinfo *err) {
    bool is_folder = file_is_dir(asked->path) || str_ends_with(asked->path, "/");
    AUTO_FREE char *path = is_folder ? path_join(asked->path, "runner.prom") : str_dup(asked->path);
    AUTO_STRVEC named = {0};
    if (asked->words.count && !subjects_resolve(&asked->words, &named, err))
        return false;
    for (;; clock_sleep(follow_seconds)) {
        bool is_last = !asked->follow || (named.count && subjects_have_ended(&named));
        AUTO_STRVEC ids = {0};
        subjects_expand(&named, &ids);
        AUTO_SUMMARY_LIST runs =
            named.count ? status_of_these(&ids) : status_of_runs(STATUS_RECENT);
        AUTO_BUFFER text = {0};
        prometheus_render(&text, &runs);
        /* While the runs are away, a file that is kept current keeps its last figures. */
        if (status_is_complete(&runs, err) ? !subjects_write(path, &text, err) : is_last)
            return false;
        if (is_last)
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
    is_last = is_last || !status_of_run(id, &summary) || run_status_has_ended(summary.status);
    if (!*export || !tensorboard_update(*export, err))
        return error_wrap(err, "cannot export %s", id);
    if (is_last) {
        AUTO_FREE char *folder = path_join(dir, id);
        output_notice("%s: %" PRId64 " scores in %s", id, tensorboard_score_count(*export), folder);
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

static bool write_tensorboard(const export_request *asked, errinfo *err) {
    AUTO_STRVEC named = {0};
    if (str_equal(asked->path, "-") || !*asked->path)
        return error_usage(err, "TensorBoard reads folders: name one, as in -o tb");
    if (!subjects_resolve(&asked->words, &named, err))
        return false;
    AUTO(followed_runs_free) followed_runs followed = {0};
    for (;; clock_sleep(follow_seconds)) {
        bool is_last = !asked->follow || subjects_have_ended(&named);
        if (!update_runs(asked->path, &named, is_last, &followed, err))
            return false;
        if (is_last)
            return true;
    }
}

static int run_export(const cli_args *args) {
    const char *format = cli_word(args, 0);
    export_request asked = {.path = cli_value(args, "output"), .follow = cli_flag(args, "follow")};
    for (size_t i = 1; i < args->words.count; i++)
        strvec_add(&asked.words, args->words.items[i]);
    errinfo err;
    bool tensorboard = str_equal(format, "tensorboard");
    bool ok = false;
    if (!tensorboard && !str_equal(format, "prometheus"))
        error_usage(&err, "export writes tensorboard or prometheus, not '%s'", format);
    else if (!asked.path)
        error_usage(&err, "export needs a place to write to: -o %s",
                    tensorboard ? "FOLDER" : "FILE.prom");
    else
        ok = tensorboard ? write_tensorboard(&asked, &err) : write_prometheus(&asked, &err);
    strvec_free(&asked.words);
    return ok ? EXIT_OK : output_error(&err);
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
