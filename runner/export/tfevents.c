#include "export/tfevents.h"

#include "scores/tensorboard/format.h"
#include "text/display.h"

#include <float.h>
#include <math.h>
#include <string.h>

static void add_little_endian(buffer *out, uint64_t value, size_t size) {
    char bytes[sizeof value];
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)(value >> 8 * i);
    buffer_add(out, bytes, size);
}

static void add_varint(buffer *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        buffer_add_char(out, (char)(value | 0x80));
    buffer_add_char(out, (char)value);
}

static void add_key(buffer *out, unsigned field, unsigned wire) {
    add_varint(out, field << 3 | wire);
}

static void add_number(buffer *out, unsigned field, uint64_t value) {
    add_key(out, field, WIRE_VARINT);
    add_varint(out, value);
}

static void add_message(buffer *out, unsigned field, const buffer *message) {
    add_key(out, field, WIRE_BYTES);
    add_varint(out, message->length);
    buffer_add(out, message->data, message->length);
}

/* A string that is not UTF-8 would make the whole record unreadable. */
static void add_string(buffer *out, unsigned field, const char *text) {
    AUTO_BUFFER clean = {0};
    display_add_lines(&clean, text);
    add_message(out, field, &clean);
}

static void add_checksum(buffer *out, size_t from) {
    add_little_endian(out, tfevents_checksum(out->data + from, out->length - from),
                      RECORD_CHECKSUM);
}

static void add_event(buffer *out, double time, int64_t step, unsigned field,
                      const buffer *content) {
    AUTO_BUFFER event = {0};
    uint64_t time_bits = 0;
    memcpy(&time_bits, &time, sizeof time_bits);
    add_key(&event, EVENT_TIME, WIRE_64);
    add_little_endian(&event, time_bits, sizeof time_bits);
    if (step)
        add_number(&event, EVENT_STEP, (uint64_t)step);
    add_message(&event, field, content);

    add_little_endian(out, event.length, sizeof(uint64_t));
    add_checksum(out, out->length - sizeof(uint64_t));
    buffer_add(out, event.data, event.length);
    add_checksum(out, out->length - event.length);
}

static void add_summary(buffer *out, double time, int64_t step, const buffer *value) {
    AUTO_BUFFER summary = {0};
    add_message(&summary, SUMMARY_VALUE, value);
    add_event(out, time, step, EVENT_SUMMARY, &summary);
}

void tfevents_add_version(buffer *out, double time) {
    AUTO_BUFFER version = {0};
    buffer_add_text(&version, "brain.Event:2");
    add_event(out, time, 0, EVENT_VERSION, &version);
}

void tfevents_add_scalar(buffer *out, double time, int64_t step, const char *tag, double value) {
    float single = (float)(fabs(value) > FLT_MAX ? copysign(INFINITY, value) : value);
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    AUTO_BUFFER entry = {0};
    add_string(&entry, VALUE_TAG, tag);
    add_key(&entry, VALUE_SCALAR, WIRE_32);
    add_little_endian(&entry, bits, sizeof bits);
    add_summary(out, time, step, &entry);
}

void tfevents_add_text(buffer *out, double time, const char *tag, const char *markdown) {
    AUTO_BUFFER tensor = {0};
    add_number(&tensor, TENSOR_TYPE, TYPE_STRING);
    add_string(&tensor, TENSOR_STRING, markdown);
    AUTO_BUFFER plugin = {0};
    add_string(&plugin, PLUGIN_NAME, "text");
    AUTO_BUFFER metadata = {0};
    add_message(&metadata, METADATA_PLUGIN, &plugin);
    AUTO_BUFFER entry = {0};
    add_string(&entry, VALUE_TAG, tag);
    add_message(&entry, VALUE_TENSOR, &tensor);
    add_message(&entry, VALUE_METADATA, &metadata);
    add_summary(out, time, 0, &entry);
}

void tfevents_add_restart(buffer *out, double time, int64_t step) {
    AUTO_BUFFER session = {0};
    add_number(&session, SESSION_STATUS, STATUS_START);
    add_event(out, time, step, EVENT_SESSION, &session);
}
