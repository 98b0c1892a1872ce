/* From the bytes of one event file, in pieces of any size, to its scalars. A record that is not
 * all there yet waits. One that fails its checksum gives nothing, and reading goes on at the next
 * sound one. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* A longer record holds images or a graph, and is passed over unread. */
enum { RECORDS_LONGEST = 4 << 20 };

typedef struct {
    int64_t step;
    double time; /* Unix time; 0 if it has none */
} event_moment;

typedef struct {
    /* The tag does not end with NUL. */
    void (*scalar)(void *context, event_moment at, const char *tag, size_t length, double value);
    /* The writer declares all earlier records from that step on void. */
    void (*restart)(void *context, int64_t step);
    void *context;
} record_visitor;

/* {0} is one at the start of a file. */
typedef struct {
    buffer held;     /* the start of the next record */
    size_t to_skip;  /* of a record that is too long */
    int64_t damaged; /* how many stretches were passed over as damaged */
    bool in_damage;
} record_reader;

void records_free(record_reader *reader);
void records_feed(record_reader *reader, const char *bytes, size_t count,
                  const record_visitor *visitor);
