#include "remote/forward.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/random.h"
#include "os/signals.h"
#include "pull/host.h"
#include "pull/inventory.h"
#include "remote/interrupts.h"
#include "remote/marks.h"
#include "ssh/shell.h"
#include "text/quote.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { INPUT_CHUNK = 64 << 10, KILLED_BY_SIGNAL = 255, LONGEST_PAUSE = 10, MOST_STARTS = 10 };

/* What outlasts a lost link. */
typedef struct {
    const forward_command *command;
    char token[sizeof(uint64_t) * 2 + 1];
    json_t *place;
    bool is_unmarked; /* output was shown that no place accounts for */
    int failures;     /* of logins, in a row */
} progress;

/* One process of the command. */
typedef struct {
    peer *host;
    progress *so_far;
    interrupts *signals;
    int last_signal;
    bool input_open;
    buffer input; /* read, and not yet sent */
    mark_reader output, errors;
    bool had_output;
    buffer complaint; /* the start of its errors */
} relay;

static void relay_free(relay *r) {
    shell_stop(&r->host->session);
    interrupts_release(&r->signals);
    buffer_free(&r->input);
    buffer_free(&r->output.held);
    buffer_free(&r->errors.held);
    buffer_free(&r->complaint);
}

void forward_command_free(forward_command *command) {
    strvec_free(&command->words);
    strvec_free(&command->env);
}

static void list_variables(const peer *host, const progress *so_far, strvec *env) {
    AUTO_JSON *caller = json_pack("{sosbso*}", "alias", jsonx_text(peer_alias(host)), "qualifies",
                                  so_far->command->qualifies, "place", json_incref(so_far->place));
    AUTO_BUFFER text = {0};
    if (so_far->command->reconnects)
        jsonx_set_text(caller, "token", so_far->token);
    if (so_far->command->dir)
        jsonx_set(caller, "collects", json_true());
    jsonx_dump(&text, caller);
    strvec_extend(env, &so_far->command->env);
    strvec_assign(env, FORWARD_CALLER_VARIABLE, text.data);
}

static char *script_for(const peer *host, const progress *so_far) {
    const forward_command *command = so_far->command;
    AUTO_BUFFER script = {0};
    AUTO_STRVEC env = {0};
    /* A start that was cut short may not have made remote.dir, and ALIAS:ID has no need of it. */
    (command->start || command->qualifies ? host_add_lenient_prologue
                                          : host_add_prologue)(&script, host->settings);
    if (command->dir) {
        buffer_add_text(&script, "cd ");
        quote_shell(&script, command->dir);
        buffer_add_text(&script, " || exit\n");
    }
    list_variables(host, so_far, &env);
    for (size_t i = 0; i < env.count; i++) {
        buffer_add_text(&script, "export ");
        quote_shell(&script, env.items[i]);
        buffer_add_char(&script, '\n');
    }
    buffer_add_text(&script, "exec \"$runner\" ");
    quote_shell_words(&script, &command->words);
    return buffer_take(&script);
}

/* Returns whether more could be passed at once. */
static bool pass_input(relay *r) {
    if (!r->input_open)
        return false;
    if (!r->input.length && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) > 0) {
        ssize_t got = read(STDIN_FILENO, buffer_reserve(&r->input, INPUT_CHUNK), INPUT_CHUNK);
        buffer_grew(&r->input, got > 0 ? (size_t)got : 0);
        r->input_open = got > 0;
    }
    int64_t sent =
        r->input.length ? stream_send(r->host->session.stream, r->input.data, r->input.length) : 0;
    r->input_open = r->input_open && sent >= 0;
    if (!r->input_open)
        stream_end_input(r->host->session.stream);
    buffer_consume(&r->input, sent > 0 ? (size_t)sent : 0);
    return sent > 0;
}

/* The pid is the command's for as long as its stream is open. Where a login has room for one
 * stream only, the signal goes over a second login, since the command may end with the first. */
