/* What two runners say to each other: the line "JSON_LENGTH BYTES_LENGTH", a JSON object, and then
 * bytes, such as a file's content. */
#pragma once

#include "base/json.h"

enum { MESSAGE_MAX_JSON = 64 << 20, MESSAGE_MAX_BYTES = 384 << 20 };

/* {0} is none. */
typedef struct {
    json_t *fields;
    buffer bytes;
} message;

#define AUTO_MESSAGE AUTO(message_free) message

void message_free(message *m);
/* Either may be NULL. */
void message_format(const json_t *fields, const buffer *bytes, buffer *out);
/* Moves the first message of `input` to `m`, which stays {0} until all of it has come. */
bool message_take(buffer *input, message *m, errinfo *err);

/* The fields of an answer that reports a failure, and back: false if `fields` are such. */
json_t *message_of_error(const errinfo *err);
bool message_check(const json_t *fields, errinfo *err);
