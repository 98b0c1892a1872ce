#include "remote/forward.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "os/signals.h"
#include "pull/host.h"
#include "pull/inventory.h"
#include "remote/interrupts.h"
#include "ssh/shell.h"
#include "text/quote.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { INPUT_CHUNK = 64 << 10, KILLED_BY_SIGNAL = 255 };

typedef struct {
    connection *host;
    shell_session session;
    interrupts *signals;
    void (*abandon)(const char *alias);
    int last_signal;
    bool input_open;
    buffer input; /* read, and not yet sent */
    bool had_output;
} relay;

static void relay_free(relay *r) {
    shell_stop(&r->session);
    interrupts_release(&r->signals);
    buffer_free(&r->input);
}

void forward_command_free(forward_command *command) {
    strvec_free(&command->words);
    strvec_free(&command->env);
}

static char *script_for(const settings *s, const forward_command *command) {
    AUTO_BUFFER script = {0};
    host_add_prologue(&script, s);
    if (command->dir) {
        buffer_add_text(&script, "cd ");
        quote_shell(&script, command->dir);
        buffer_add_text(&script, " || exit\n");
    }
    for (size_t i = 0; i < command->env.count; i++) {
        buffer_add_text(&script, "export ");
        quote_shell(&script, command->env.items[i]);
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
        r->input.length ? stream_send(r->session.stream, r->input.data, r->input.length) : 0;
    r->input_open = r->input_open && sent >= 0;
    if (!r->input_open)
        stream_end_input(r->session.stream);
    buffer_consume(&r->input, sent > 0 ? (size_t)sent : 0);
    return sent > 0;
}

/* The pid is the command's for as long as its stream is open. Where a login has room for one
 * stream only, the signal goes over a second login, since the command may end with the first. */
static bool pass_signal(relay *r, int number, errinfo *err) {
    r->last_signal = number;
    if (!r->session.pid.known)
        return error_fail(err, "interrupted");
    AUTO_FREE char *script =
        str_format("kill -s %s %" PRId64, signals_name(number), r->session.pid.value);
    AUTO_SPAWN_RESULT result = {0};
    if (shell_run(r->host, script, NULL, &result, err))
        return true;
    /* A new login may ask questions, and the next Ctrl-C ends it. */
    interrupts_release(&r->signals);
    AUTO_CONNECTION *second = connection_twin(r->host, err);
    if (!second || !shell_run(second, script, NULL, &result, err))
        return false;
    r->signals = interrupts_catch(r->abandon, connection_alias(r->host));
    return true;
}

static bool pass_output(relay *r, int fd, buffer *bytes, errinfo *err) {
    r->had_output = r->had_output || bytes->length;
    bool ok = file_write_all(fd, bytes->data, bytes->length);
    buffer_truncate(bytes, 0);
    return ok || error_system(err, "cannot write the output");
}

static int relay_until_end(relay *r, errinfo *err) {
    AUTO_BUFFER output = {0};
    AUTO_BUFFER errors = {0};
    stream_event event = STREAM_IDLE;
    while (event < STREAM_END) {
        int number = interrupts_next(r->signals);
        if (number && !pass_signal(r, number, err))
            return -1;
        double wait = pass_input(r) ? 0 : r->input.length && r->input_open ? 0.002 : 0.1;
        event = shell_receive(&r->session, &output, &errors, wait);
        if (!pass_output(r, STDERR_FILENO, &errors, err) ||
            !pass_output(r, STDOUT_FILENO, &output, err))
            return -1;
    }
    int status = shell_finish(&r->session, event, err);
    return status == KILLED_BY_SIGNAL && r->last_signal ? 128 + r->last_signal : status;
}

int forward_run(connection *host, const settings *s, const forward_command *command, errinfo *err) {
    AUTO_FREE char *script = script_for(s, command);
    AUTO(relay_free) relay r = {
        .host = host, .abandon = command->abandon, .input_open = command->reads_input};
    int status = -1;
    if (command->needs_terminal) {
        AUTO_FREE char *line = shell_command(script);
        status = connection_interact(host, line, err);
    } else if (shell_start(&r.session, host, script, err)) {
        r.signals = interrupts_catch(r.abandon, connection_alias(host));
        if (!r.input_open)
            stream_end_input(r.session.stream);
        status = relay_until_end(&r, err);
    }
    if (status < 0 && r.session.pid.known && connection_was_lost(err))
        error_hint(err, "Runs there go on: `runner status --host %s` shows them.",
                   connection_alias(host));
    return host_explain(s, connection_alias(host), status, r.had_output, err) ? status : -1;
}

char *forward_send_config(connection *host, const settings *s, const char *config, errinfo *err) {
    AUTO_BUFFER text = {0};
    settings_write_portable(s, &text);
    AUTO_DIGEST sum = {0};
    digest_add(&sum, text.data, text.length);
    const char *name = path_name(config);
    const char *dot = strrchr(name, '.');
    /* Its stem names the run. It stays, because the run's records point to it. */
    AUTO_FREE char *file = str_format(
        "%.*s.properties", (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name)), name);
    AUTO_BUFFER script = {0};
    buffer_addf(&script,
                "umask 077; dir=${XDG_CACHE_HOME:-$HOME/.cache}/runner/configs/%.16s; file=",
                digest_finish(&sum).hex);
    quote_shell(&script, file);
    buffer_addf(&script,
                "\nmkdir -p \"$dir\" && cd \"$dir\" && cat >.$$ && [ $(wc -c <.$$) = %zu ] && "
                "mv .$$ \"./$file\" && printf %%s \"$PWD/$file\"",
                text.length);
    return host_ask(host, script.data, &text, "take the config", err);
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
                    const fetch_observer *observer, errinfo *err) {
    AUTO_INVENTORY written = {0};
    bool ok = inventory_take(from, root, &written, err);
    for (size_t i = 0; ok && i < written.entries.count; i++) {
        const source_entry *entry = &written.entries.items[i];
        AUTO_FREE char *path = inventory_path(&written, root, entry);
        AUTO_FREE char *target = inventory_path(&written, output, entry);
        fetch_request request = {path, path, target, .force = true, .finished = true};
        ok = entry->info.kind != SOURCE_FILE ||
             fetch(from, &request, observer, &(fetch_result){0}, err);
    }
    return ok;
}

bool forward_collect_output(connection *host, const char *dir, const char *output,
                            const fetch_observer *observer, errinfo *err) {
    pull_source from = source_remote(host);
    AUTO_FREE char *root = path_join(dir, path_name(output));
    bool ok = collect(&from, root, output, observer, err);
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
