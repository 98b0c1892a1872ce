#include "remote/message.h"

#include <string.h>

enum { LONGEST_HEADER = 24 };

void message_free(message *m) {
    json_decref(m->fields);
    buffer_free(&m->bytes);
    *m = (message){0};
}

void message_format(const json_t *fields, const buffer *bytes, buffer *out) {
    AUTO_BUFFER text = {0};
    if (fields)
        jsonx_dump(&text, fields);
    else
        buffer_add_text(&text, "{}");
    buffer_addf(out, "%zu %zu\n", text.length, bytes ? bytes->length : 0);
    buffer_add(out, text.data, text.length);
    if (bytes)
        buffer_add(out, bytes->data, bytes->length);
}

static bool parse_header(const char *start, size_t length, int64_t *json, int64_t *bytes) {
    AUTO_FREE char *header = str_ndup(start, length);
    char *space = strchr(header, ' ');
    if (!space)
        return false;
    *space = '\0';
    return number_parse_int(header, json) && number_parse_int(space + 1, bytes) && *json > 0 &&
           *bytes >= 0;
}

bool message_take(buffer *input, message *m, errinfo *err) {
    const char *start = buffer_text(input);
    const char *end =
        memchr(start, '\n', input->length < LONGEST_HEADER ? input->length : LONGEST_HEADER);
    int64_t json = 0;
    int64_t bytes = 0;
    if (!end && input->length < LONGEST_HEADER)
        return true;
    if (!end || !parse_header(start, (size_t)(end - start), &json, &bytes))
        return error_fail(err, "it said something else than a runner would: %.60s", start);
    if (json > MESSAGE_MAX_JSON || bytes > MESSAGE_MAX_BYTES)
        return error_fail(err, "a message is over the limit of %d MiB, or %d MiB of files",
                          MESSAGE_MAX_JSON >> 20, MESSAGE_MAX_BYTES >> 20);
    size_t length = (size_t)(++end - start + json + bytes);
    if (input->length < length)
        return true;
    AUTO_JSON *fields = jsonx_parse(end, (size_t)json, NULL);
    if (!json_is_object(fields))
        return error_fail(err, "a message arrived damaged");
    m->fields = TAKE(fields);
    buffer_add(&m->bytes, end + json, (size_t)bytes);
    buffer_consume(input, length);
    return true;
}

json_t *message_of_error(const errinfo *err) {
    return json_pack("{sosbsi}", "error", jsonx_text(err->text), "usage", err->kind == ERROR_USAGE,
                     "errno", err->system);
}

bool message_check(const json_t *fields, errinfo *err) {
    AUTO_FREE char *text = jsonx_dup_text(fields, "error");
    if (!text)
        return true;
    error_record(err, jsonx_get_flag(fields, "usage") ? ERROR_USAGE : ERROR_FAILED, 0, "%s", text);
    /* ECONNRESET would pass for this link's own failure. */
    int64_t number = jsonx_get_int(fields, "errno").value;
    if (err && number > 0 && number < ECONNRESET)
        err->system = (int)number;
    else if (err && number == EDQUOT)
        err->system = EDQUOT;
    return false;
}
