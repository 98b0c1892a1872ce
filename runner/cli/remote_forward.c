/* --host for the commands that know nothing of it. */
#include "base/str.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/forward.h"
#include "remote/install.h"

#include <string.h>
#include <unistd.h>

/* The command writes into pipes, so that its two streams stay apart and free of the login's banner,
 * and is told what they lead to: "COLUMNS COLOUR UNICODE", with 0 columns off a terminal. */
static const char *const style_variables[] = {
    [STDOUT_FILENO] = "RUNNER_STDOUT_STYLE", [STDERR_FILENO] = "RUNNER_STDERR_STYLE"};

static void describe_styles(strvec *env) {
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        view_style style = style_of_stream(fd);
        strvec_addf(env, "%s=%zu %d %d", style_variables[fd], style.width, style.colour,
                    style.unicode);
    }
}

void remote_adopt_styles(void) {
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        const char *described = getenv(style_variables[fd]);
        if (!described)
            continue;
        AUTO_STRVEC fields = {0};
        int64_t width = 0;
        strvec_split(&fields, described, " ");
        if (fields.count >= 3 && number_parse_int(fields.items[0], &width) && width >= 0 &&
            width <= UINT16_MAX)
            style_override(fd, (view_style){.terminal = width > 0,
                                            .colour = str_equal(fields.items[1], "1"),
                                            .unicode = str_equal(fields.items[2], "1"),
                                            .width = (size_t)width});
        unsetenv(style_variables[fd]);
    }
}

static bool takes_value(const cli_command *command, const char *name) {
    const cli_option *option = NULL;
    for (size_t i = 0; (option = cli_option_at(command, i)); i++)
        if (str_equal(option->name, name))
            return option->value != NULL;
    return false;
}

/* `output`, unless NULL, stands for the value of --output. */
static void add_options(strvec *words, const cli_args *args, const char *output) {
    for (size_t i = 0; i < args->options.count; i++) {
        const char *option = args->options.items[i];
        AUTO_FREE char *name = str_ndup(option, strcspn(option, "="));
        if (output && str_equal(name, "output"))
            strvec_addf(words, "--output=%s", output);
        else if (!str_equal(name, "host"))
            strvec_addf(words, "--%s", takes_value(args->command, name) ? option : name);
    }
}

/* The word that is CONFIG, or NULL. One that is not here is taken to be the host's. */
static const char *local_config(const cli_args *args) {
    static const char *const takers[] = {"train", "sweep", "config", NULL};
    for (size_t i = 0; str_is_one_of(args->command->name, takers) && i < args->words.count; i++) {
        const char *word = args->words.items[i];
        if (file_exists(word))
            return word;
        if (!strchr(word, '='))
            break;
    }
    return NULL;
}

static bool add_words(strvec *words, const cli_args *args, const settings *s, connection *host,
                      errinfo *err) {
    const char *config = local_config(args);
    if (!args->command->takes_tail && args->words.count)
        strvec_add(words, "--");
    for (size_t i = 0; i < args->words.count; i++) {
        const char *word = args->words.items[i];
        char *sent = word == config ? forward_send_config(host, s, word, err) : str_dup(word);
        if (!sent)
            return false;
        strvec_adopt(words, sent);
    }
    if (args->tail.count)
        strvec_add(words, "--");
    strvec_extend(words, &args->tail);
    return true;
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

/* `output` is the local, absolute path of --output, and `dir` its stand-in folder; or both NULL. */
static int run_there(const cli_args *args, const settings *s, connection *host, const char *output,
                     const char *dir, errinfo *err) {
    AUTO(forward_command_free) forward_command command = {
        .dir = dir, .needs_terminal = needs_terminal(args), .abandon = abandon};
    command.reads_input = strvec_contains(&args->words, "-") ||
                          (args->tail.count && str_equal(args->command->name, "energy"));
    if (!command.needs_terminal)
        describe_styles(&command.env);
    else if (!str_is_empty(getenv("NO_COLOR")))
        strvec_add(&command.env, "NO_COLOR=1");
    strvec_add(&command.words, args->command->name);
    add_options(&command.words, args, output ? path_name(output) : NULL);
    return add_words(&command.words, args, s, host, err) ? forward_run(host, s, &command, err) : -1;
}

static int run_and_collect(const cli_args *args, const settings *s, connection *host,
                           errinfo *err) {
    const char *typed = cli_value(args, "output");
    if (str_is_empty(typed) ||
        str_is_one_of(typed, (const char *[]){"-", "/dev/stdout", "/dev/null", NULL}))
        return run_there(args, s, host, NULL, NULL, err);
    AUTO_FREE char *output = path_canonical(typed);
    AUTO_FREE char *dir = forward_prepare_output(host, output, err);
    if (!dir)
        return -1;
    int status = run_there(args, s, host, output, dir, err);
    remote_meter meter = {0};
    fetch_observer observer = remote_observer(&meter);
    if (status == EXIT_OK && !forward_collect_output(host, dir, output, &observer, err))
        status = -1;
    output_progress(NULL);
    forward_remove_output(host, dir);
    return status;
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

int remote_forward(const cli_args *args) {
    errinfo err;
    AUTO_SETTINGS *s = remote_settings(args, local_config(args), &err);
    AUTO_CONNECTION *host =
        s ? remote_connect(s, cli_value(args, "host"), needs_terminal(args), &err) : NULL;
    if (!host)
        return output_error(&err);
    if (cli_flag(args, "install"))
        return install(args, host);
    int status = run_and_collect(args, s, host, &err);
    return status < 0 ? output_error(&err) : status;
}
