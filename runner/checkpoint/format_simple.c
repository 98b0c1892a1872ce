/* The formats whose check is short. */
#include "base/json.h"
#include "base/str.h"
#include "checkpoint/format.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

enum { MAX_SAFETENSORS_HEADER = 100000000, GZIP_ONLY = 16 };

checkpoint_check format_check_gzip(cursor *c, const char *name) {
    (void)name;
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_ONLY + MAX_WBITS) != Z_OK)
        abort();
    AUTO_FREE unsigned char *discarded = mem_alloc(CURSOR_WINDOW, 1);
    int status = Z_OK;
    while (status == Z_OK || status == Z_STREAM_END) {
        if (stream.avail_in == 0) {
            size_t count;
            stream.next_in = cursor_piece(c, c->source->size, &count);
            stream.avail_in = (uInt)count;
        }
        /* Another member may follow, or padding. */
        if (status == Z_STREAM_END && (stream.avail_in == 0 || *stream.next_in == 0))
            break;
        if (status == Z_STREAM_END)
            inflateReset(&stream);
        stream.next_out = discarded;
        stream.avail_out = CURSOR_WINDOW;
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    if (status == Z_STREAM_END)
        return format_complete("gzip");
    return format_broken("gzip", status == Z_BUF_ERROR ? "it is cut short" : "its data is damaged");
}

checkpoint_check format_check_hdf5(cursor *c, const char *name) {
    (void)name;
    uint64_t start = (uint64_t)c->offset;
    const unsigned char *block = cursor_bytes(c, 24);
    unsigned version = block[8];
    size_t width = block[version < 2 ? 13 : 9];
    bool is_open = block[version < 2 ? 20 : 11] & 1;
    if (version > 3 || width > 8)
        return format_unknown("hdf5");
    /* The end address is the third, after the base and one other. */
    width = width ? width : 8;
    cursor_seek(c, start + (version < 2 ? 24 + 4 * version : 12) + 2 * width);
    uint64_t end = cursor_number(c, width);
    if (!cursor_ok(c))
        return format_broken("hdf5", "it is cut short");
    if (is_open)
        return format_broken("hdf5", "its writer never closed it");
    return format_expect_size("hdf5", end, c->source->size);
}

/* Only the brackets are followed: Python writes NaN, which a strict parser would refuse. */
checkpoint_check format_check_json(cursor *c, const char *name) {
    (void)name;
    int64_t depth = 0;
    bool quoted = false, escaped = false;
    size_t count;
    do {
        const unsigned char *bytes = cursor_piece(c, c->source->size, &count);
        for (size_t i = 0; i < count; i++) {
            if (!quoted)
                depth +=
                    (bytes[i] == '{' || bytes[i] == '[') - (bytes[i] == '}' || bytes[i] == ']');
            quoted ^= bytes[i] == '"' && !escaped;
            escaped = bytes[i] == '\\' && !escaped;
        }
    } while (count);
    return depth || quoted ? format_broken("json", "it is cut short") : format_complete("json");
}

typedef struct {
    cursor *from;
    int64_t end;
} header_reader;

static size_t read_header(void *to, size_t room, void *context) {
    const header_reader *reader = context;
    size_t count;
    int64_t end = reader->from->offset + (int64_t)room;
    const void *bytes = cursor_piece(reader->from, end < reader->end ? end : reader->end, &count);
    memcpy(to, bytes, count);
    return count;
}

json_t *format_read_safetensors_header(cursor *c, uint64_t length) {
    if (length > MAX_SAFETENSORS_HEADER)
        return NULL;
    header_reader reader = {c, c->offset + (int64_t)length};
    return json_load_callback(read_header, &reader, JSON_ALLOW_NUL, NULL);
}

checkpoint_check format_check_safetensors(cursor *c, const char *name) {
    (void)name;
    uint64_t length = cursor_number(c, 8);
    uint64_t start = (uint64_t)c->offset + length;
    if (length <= MAX_SAFETENSORS_HEADER && (!cursor_ok(c) || start > (uint64_t)c->source->size))
        return format_broken("safetensors", "it is cut short");
    AUTO_JSON *header = format_read_safetensors_header(c, length);
    if (!json_is_object(header))
        return format_broken("safetensors", "its header is damaged");
    json_int_t data = 0;
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        const json_t *offsets = json_object_get(json_object_iter_value(at), "data_offsets");
        json_int_t end = json_integer_value(json_array_get(offsets, 1));
        data = end > data ? end : data;
    }
    return format_expect_size("safetensors", start + (uint64_t)data, c->source->size);
}
