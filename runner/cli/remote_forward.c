/* --host for the commands that know nothing of it. */
#include "base/str.h"
#include "cli/caller.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "export/tensorboard.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/forward.h"
#include "remote/install.h"

#include <string.h>
#include <unistd.h>

static void add_words(strvec *words, const cli_args *args) {
    if (!args->command->takes_tail && args->words.count)
        strvec_add(words, "--");
    strvec_extend(words, &args->words);
    if (args->tail.count)
        strvec_add(words, "--");
    strvec_extend(words, &args->tail);
}

static bool needs_terminal(const cli_args *args) {
    return str_equal(args->command->name, "watch") && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
}

static void abandon(const char *alias) {
    errinfo err;
    error_fail(&err, "interrupted, but the command on %s could not be told in time", alias);
    error_hint(&err, "Runs there may go on: `runner status --host %s` shows them.", alias);
    _exit(output_error(&err));
}

int remote_hand_over(peer *host, const cli_args *args, json_t *start, bool qualifies,
                     errinfo *err) {
    AUTO(forward_command_free) forward_command command = {
        .start = start, .qualifies = qualifies, .abandon = abandon};
    caller_describe_terminal(&command.env);
    strvec_add(&command.words, FORWARD_FOLLOW_COMMAND);
    if (cli_flag(args, "detach"))
        strvec_add(&command.words, "--detach");
    if (cli_flag(args, "json"))
        strvec_add(&command.words, "--json");
    command.reconnects = !cli_flag(args, "dry-run") && !str_equal(args->command->name, "config");
    return forward_run(host, &command, err);
}

/* `output` is the local, absolute path of --output, and `dir` its stand-in folder; or both NULL. */
static int run_there(const cli_args *args, peer *host, const char *output, const char *dir,
                     bool qualifies, errinfo *err) {
    static const char *const followers[] = {"logs", "wait", "watch", NULL};
    AUTO(forward_command_free) forward_command command = {
        .dir = dir,
        .needs_terminal = needs_terminal(args),
        .reconnects = str_is_one_of(args->command->name, followers),
        .qualifies = qualifies,
        .abandon = abandon};
    command.reads_input = strvec_contains(&args->words, "-") ||
                          (args->tail.count && str_equal(args->command->name, "energy"));
    if (!command.needs_terminal)
        caller_describe_terminal(&command.env);
    else if (!str_is_empty(getenv("NO_COLOR")))
        strvec_add(&command.env, "NO_COLOR=1");
    strvec_add(&command.words, args->command->name);
    remote_add_options(&command.words, args, output ? path_name(output) : NULL);
    add_words(&command.words, args);
    return forward_run(host, &command, err);
}

static int run_and_collect(const cli_args *args, peer *host, bool qualifies, errinfo *err) {
    const char *typed = cli_value(args, "output");
    if (!typed && str_equal(args->command->name, "report"))
        typed = "report.html";
    if (str_is_empty(typed) ||
        str_is_one_of(typed, (const char *[]){"-", "/dev/stdout", "/dev/null", NULL}))
        return run_there(args, host, NULL, NULL, qualifies, err);
    AUTO_FREE char *output = path_canonical(typed);
    AUTO_FREE char *dir = forward_prepare_output(host->link, output, err);
    if (!dir)
        return -1;
    int status = run_there(args, host, output, dir, qualifies, err);
    remote_meter meter = {0};
    fetch_observer observer = remote_observer(&meter);
    if ((status == EXIT_OK || status == FORWARD_UNFINISHED) &&
        !forward_collect_output(host->link, dir, output, &observer, tensorboard_supersede, err))
        status = -1;
    output_progress(NULL);
    forward_remove_output(host->link, dir);
    return status;
}

static bool goes_on(const cli_args *args, peer *host, int status, const errinfo *err) {
    if (!cli_flag(args, "follow") || !cli_flag(args, "output"))
        return false;
    bool is_cut = status < 0 && connection_was_lost(err) && host->has_logged_in;
    if (is_cut && !host->failed_logins)
        output_notice("%s; trying again", err->text);
    host->failed_logins = is_cut;
    if (is_cut)
        peer_hang_up(host);
    return is_cut || status == FORWARD_UNFINISHED;
}

static int install(const cli_args *args, connection *host) {
    errinfo err;
    AUTO_STRVEC installed = {0};
    if (!install_on_host(host, &installed, &err))
        return output_error(&err);
    if (cli_flag(args, "json")) {
        AUTO_JSON *result = json_pack("{so}", "installed", jsonx_texts(&installed));
        return output_json(result);
    }
    AUTO_BUFFER out = {0};
    for (size_t i = 0; i < installed.count; i++)
        buffer_addf(&out, "installed %s:%s\n", connection_alias(host), installed.items[i]);
    return output_text(&out);
}

int remote_forward(const cli_args *args, bool qualifies) {
    errinfo err;
    const char *alias = cli_value(args, "host");
    AUTO_SETTINGS *s = remote_settings(args, &err);
    AUTO_PEER *host = s ? peer_new(s, remote_options(alias, needs_terminal(args)), &err) : NULL;
    if (!host)
        return output_error(&err);
    if (cli_flag(args, "install"))
        return install(args, host->link);
    int status = run_and_collect(args, host, qualifies, &err);
    while (goes_on(args, host, status, &err)) {
        clock_sleep(REMOTE_FOLLOW_SECONDS);
        status = run_and_collect(args, host, qualifies, &err);
    }
    return status < 0 ? output_error(&err) : status;
}
