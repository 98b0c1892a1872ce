#include "scores/tensorboard/records.h"

#include "scores/tensorboard/format.h"

#include <endian.h>
#include <string.h>

/* What is left to read of a protocol buffer. */
typedef struct {
    const char *at, *end;
} message;

typedef struct {
    uint64_t number;
    unsigned wire;
    uint64_t varint;
    message bytes; /* of any other wire type */
} message_field;

static size_t size_of(message m) {
    return (size_t)(m.end - m.at);
}

static bool read_varint(message *m, uint64_t *value) {
    *value = 0;
    for (unsigned shift = 0; shift < 64 && m->at < m->end; shift += 7) {
        uint8_t byte = (uint8_t)*m->at++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool next_field(message *m, message_field *field) {
    uint64_t key = 0;
    if (!read_varint(m, &key))
        return false;
    *field = (message_field){key >> 3, key & 7, 0, {m->at, m->at}};
    if (field->wire == WIRE_VARINT)
        return read_varint(m, &field->varint);
    uint64_t size = field->wire == WIRE_64 ? 8 : field->wire == WIRE_32 ? 4 : UINT64_MAX;
    if ((field->wire == WIRE_BYTES && !read_varint(m, &size)) || size > size_of(*m))
        return false;
    field->bytes = (message){m->at, m->at + size};
    m->at += size;
    return true;
}

/* A field that is absent is 0 or empty, as protocol buffers have it. */
static message_field find_field(message m, uint64_t number) {
    for (message_field field; next_field(&m, &field);)
        if (field.number == number)
            return field;
    return (message_field){.bytes = {m.at, m.at}};
}

static uint32_t bits_32(const char *bytes) {
    uint32_t bits = 0;
    memcpy(&bits, bytes, sizeof bits);
    return le32toh(bits);
}

/* One number of a tensor's type, in little-endian bytes. */
static bool read_raw(message bytes, uint64_t type, double *value) {
    bool is_wide = type == TYPE_DOUBLE || type == TYPE_INT64;
    if (size_of(bytes) != (is_wide ? 8 : 4))
        return false;
    uint32_t low = bits_32(bytes.at);
    uint64_t all = is_wide ? (uint64_t)bits_32(bytes.at + 4) << 32 | low : low;
    float single = 0;
    memcpy(&single, &low, sizeof single);
    if (type == TYPE_DOUBLE)
        memcpy(value, &all, sizeof *value);
    else if (type == TYPE_FLOAT)
        *value = single;
    else
        *value = is_wide ? (double)(int64_t)all : (int32_t)low;
    return true;
}

static bool has_one_element(message shape) {
    for (message_field field; next_field(&shape, &field);)
        if (field.number == SHAPE_DIMENSION && find_field(field.bytes, DIMENSION_SIZE).varint != 1)
            return false;
    return true;
}

/* The number is in the raw bytes or in the list of its type, which may be packed. */
static bool read_tensor(message tensor, double *value) {
    static const uint64_t lists[] = {[TYPE_FLOAT] = TENSOR_FLOATS,
                                     [TYPE_DOUBLE] = TENSOR_DOUBLES,
                                     [TYPE_INT32] = TENSOR_INT32S,
                                     [TYPE_INT64] = TENSOR_INT64S};
    uint64_t type = find_field(tensor, TENSOR_TYPE).varint;
    if (type >= COUNT_OF(lists) || !lists[type] ||
        !has_one_element(find_field(tensor, TENSOR_SHAPE).bytes))
        return false;
    message raw = find_field(tensor, TENSOR_RAW).bytes;
    if (size_of(raw))
        return read_raw(raw, type, value);
    message_field list = find_field(tensor, lists[type]);
    if (type == TYPE_FLOAT || type == TYPE_DOUBLE)
        return read_raw(list.bytes, type, value);
    if (!list.number || (list.wire == WIRE_BYTES && !read_varint(&list.bytes, &list.varint)))
        return false;
    *value = (double)(int64_t)list.varint;
    return true;
}

/* TensorFlow may name the plugin only with a tag's first value. */
static bool may_be_scalar(message metadata) {
    static const char scalars[] = "scalars";
    message name = find_field(find_field(metadata, METADATA_PLUGIN).bytes, PLUGIN_NAME).bytes;
    return !size_of(name) ||
           (size_of(name) == strlen(scalars) && memcmp(name.at, scalars, strlen(scalars)) == 0);
}

static void read_value(message entry, event_moment at, const record_visitor *visitor) {
    message tag = {entry.at, entry.at};
    bool is_number = false;
    bool is_scalar = true;
    double value = 0;
    for (message_field field; next_field(&entry, &field);) {
        if (field.number == VALUE_TAG)
            tag = field.bytes;
        else if (field.number == VALUE_SCALAR)
            is_number = read_raw(field.bytes, TYPE_FLOAT, &value);
        else if (field.number == VALUE_TENSOR)
            is_number = read_tensor(field.bytes, &value);
        else if (field.number == VALUE_METADATA)
            is_scalar = may_be_scalar(field.bytes);
    }
    if (is_number && is_scalar && size_of(tag))
        visitor->scalar(visitor->context, at, tag.at, size_of(tag), value);
}

static void read_event(message event, const record_visitor *visitor) {
    event_moment at = {0};
    message summary = {event.at, event.at};
    bool restarts = false;
    for (message_field field; next_field(&event, &field);) {
        if (field.number == EVENT_STEP)
            at.step = (int64_t)field.varint;
        else if (field.number == EVENT_TIME)
            read_raw(field.bytes, TYPE_DOUBLE, &at.time);
        else if (field.number == EVENT_SUMMARY)
            summary = field.bytes;
        else if (field.number == EVENT_SESSION)
            restarts = find_field(field.bytes, SESSION_STATUS).varint == STATUS_START;
    }
    if (restarts)
        visitor->restart(visitor->context, at.step);
    for (message_field field; next_field(&summary, &field);)
        if (field.number == SUMMARY_VALUE)
            read_value(field.bytes, at, visitor);
}

static void note_damage(record_reader *reader, bool is_damaged) {
    reader->damaged += is_damaged && !reader->in_damage;
    reader->in_damage = is_damaged;
}

/* Returns how many bytes it has dealt with; 0 if it needs more. */
static size_t read_record(record_reader *reader, const char *bytes, size_t count,
                          const record_visitor *visitor) {
    uint64_t length = 0;
    if (count < RECORD_HEADER)
        return 0;
    if (!tfevents_is_header(bytes, &length)) {
        note_damage(reader, true);
        return 1;
    }
    size_t size = RECORD_HEADER + length + RECORD_CHECKSUM;
    if (length > RECORDS_LONGEST) {
        reader->to_skip = size > count ? size - count : 0;
        return size - reader->to_skip;
    }
    if (count < size)
        return 0;
    message event = {bytes + RECORD_HEADER, bytes + RECORD_HEADER + length};
    note_damage(reader, bits_32(event.end) != tfevents_checksum(event.at, length));
    if (!reader->in_damage)
        read_event(event, visitor);
    return size;
}

void records_feed(record_reader *reader, const char *bytes, size_t count,
                  const record_visitor *visitor) {
    size_t skipped = reader->to_skip < count ? reader->to_skip : count;
    reader->to_skip -= skipped;
    buffer *held = &reader->held;
    buffer_add(held, bytes + skipped, count - skipped);
    size_t at = 0;
    for (size_t size; (size = read_record(reader, held->data + at, held->length - at, visitor));)
        at += size;
    /* Of hundreds of files, most are at their end and need hold nothing. */
    if (at == held->length)
        buffer_free(held);
    else if (at)
        buffer_consume(held, at);
}

void records_free(record_reader *reader) {
    buffer_free(&reader->held);
}
