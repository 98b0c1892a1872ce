/* Whether a pickle is whole, and how many tensors it asks of its archive. */
#include "base/str.h"
#include "checkpoint/pickle.h"

#include <string.h>

enum { MOST_STEPS = 1 << 22 };

/* A storage is the persistent id ("storage", type, key, device, length), with keys that count up
 * from "0". Old releases used addresses instead, which are then not counted. */
uint64_t format_count_storages(cursor *c, int64_t end) {
    int64_t count = 0, key = -1, number;
    for (pickle_step step; c->offset < end && pickle_next(c, &step);) {
        if (step.action == PICKLE_TEXT && number_parse_int(step.text, &number))
            key = number;
        else if (step.action == PICKLE_STORAGE)
            count += key == count;
        else if (step.action == PICKLE_MARK)
            key = -1;
    }
    return (uint64_t)count;
}

bool format_is_pickle(const unsigned char *head) {
    return head[0] == 0x80 && head[1] >= 2 && head[1] <= 5 && head[2] &&
           strchr("\x95\x8a}]c(", head[2]);
}

static bool ends_early(cursor *c) {
    pickle_step step = {0};
    cursor_seek(c, 0);
    for (int i = 0; i < MOST_STEPS && step.action != PICKLE_STOP && pickle_next(c, &step); i++)
        continue;
    return c->overran;
}

checkpoint_check format_check_pickle(cursor *c, const char *name) {
    unsigned char head[4] = {0};
    if (c->source->size >= 4)
        memcpy(head, cursor_bytes(c, 4), 4);
    if (memcmp(head, "\x80\x02\x8a\x0a", 4) == 0)
        return format_unknown("pytorch-legacy");
    bool is_named = str_ends_with(name, ".pkl") || str_ends_with(name, ".pickle");
    /* Any byte may be a full stop, so only the lack of one proves something. */
    cursor_seek(c, (uint64_t)c->source->size - 1);
    if (cursor_number(c, 1) == '.')
        return format_unknown(is_named ? "pickle" : NULL);
    return is_named || (format_is_pickle(head) && ends_early(c))
               ? format_broken("pickle", "it is cut short")
               : format_unknown(NULL);
}
