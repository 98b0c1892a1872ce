#include "remote/peer.h"

#include "base/str.h"
#include "os/clock.h"
#include "pull/host.h"
#include "remote/answer.h"
#include "text/naming.h"
#include "text/quote.h"

#include <math.h>
#include <string.h>

enum { MOST_LOGINS = 10, MOST_RETRIES = 100, LONGEST_PAUSE = 10, MOST_ERROR_BYTES = 1 << 20 };
enum { MOST_RIDING_BYTES = 4000 };

peer *peer_new(const settings *s, connection_options options, errinfo *err) {
    AUTO_PEER *p = mem_alloc(1, sizeof *p);
    p->notice = options.notice;
    p->settings = options.alias ? settings_for_host(s, options.alias, err) : settings_copy(s);
    if (!p->settings || (options.alias && !(p->link = host_connect(p->settings, options, err))))
        return NULL;
    return TAKE(p);
}

void peer_hang_up(peer *p) {
    shell_stop(&p->session);
    buffer_free(&p->output);
    buffer_free(&p->errors);
    p->owed = 0;
    json_decref(TAKE(p->greeting));
    if (p->link)
        connection_drop(p->link);
}

void peer_free(peer **p) {
    if (!*p)
        return;
    peer_hang_up(*p);
    connection_free(&(*p)->link);
    settings_free(&(*p)->settings);
    mem_release(p);
}

const char *peer_alias(const peer *p) {
    return p->link ? connection_alias(p->link) : NULL;
}

/* `input`, unless NULL, is all that the runner there will hear. */
static bool start(peer *p, const char *input, errinfo *err) {
    AUTO_BUFFER script = {0};
    host_add_lenient_prologue(&script, p->settings);
    if (input) {
        buffer_add_text(&script, "printf %s ");
        quote_shell(&script, input);
        buffer_add_text(&script, " | ");
    }
    buffer_add_text(&script, "exec \"$runner\" " SERVE_COMMAND " -- ${missing:+\"$missing\"}");
    p->owed = 1;
    if (!connection_open(p->link, err))
        return false;
    p->has_logged_in = true;
    return shell_start(&p->session, p->link, script.data, err);
}

static bool explain_end(peer *p, stream_event last, errinfo *err) {
    int status = shell_finish(&p->session, last, err);
    const char *said = p->errors.length ? str_trim(p->errors.data) : "";
    if (status < 0 || !host_explain(p->settings, peer_alias(p), status, *said, err))
        return false;
    if (!p->greeting && (status == ERROR_USAGE || strstr(said, SERVE_COMMAND)))
        return host_blame_age(peer_alias(p), err);
    error_fail(err, "the runner on %s ended with status %d%s%.500s", peer_alias(p), status,
               *said ? ": " : "", said);
    return !p->greeting && host_hint_install(peer_alias(p), err);
}

/* Takes in the answers that have come. Only the last one that is owed is kept. */
static bool take_answers(peer *p, message *last, errinfo *err) {
    while (p->owed) {
        AUTO_MESSAGE m = {0};
        if (!message_take(&p->output, &m, err)) {
            error_wrap(err, "cannot understand the runner on %s", peer_alias(p));
            return !p->greeting && host_hint_install(peer_alias(p), err);
        }
        if (!m.fields)
            break;
        p->owed--;
        if (!p->greeting) {
            p->greeting = TAKE(m.fields);
            p->has_answered = true;
            if (p->on_greeting)
                p->on_greeting();
            continue;
        }
        p->failed_logins = 0;
        if (jsonx_get_flag(m.fields, "unknown_question"))
            return host_blame_age(peer_alias(p), err);
        if (!message_check(m.fields, err)) {
            AUTO_FREE char *text = naming_advice_of(peer_alias(p), err->text);
            STR_COPY(err->text, text);
            return error_wrap(err, "%s", peer_alias(p));
        }
        if (last && !p->owed) {
            *last = m;
            m = (message){0};
        }
    }
    return true;
}

static bool receive(peer *p, double timeout, message *last, errinfo *err) {
    stream_event event = shell_receive(&p->session, &p->output, &p->errors, timeout);
    if (p->errors.length > MOST_ERROR_BYTES)
        buffer_truncate(&p->errors, MOST_ERROR_BYTES);
    return take_answers(p, last, err) &&
           (event < STREAM_END || !p->owed || explain_end(p, event, err));
}

static bool send_question(peer *p, const char *name, const json_t *fields, const buffer *bytes,
                          errinfo *err) {
    AUTO_JSON *named = json_pack("{ss}", "question", name);
    AUTO_BUFFER text = {0};
    json_object_update_missing(named, (json_t *)fields);
    message_format(named, bytes, &text);
    bool rides_along =
        p->asks_once && !p->session.stream && !bytes && text.length <= MOST_RIDING_BYTES;
    if (!p->session.stream && !start(p, rides_along ? text.data : NULL, err))
        return false;
    p->owed++;
    for (size_t sent = rides_along ? text.length : 0; sent < text.length;) {
        int64_t taken = stream_send(p->session.stream, text.data + sent, text.length - sent);
        sent += taken > 0 ? (size_t)taken : 0;
        if (taken <= 0 && !receive(p, taken ? 1 : 0.001, NULL, err))
            return false;
    }
    return true;
}

bool peer_greet(peer *p, errinfo *err) {
    bool ok = !p->link || p->session.stream || start(p, NULL, err);
    while (ok && p->link && !p->greeting)
        ok = receive(p, 1, NULL, err);
    if (!ok)
        peer_hang_up(p);
    return ok;
}

static bool ask_here(const char *name, const json_t *fields, const buffer *bytes, message *answer,
                     errinfo *err) {
    AUTO_MESSAGE unwanted = {0};
    answer = answer ? answer : &unwanted;
    answer->fields = json_object();
    return answer_find(name)(&(question){fields, bytes ? bytes : &(buffer){0}, NULL}, answer, err);
}

static bool ask_there(peer *p, const char *name, const json_t *fields, const buffer *bytes,
                      bool waits, message *answer, errinfo *err) {
    bool ok = send_question(p, name, fields, bytes, err);
    while (ok && waits && p->owed)
        ok = receive(p, 1, answer, err);
    /* After a plain refusal the two ends are still in step. */
    if (!ok && (p->owed || !waits))
        peer_hang_up(p);
    return ok;
}

bool peer_ask(peer *p, const char *name, const json_t *fields, const buffer *bytes, message *answer,
              errinfo *err) {
    if (answer)
        message_free(answer);
    return p->link ? ask_there(p, name, fields, bytes, true, answer, err)
                   : ask_here(name, fields, bytes, answer, err);
}

bool peer_tell(peer *p, const char *name, const json_t *fields, const buffer *bytes, errinfo *err) {
    return p->link ? ask_there(p, name, fields, bytes, false, NULL, err)
                   : ask_here(name, fields, bytes, NULL, err);
}

bool peer_retries(peer *p, const errinfo *err) {
    if (!p->link || !connection_was_lost(err) || !p->has_logged_in ||
        p->failed_logins >= MOST_LOGINS || ++p->retries > MOST_RETRIES)
        return false;
    AUTO_FREE char *text = str_format("%s; trying again", err->text);
    if (!p->failed_logins && p->notice)
        p->notice(text);
    clock_sleep(fmin(0.1 * exp2(p->failed_logins++), LONGEST_PAUSE));
    return true;
}
