#include "view/pull.h"
#include "base/str.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "pull/host.h"
#include "pull/locate.h"
#include "pull/location.h"
#include "remote/own_runs.h"
#include "remote/pool.h"

#include <signal.h>

typedef struct {
    remote_meter meter; /* first, because it is the observer's context */
    const cli_args *args;
    json_t *pulled;
} pull_report;

static void show_delivery(void *context, const pull_delivery *delivery) {
    pull_report *report = context;
    AUTO_BUFFER out = {0};
    report->meter = (remote_meter){0};
    if (!cli_flag(report->args, "json")) {
        view_pull_delivery(&out, delivery);
    } else if (cli_flag(report->args, "follow")) {
        AUTO_JSON *line = json_pack("{s[o]}", "pulled", view_pull_delivery_json(delivery));
        jsonx_dump(&out, line);
        buffer_add_char(&out, '\n');
    } else {
        json_array_append_new(report->pulled, view_pull_delivery_json(delivery));
    }
    output_text(&out);
}

/* Leaves *place as {0} unless the first word names a host. */
static bool read_place(const cli_args *args, const settings *s, location *place, errinfo *err) {
    const char *first = cli_word(args, 0);
    const char *host = cli_value(args, "host");
    if (!first || !location_parse(first, place, err))
        return !first;
    if (place->is_url || !place->alias)
        return true;
    bool is_name = host ? !str_equal(place->alias, host)
                        : place->may_be_name && !host_is_familiar(s, place->alias);
    if (is_name || cli_value(args, "run"))
        location_free(place);
    return true;
}

/* Says how to get the other reading of a word with a colon in it. */
static void explain_colon(const cli_args *args, const settings *s, const location *place,
                          errinfo *err) {
    const char *first = cli_word(args, 0);
    AUTO_LOCATION written = {0};
    if (!first || cli_value(args, "host") || cli_value(args, "run") ||
        !location_parse(first, &written, NULL) || !written.alias || written.is_url)
        return;
    if (!place->alias)
        error_append(err, "If %s is a host, write %s:./%s", written.alias, written.alias,
                     written.path);
    else if (connection_was_lost(err) && !host_is_familiar(s, place->alias))
        error_append(err, "If %s is the name of a checkpoint, write ./%s", first, first);
}

static bool read_request(const cli_args *args, const location *place, pull_request *request,
                         errinfo *err) {
    bool best = cli_flag(args, "best");
    bool chooses = best || cli_flag(args, "latest");
    candidate_query *query = &request->query;
    *query = (candidate_query){.run = cli_value(args, "run"), .follows = cli_flag(args, "follow")};
    request->force = cli_flag(args, "force");
    if (best && cli_flag(args, "latest"))
        return error_usage(err, "give --latest or --best, not both");
    const char *first = cli_word(args, 0);
    request->path = place->path;
    request->path_is_from_url = place->is_url;
    size_t used = first && (place->alias || !chooses);
    query->name = used && !place->alias ? first : NULL;
    query->want = best ? WANT_BEST : used && !chooses ? WANT_NAMED : WANT_LATEST;
    request->dest = cli_word(args, used) ? cli_word(args, used) : "models/";
    if (!first && !chooses && !query->follows && !query->run)
        error_usage(err, "pull needs to know which checkpoint");
    else if (args->words.count > used + 1)
        error_usage(err, "--%s takes the place of a name", best ? "best" : "latest");
    else if (str_equal(first, "") || !*request->dest)
        error_usage(err, "a name cannot be empty");
    else
        return true;
    return error_hint(err, "Usage: runner pull %s", args->command->usage);
}

static int run_pull(const cli_args *args) {
    errinfo err;
    pull_request request = {.search_own_runs = candidates_in_runs};
    AUTO_LOCATION place = {0};
    AUTO_SETTINGS *s = remote_settings(args, &err);
    if (!s || !read_place(args, s, &place, &err) || !read_request(args, &place, &request, &err))
        return output_error(&err);
    /* A limit on file sizes is then an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    const char *run = request.query.run;
    AUTO_FREE char *of_run = run ? remote_split_run(run, &request.query.run) : NULL;
    const char *alias = place.alias ? place.alias : of_run ? of_run : cli_value(args, "host");
    if (pool_is_named(alias)) {
        error_usage(&err, "pull takes one host; name a run as --run ALIAS:ID");
        return output_error(&err);
    }
    if (!alias && !str_is_empty(settings_text(s, "remote.host")))
        alias = settings_text(s, "remote.host");
    AUTO_PEER *host = remote_peer(s, alias, &err);
    AUTO_JSON *result = json_pack("{s[]}", "pulled");
    pull_report report = {.args = args, .pulled = json_object_get(result, "pulled")};
    pull_observer observer = {remote_observer(&report.meter), show_delivery};
    if (!host || !pull(host->settings, host->link, &request, &observer, &err)) {
        explain_colon(args, s, &place, &err);
        return output_error(&err);
    }
    return json_array_size(report.pulled) ? output_json(result) : EXIT_OK;
}

const cli_command command_pull = {
    .name = "pull",
    .usage = "NAME|ALIAS:PATH|--latest|--best [DEST]",
    .summary = "Copy a checkpoint here, from a run or an SSH host",
    .details = "NAME is looked for in the runs of --host, of remote.host or else of this machine;\n"
               "with remote.models set, in that folder of the host. DEST is models/ unless given.\n"
               "scp://[USER@]HOST[:PORT]/PATH stands for ALIAS:PATH, and ./NAME is always a name.\n"
               "A copy gets its name only once it is whole and verified, and one that was cut\n"
               "short resumes. Words such as remote.sshConfig=FILE set the remote.* keys.",
    .options =
        (const cli_option[]){
            {"latest", 0, NULL, "Take the newest good checkpoint"},
            {"best", 0, NULL, "Take the one with the best score"},
            {"run", 0, "RUN", "Look only in that run or sweep"},
            {"follow", 0, NULL, "Keep pulling new ones until the run ends"},
            {"force", 0, NULL, "Replace a different file of the same name"},
            {0},
        },
    .max_words = 2,
    .reports = true,
    .handles_host = true,
    .run = run_pull,
};

static int show_digest(const char *path) {
    AUTO_FREE char *sha256 = candidate_recorded_digest(path);
    AUTO_JSON *answer = json_pack("{so}", "sha256", jsonx_text(sha256));
    return output_json(answer);
}

static int run_locate(const cli_args *args) {
    if (cli_flag(args, "digest"))
        return show_digest(cli_value(args, "digest"));
    candidate_query query = {WANT_LATEST, cli_value(args, "name"), cli_value(args, "run"),
                             cli_flag(args, "follow")};
    if (query.name || cli_flag(args, "best"))
        query.want = query.name ? WANT_NAMED : WANT_BEST;
    errinfo err;
    AUTO_CANDIDATES list = {0};
    if (!candidates_in_runs(&query, &list, &err))
        return output_error(&err);
    AUTO_JSON *answer = candidate_list_to_json(&list);
    return output_json(answer);
}

const cli_command command_locate = {
    .name = LOCATE_COMMAND,
    .usage = "",
    .options =
        (const cli_option[]){
            {"name", 0, "NAME", "The checkpoint of that name, not the latest"},
            {"best", 0, NULL, "The one with the best score, not the latest"},
            {"run", 0, "RUN", "Look only in that run or sweep"},
            {"follow", 0, NULL, "Without --run, look only in the newest run"},
            {"digest", 0, "PATH", "Only the SHA-256 that was recorded for that file or folder"},
            {0},
        },
    .run = run_locate,
};
