#include "ssh/transport.h"
#include "base/str.h"

#include <string.h>

const char *connection_alias(const connection *c) {
    return c->conf.alias;
}

bool transport_blame_network(errinfo *err) {
    if (err)
        err->system = ECONNRESET;
    return false;
}

bool transport_was_refused(const char *complaint) {
    static const char *const signs[] = {
        "Permission denied",   "Host key verification failed", "authentication failures",
        "Unable to negotiate", "administratively prohibited",  "not found",
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(complaint, signs[i]))
            return true;
    return false;
}

double connection_patience(const connection *c) {
    return (double)hostconf_silence_timeout(&c->conf);
}

const char *stream_alias(const stream *s) {
    return connection_alias(s->connection);
}

bool stream_lost(const stream *s, errinfo *err) {
    error_fail(err, "the connection to %s was lost", stream_alias(s));
    return transport_blame_network(err);
}
