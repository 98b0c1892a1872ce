/* A connection without a network. Each of its streams takes any input, and answers with the same
 * bytes on its output and its errors. */
#pragma once

#include "ssh/transport.h"

typedef struct {
    const char *bytes;
    size_t size;
    size_t piece; /* how many come at once */
} host_script;

static inline bool scripted_open(stream *s, const char *command, errinfo *err) {
    (void)command, (void)err;
    host_script *left = s->channel = mem_alloc(1, sizeof *left);
    *left = *(const host_script *)s->connection->session;
    return true;
}

static inline void scripted_close(stream *s) {
    free(s->channel);
}

static inline stream_event scripted_receive(stream *s, buffer *output, buffer *errors,
                                            double timeout) {
    (void)timeout;
    host_script *left = s->channel;
    size_t count = left->size < left->piece ? left->size : left->piece;
    buffer_add(output, left->bytes, count);
    buffer_add(errors, left->bytes, count);
    left->bytes += count;
    left->size -= count;
    return count ? STREAM_DATA : STREAM_END;
}

static inline int64_t scripted_send(stream *s, const void *bytes, size_t count) {
    (void)s, (void)bytes;
    return (int64_t)count;
}

static inline void scripted_end_input(stream *s) {
    (void)s;
}

static inline int scripted_exit_status(stream *s) {
    (void)s;
    return 0;
}

static inline size_t scripted_widen(stream *s) {
    (void)s;
    return 2 << 20;
}

/* It is logged in from the start, borrows the script, and needs no freeing. */
static inline connection scripted_host(host_script *script) {
    static const transport_ops ops = {.open = scripted_open,
                                      .close = scripted_close,
                                      .receive = scripted_receive,
                                      .send = scripted_send,
                                      .end_input = scripted_end_input,
                                      .exit_status = scripted_exit_status,
                                      .widen = scripted_widen};
    static char alias[] = "titan";
    return (connection){.conf.alias = alias, .transport = &ops, .session = script};
}
