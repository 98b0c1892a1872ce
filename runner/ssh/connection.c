#include "base/str.h"
#include "ssh/transport.h"

#include <string.h>

connection *connection_new(const connection_options *options, errinfo *err) {
    AUTO_CONNECTION *c = mem_alloc(1, sizeof *c);
    if (!hostconf_resolve(&c->conf, options->alias, options->config_file, err))
        return NULL;
    c->options = *options;
    c->options.alias = c->conf.alias;
    c->options.config_file = c->conf.config_file;
    if (hostconf_is_on(&c->conf, "batchmode"))
        c->options.ask = NULL;
    bool plain = !options->interactive && !openssh_shares_login(&c->conf);
    c->transport = plain && libssh_suffices(&c->conf) ? &transport_libssh : &transport_openssh;
    return TAKE(c);
}

connection *connection_twin(const connection *c, errinfo *err) {
    connection *twin = connection_new(&c->options, err);
    if (twin)
        strvec_extend(&twin->secrets, &c->secrets);
    return twin;
}

void connection_free(connection **c) {
    if (!*c)
        return;
    connection_drop(*c);
    hostconf_free(&(*c)->conf);
    for (size_t i = 0; i < (*c)->secrets.count; i++)
        explicit_bzero((*c)->secrets.items[i], strlen((*c)->secrets.items[i]));
    strvec_free(&(*c)->secrets);
    free(TAKE(*c));
}

bool connection_open(connection *c, errinfo *err) {
    if (c->session)
        return true;
    login_result result = c->transport->connect(c, err);
    if (result == LOGIN_DONE)
        return true;
    connection_drop(c);
    if (result == LOGIN_FAILED)
        return false;
    c->transport = &transport_openssh;
    return connection_open(c, err);
}

void connection_drop(connection *c) {
    if (c->session)
        c->transport->disconnect(c);
    c->session = NULL;
}

bool connection_was_lost(const errinfo *err) {
    return err->system == ECONNRESET;
}

int connection_interact(connection *c, const char *command, errinfo *err) {
    return connection_open(c, err) ? openssh_interact(c, command, err) : -1;
}

stream *stream_open(connection *c, const char *command, errinfo *err) {
    if (!connection_open(c, err))
        return NULL;
    AUTO_STREAM *s = mem_alloc(1, sizeof *s);
    s->connection = c;
    return c->transport->open(s, command, err) ? TAKE(s) : NULL;
}

void stream_close(stream **s) {
    if (*s)
        (*s)->connection->transport->close(*s);
    free(TAKE(*s));
}

stream_event stream_receive(stream *s, buffer *output, buffer *errors, double timeout) {
    AUTO_BUFFER unwanted = {0};
    return s->connection->transport->receive(s, output, errors ? errors : &unwanted, timeout);
}

int64_t stream_send(stream *s, const void *bytes, size_t count) {
    return s->connection->transport->send(s, bytes, count);
}

void stream_end_input(stream *s) {
    s->connection->transport->end_input(s);
}

int stream_exit_status(stream *s) {
    return s->connection->transport->exit_status(s);
}

size_t stream_widen(stream *s) {
    return s->connection->transport->widen(s);
}