static bool pass_signal(relay *r, int number, errinfo *err) {
    r->last_signal = number;
    if (!r->host->session.pid.known)
        return error_fail(err, "interrupted");
    AUTO_FREE char *script =
        str_format("kill -s %s %" PRId64, signals_name(number), r->host->session.pid.value);
    AUTO_SPAWN_RESULT result = {0};
    if (shell_run(r->host->link, script, NULL, &result, err))
        return true;
    /* A new login may ask questions, and the next Ctrl-C ends it. */
    interrupts_release(&r->signals);
    AUTO_CONNECTION *second = connection_twin(r->host->link, err);
    if (!second || !shell_run(second, script, NULL, &result, err))
        return false;
    r->signals = interrupts_catch(r->so_far->command->abandon, peer_alias(r->host));
    return true;
}

static bool pass_output(relay *r, int fd, mark_reader *from, bool is_last, errinfo *err) {
    enum { COMPLAINT_BYTES = 200 };
    AUTO_BUFFER bytes = {0};
    marks_release(from, r->so_far->token, &bytes, &r->so_far->place);
    if (is_last)
        buffer_add(&bytes, from->held.data, from->held.length);
    r->had_output |= bytes.length > 0;
    r->so_far->is_unmarked |= fd == STDOUT_FILENO && bytes.length && !from->has_marks;
    if (fd == STDERR_FILENO && r->complaint.length < COMPLAINT_BYTES)
        buffer_addf(&r->complaint, "%.*s", COMPLAINT_BYTES, buffer_text(&bytes));
    return file_write_all(fd, bytes.data, bytes.length) ||
           error_system(err, "cannot write the output");
}

static bool pass_both(relay *r, bool is_last, errinfo *err) {
    return pass_output(r, STDERR_FILENO, &r->errors, is_last, err) &&
           pass_output(r, STDOUT_FILENO, &r->output, is_last, err);
}

static int relay_until_end(relay *r, errinfo *err) {
    shell_session *session = &r->host->session;
    r->signals = interrupts_catch(r->so_far->command->abandon, peer_alias(r->host));
    if (!r->input_open)
        stream_end_input(session->stream);
    stream_event event = STREAM_IDLE;
    while (event < STREAM_END) {
        int number = interrupts_next(r->signals);
        if (number && !pass_signal(r, number, err)) {
            /* The user has asked for an end, so no new link is tried. */
            err->system = 0;
            error_hint(err, "Runs there go on: `runner status --host %s` shows them.",
                       peer_alias(r->host));
            return -1;
        }
        double wait = pass_input(r) ? 0 : r->input.length && r->input_open ? 0.002 : 0.1;
        event = shell_receive(session, &r->output.held, &r->errors.held, wait);
        r->so_far->failures = session->pid.known ? 0 : r->so_far->failures;
        if (!pass_both(r, false, err))
            return -1;
    }
    int status = shell_finish(session, event, err);
    if (status >= 0 && !pass_both(r, true, err))
        return -1;
    return status == KILLED_BY_SIGNAL && r->last_signal ? 128 + r->last_signal : status;
}

/* From the moment that it is asked for, a run may exist, made by the process that greeted. */
static bool ask_for_start(relay *r, errinfo *err) {
    peer *host = r->host;
    AUTO_STRVEC env = {0};
    if (!peer_greet(host, err))
        return false;
    list_variables(host, r->so_far, &env);
    jsonx_set(r->so_far->command->start, "env", jsonx_texts(&env));
    r->so_far->place = json_pack("{sO*}", "creator", json_object_get(host->greeting, "process"));
    if (!peer_ask(host, "start", r->so_far->command->start, NULL, NULL, err))
        return false;
    buffer_add(&r->output.held, host->output.data, host->output.length);
    buffer_add(&r->errors.held, host->errors.data, host->errors.length);
    return true;
}

/* This runner has accepted the same words. */
static bool is_older(const relay *r, int status) {
    const char *said = buffer_text(&r->complaint);
    return status == ERROR_USAGE &&
           (strstr(said, "there is no command '") || strstr(said, " has no option --"));
}

