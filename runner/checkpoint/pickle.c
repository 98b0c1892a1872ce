#include "checkpoint/pickle.h"

#include <string.h>

typedef enum { NONE, UNSIGNED, SIGNED, DOUBLE, LONG, TEXT, BYTES, LINES } operand_kind;

/* `width` is that of the operand, or of the length before it. */
static const struct {
    bool is_known;
    pickle_action action;
    int count;
    operand_kind operand;
    size_t width;
} instructions[256] = {
    [0x80] = {true, PICKLE_NOTHING, 0, UNSIGNED, 1},
    [0x95] = {true, PICKLE_NOTHING, 0, UNSIGNED, 8},
    [0x98] = {true, PICKLE_NOTHING, 0, NONE, 0},
    ['.'] = {true, PICKLE_STOP, 0, NONE, 0},
    ['('] = {true, PICKLE_MARK, 0, NONE, 0},
    ['N'] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    [')'] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    [']'] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    ['}'] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    ['2'] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    [0x88] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    [0x89] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    [0x8f] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    [0x97] = {true, PICKLE_OPAQUE, 0, NONE, 0},
    [0x8b] = {true, PICKLE_OPAQUE, 0, BYTES, 4},
    ['C'] = {true, PICKLE_OPAQUE, 0, BYTES, 1},
    ['B'] = {true, PICKLE_OPAQUE, 0, BYTES, 4},
    [0x8e] = {true, PICKLE_OPAQUE, 0, BYTES, 8},
    [0x96] = {true, PICKLE_OPAQUE, 0, BYTES, 8},
    ['K'] = {true, PICKLE_INTEGER, 0, UNSIGNED, 1},
    ['M'] = {true, PICKLE_INTEGER, 0, UNSIGNED, 2},
    ['J'] = {true, PICKLE_INTEGER, 0, SIGNED, 4},
    [0x8a] = {true, PICKLE_INTEGER, 0, LONG, 1},
    ['G'] = {true, PICKLE_REAL, 0, DOUBLE, 8},
    ['U'] = {true, PICKLE_TEXT, 0, TEXT, 1},
    [0x8c] = {true, PICKLE_TEXT, 0, TEXT, 1},
    ['T'] = {true, PICKLE_TEXT, 0, TEXT, 4},
    ['X'] = {true, PICKLE_TEXT, 0, TEXT, 4},
    [0x8d] = {true, PICKLE_TEXT, 0, TEXT, 8},
    ['c'] = {true, PICKLE_GLOBAL, 0, LINES, 0},
    [0x93] = {true, PICKLE_STACK_GLOBAL, 2, NONE, 0},
    ['Q'] = {true, PICKLE_STORAGE, 1, NONE, 0},
    [0x85] = {true, PICKLE_TUPLE, 1, NONE, 0},
    [0x86] = {true, PICKLE_TUPLE, 2, NONE, 0},
    [0x87] = {true, PICKLE_TUPLE, 3, NONE, 0},
    ['t'] = {true, PICKLE_TUPLE, PICKLE_TO_MARK, NONE, 0},
    ['l'] = {true, PICKLE_TUPLE, PICKLE_TO_MARK, NONE, 0},
    ['d'] = {true, PICKLE_TUPLE, PICKLE_TO_MARK, NONE, 0},
    [0x91] = {true, PICKLE_TUPLE, PICKLE_TO_MARK, NONE, 0},
    ['R'] = {true, PICKLE_CALL, 2, NONE, 0},
    [0x81] = {true, PICKLE_CALL, 2, NONE, 0},
    [0x92] = {true, PICKLE_CALL, 3, NONE, 0},
    ['a'] = {true, PICKLE_APPEND, 1, NONE, 0},
    ['e'] = {true, PICKLE_APPEND, PICKLE_TO_MARK, NONE, 0},
    [0x90] = {true, PICKLE_APPEND, PICKLE_TO_MARK, NONE, 0},
    ['s'] = {true, PICKLE_SET_ITEMS, 2, NONE, 0},
    ['u'] = {true, PICKLE_SET_ITEMS, PICKLE_TO_MARK, NONE, 0},
    ['b'] = {true, PICKLE_BUILD, 1, NONE, 0},
    ['0'] = {true, PICKLE_POP, 1, NONE, 0},
    ['1'] = {true, PICKLE_POP, PICKLE_TO_MARK, NONE, 0},
    ['q'] = {true, PICKLE_PUT, 0, UNSIGNED, 1},
    ['r'] = {true, PICKLE_PUT, 0, UNSIGNED, 4},
    [0x94] = {true, PICKLE_PUT, 0, NONE, 0},
    ['h'] = {true, PICKLE_GET, 0, UNSIGNED, 1},
    ['j'] = {true, PICKLE_GET, 0, UNSIGNED, 4},
};

static void read_text(cursor *c, uint64_t length, char *text) {
    if (length >= PICKLE_TEXT_LIMIT) {
        cursor_skip(c, length);
        return;
    }
    memcpy(text, cursor_bytes(c, length), length);
    text[length] = '\0';
}

static bool read_two_lines(cursor *c, char *text) {
    for (size_t length = 0, lines = 0; length < PICKLE_TEXT_LIMIT && cursor_ok(c); length++) {
        text[length] = (char)cursor_number(c, 1);
        if (text[length] != '\n')
            continue;
        text[length] = ++lines == 2 ? '\0' : ' ';
        if (lines == 2)
            return true;
    }
    return false;
}

/* One that is negative or too large yields -1. */
static int64_t read_long(cursor *c, uint64_t length) {
    const unsigned char *bytes = cursor_bytes(c, length);
    return length > 8 || (length && bytes[length - 1] & 0x80)
               ? -1
               : (int64_t)format_number(bytes, length);
}

bool pickle_next(cursor *c, pickle_step *step) {
    uint64_t code = cursor_number(c, 1);
    if (!instructions[code].is_known)
        return false;
    uint64_t value = cursor_number(c, instructions[code].width);
    step->action = instructions[code].action;
    step->count = instructions[code].count;
    step->number = -1;
    step->text[0] = '\0';
    switch (instructions[code].operand) {
    case NONE:
        break;
    case UNSIGNED:
        step->number = (int64_t)(value & INT64_MAX);
        break;
    case SIGNED:
        step->number = (int32_t)value;
        break;
    case DOUBLE:
        value = __builtin_bswap64(value);
        memcpy(&step->real, &value, sizeof value);
        break;
    case LONG:
        step->number = read_long(c, value);
        break;
    case TEXT:
        read_text(c, value, step->text);
        break;
    case BYTES:
        cursor_skip(c, value);
        break;
    case LINES:
        return read_two_lines(c, step->text);
    }
    return cursor_ok(c);
}
