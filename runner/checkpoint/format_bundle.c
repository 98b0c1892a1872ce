/* The index of a TensorFlow set: a LevelDB table, whose values are protocol buffers that say where
 * in which shard each tensor lies. The value of its first key, "", says how many shards there are.
 */
#include "base/memory.h"
#include "checkpoint/format.h"

enum { FOOTER_SIZE = 48, MAGIC_SIZE = 8, UNCOMPRESSED = 0 };
enum { WIRE_VARINT = 0, WIRE_64_BITS = 1, WIRE_BYTES = 2, WIRE_32_BITS = 5 };
enum { FIELD_SHARDS = 1, FIELD_SHARD = 3, FIELD_OFFSET = 4, FIELD_SIZE = 5, FIELDS };
static const uint64_t magic = 0xdb4775248b80fb57;

typedef struct {
    int64_t start, end;
} span;

static uint64_t read_varint(cursor *c) {
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = cursor_number(c, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* The next `count` bytes, which it passes over. */
static span skip_span(cursor *c, uint64_t count) {
    int64_t start = c->offset;
    cursor_skip(c, count);
    return (span){start, c->offset};
}

/* Follows a pointer to a block, and yields its entries: none if they are compressed. */
static span open_block(cursor *c) {
    uint64_t start = read_varint(c), size = read_varint(c);
    cursor_seek(c, start);
    span block = skip_span(c, size);
    if (cursor_number(c, 1) != UNCOMPRESSED || block.end - block.start < 4)
        return (span){block.start, block.start};
    cursor_seek(c, (uint64_t)block.end - 4);
    block.end -= 4 * ((int64_t)cursor_number(c, 4) + 1); /* a list of places to search from */
    return block;
}

/* Takes the first of the entries, and leaves the cursor at the value that it yields. */
static span next_value(cursor *c, span *entries, bool *has_key) {
    cursor_seek(c, (uint64_t)entries->start);
    uint64_t shared = read_varint(c), own = read_varint(c), length = read_varint(c);
    *has_key = shared || own;
    cursor_skip(c, own);
    span value = skip_span(c, length);
    entries->start = value.end;
    cursor_seek(c, (uint64_t)value.start);
    return value;
}

static void read_numbers(cursor *c, int64_t end, uint64_t numbers[FIELDS]) {
    while (c->offset < end && cursor_ok(c)) {
        uint64_t tag = read_varint(c), field = tag >> 3, type = tag & 7;
        uint64_t value = type == WIRE_VARINT || type == WIRE_BYTES ? read_varint(c) : 0;
        if (type == WIRE_VARINT && field < FIELDS)
            numbers[field] = value;
        else if (type != WIRE_VARINT)
            cursor_skip(c, type == WIRE_32_BITS ? 4 : type == WIRE_64_BITS ? 8 : value);
    }
}

static void read_tensors(cursor *c, span entries, bundle_extent *extent) {
    while (entries.start < entries.end && cursor_ok(c)) {
        bool is_tensor = false;
        uint64_t numbers[FIELDS] = {0};
        read_numbers(c, next_value(c, &entries, &is_tensor).end, numbers);
        uint64_t shard = numbers[FIELD_SHARD], end = numbers[FIELD_OFFSET] + numbers[FIELD_SIZE];
        if (!is_tensor)
            extent->shards = numbers[FIELD_SHARDS];
        else if (shard < extent->room && end > extent->ends[shard])
            extent->ends[shard] = end;
    }
}

checkpoint_check format_check_bundle(cursor *c, bundle_extent *extent) {
    int64_t footer = c->source->size - FOOTER_SIZE;
    if (footer < 0)
        return format_unknown(NULL);
    cursor_seek(c, (uint64_t)c->source->size - MAGIC_SIZE);
    if (cursor_number(c, MAGIC_SIZE) != magic)
        return format_unknown(NULL);
    cursor_seek(c, (uint64_t)footer);
    read_varint(c); /* the pointer to a block that TensorFlow leaves empty */
    read_varint(c);
    span pointers = open_block(c);
    /* Blocks lie in order, so none is read twice. */
    for (int64_t reached = 0; pointers.start < pointers.end && cursor_ok(c);) {
        next_value(c, &pointers, &(bool){false});
        span entries = open_block(c);
        c->overran |= entries.start < reached;
        reached = entries.end > entries.start ? entries.end : entries.start + 1;
        read_tensors(c, entries, extent);
    }
    return cursor_ok(c) ? format_complete("tensorflow")
                        : format_broken("tensorflow", "its index is damaged");
}