static int run_once(peer *host, progress *so_far, errinfo *err) {
    const forward_command *command = so_far->command;
    AUTO_FREE char *script = script_for(host, so_far);
    AUTO(relay_free) relay r = {.host = host, .so_far = so_far, .input_open = command->reads_input};
    if (!connection_open(host->link, err))
        return -1;
    host->has_logged_in = true;
    int status = -1;
    if (command->needs_terminal) {
        AUTO_FREE char *line = shell_command(script);
        so_far->failures = 0;
        status = connection_interact(host->link, line, err);
    } else if (command->start && !so_far->place
                   ? ask_for_start(&r, err)
                   : shell_start(&host->session, host->link, script, err)) {
        status = relay_until_end(&r, err);
    }
    if (is_older(&r, status))
        return host_blame_age(peer_alias(host), err) ? status : -1;
    return host_explain(host->settings, peer_alias(host), status, r.had_output, err) ? status : -1;
}

static bool waits_to_reconnect(peer *host, progress *so_far, errinfo *err) {
    if (!connection_was_lost(err) || !host->has_logged_in)
        return false;
    if (!so_far->command->reconnects || so_far->is_unmarked)
        return error_hint(err, "Runs there go on: `runner status --host %s` shows them.",
                          peer_alias(host));
    peer_hang_up(host);
    AUTO_FREE char *text =
        str_format("%s; trying again. Runs there go on, even after Ctrl-C.", err->text);
    if (!so_far->failures) {
        if (isatty(STDERR_FILENO))
            file_write_all(STDERR_FILENO, "\n", 1);
        host->notice(text);
    }
    clock_sleep(fmin(0.1 * exp2(so_far->failures++), LONGEST_PAUSE));
    return true;
}

int forward_run(peer *host, const forward_command *command, errinfo *err) {
    progress so_far = {.command = command};
    snprintf(so_far.token, sizeof so_far.token, "%016" PRIx64, random_bits());
    int status = -1;
    for (int starts = 0; status < 0;) {
        status = run_once(host, &so_far, err);
        if (command->start && status == FORWARD_NEVER_STARTED) {
            json_decref(TAKE(so_far.place));
            peer_hang_up(host);
            status = -1;
            if (++starts == MOST_STARTS &&
                !error_fail(err, "the link to %s does not last long enough to start a run",
                            peer_alias(host)))
                break;
        } else if (status < 0 && !waits_to_reconnect(host, &so_far, err)) {
            break;
        }
    }
    json_decref(so_far.place);
    return status;
}

char *forward_prepare_output(connection *host, const char *output, errinfo *err) {
    AUTO_BUFFER script = {0};
    buffer_add_text(&script, "cd \"$(mktemp -d || echo /nonexistent)\" && ");
    if (file_is_dir(output)) {
        buffer_add_text(&script, "mkdir -- ");
        quote_shell(&script, path_name(output));
        buffer_add_text(&script, " && ");
    }
    buffer_add_text(&script, "printf %s \"$PWD\"");
    return host_ask(host, script.data, NULL, "make a temporary folder", err);
}

static bool collect(pull_source *from, const char *root, const char *output,
                    const fetch_observer *observer, forward_placed *placed, errinfo *err) {
    AUTO_INVENTORY written = {0};
    bool ok = inventory_take(from, root, &written, err);
    for (size_t i = 0; ok && i < written.entries.count; i++) {
        const source_entry *entry = &written.entries.items[i];
        AUTO_FREE char *path = inventory_path(&written, root, entry);
        AUTO_FREE char *target = inventory_path(&written, output, entry);
        fetch_request request = {path, path, target, .force = true, .finished = true};
        ok = entry->info.kind != SOURCE_FILE ||
             (fetch(from, &request, observer, &(fetch_result){0}, err) && placed(target, err));
    }
    return ok;
}

bool forward_collect_output(connection *host, const char *dir, const char *output,
                            const fetch_observer *observer, forward_placed *placed, errinfo *err) {
    pull_source from = source_remote(host);
    AUTO_FREE char *root = path_join(dir, path_name(output));
    bool ok = collect(&from, root, output, observer, placed, err);
    download_stop(&from.remote);
    return ok;
}

void forward_remove_output(connection *host, const char *dir) {
    AUTO_BUFFER script = {0};
    buffer_add_text(&script, "rm -rf -- ");
    quote_shell(&script, dir);
    errinfo ignored;
    free(host_ask(host, script.data, NULL, "tidy up", &ignored));
}
