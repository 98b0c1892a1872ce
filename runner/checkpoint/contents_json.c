/* The counters in a JSON file, such as trainer_state.json. */
#include "base/str.h"
#include "checkpoint/clues.h"

#include <string.h>

enum { MOST_JSON = 4 << 20 };

/* Reads up to the closing quote. One with an escape in it is decoded. */
static void read_string(cursor *c, int64_t end, char *text, size_t room) {
    size_t length = 1;
    bool has_escape = false;
    text[0] = '"';
    for (bool escaped = false; c->offset < end && cursor_ok(c);) {
        char next = (char)cursor_number(c, 1);
        if (length < room - 1)
            text[length++] = next;
        if (next == '"' && !escaped)
            break;
        escaped = next == '\\' && !escaped;
        has_escape |= escaped;
    }
    AUTO_JSON *decoded = has_escape ? json_loadb(text, length, JSON_DECODE_ANY, NULL) : NULL;
    length = has_escape || length == room - 1 || length < 2 ? 0 : length - 2;
    memmove(text, text + 1, length);
    text[length] = '\0';
    if (decoded)
        str_copy(text, room, json_string_value(decoded));
}

/* Only the outermost keys are followed, and leniently: Python writes NaN. */
void inspect_json(cursor *c, int64_t end, checkpoint_contents *contents) {
    end = end - c->offset > MOST_JSON ? c->offset + MOST_JSON : end;
    clues found = {0};
    char text[sizeof contents->best] = "";
    size_t digits = 0;
    key_role role = ROLE_NONE;
    for (int64_t depth = 0; c->offset < end && cursor_ok(c);) {
        char next = (char)cursor_number(c, 1);
        double number;
        if (next == '"') {
            read_string(c, end, text, sizeof text);
            digits = 0;
            if (role == ROLE_BEST && depth == 1)
                STR_COPY(contents->best, text);
        } else if (depth == 1 && next == ':') {
            role = clue_role(text);
            found.flags |= str_equal(text, "log_history") ? CLUE_STATE : 0;
        } else if (depth == 1 && (next == ',' || next == '}')) {
            text[digits] = '\0';
            if (number_parse_real(text, &number))
                clues_add_number(&found, role, number);
            role = ROLE_NONE;
            digits = 0;
        } else if (depth == 1 && !char_is_space(next) && digits < sizeof text - 1) {
            text[digits++] = next;
        }
        depth += (next == '{' || next == '[') - (next == '}' || next == ']');
        if (depth <= 0)
            break;
    }
    clues_conclude(&found, contents);
}
