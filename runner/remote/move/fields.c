#include "remote/move/fields.h"

void notes_add(json_t *fields, const char *format, ...) {
    AUTO_BUFFER text = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&text, format, args);
    va_end(args);
    if (!json_object_get(fields, "notes"))
        jsonx_set(fields, "notes", json_array());
    json_array_append_new(json_object_get(fields, "notes"), jsonx_text(buffer_text(&text)));
}

void piece_free(piece *p) {
    mem_release(&p->path);
}

json_t *piece_to_json(json_t *path, int64_t offset, int64_t length) {
    return json_pack("[O?II]", path, (json_int_t)offset, (json_int_t)length);
}

bool piece_from_json(const json_t *stored, size_t before, piece *p, errinfo *err) {
    *p =
        (piece){jsonx_dup(json_array_get(stored, 0)), json_integer_value(json_array_get(stored, 1)),
                (size_t)json_integer_value(json_array_get(stored, 2))};
    return (p->path && p->offset >= 0 && p->offset < INT64_MAX / 2 &&
            p->length <= PIECES_BYTES - before) ||
           error_fail(err, "a part of a file was named wrongly");
}
