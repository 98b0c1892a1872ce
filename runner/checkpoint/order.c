#include "checkpoint/order.h"

#include "base/buffer.h"
#include "base/str.h"
#include "checkpoint/name_tokens.h"
#include "checkpoint/names.h"
#include "os/path.h"

#include <math.h>
#include <string.h>

enum { KEY_NUMBERS = 8 };

typedef struct {
    checkpoint_rank item;
    char *series;
    int64_t numbers[KEY_NUMBERS]; /* the most significant first */
    double time;                  /* never before that of one earlier in its series */
    size_t position;
} sort_key;

/* A trainer that is started again often makes a folder with the date or a version in its name. */
static char *series_of(const char *name) {
    buffer series = {0};
    for (const char *at = name; at < path_name(name); at++)
        if (!char_is_digit(*at))
            buffer_add_char(&series, *at);
    AUTO_FREE char *last = checkpoint_name_series(path_name(name));
    buffer_add_text(&series, last);
    return buffer_take(&series);
}

static sort_key key_of(const checkpoint_rank *item) {
    parsed_name parsed;
    name_parse(item->name, &parsed);
    checkpoint_numbers labelled = checkpoint_name_numbers(item->name);
    sort_key key = {.item = *item,
                    .series = series_of(item->name),
                    .numbers = {labelled.epoch.value, labelled.step.value}};
    for (size_t i = 0, used = 2; i < parsed.count && used < KEY_NUMBERS; i++)
        if (parsed.tokens[i].kind == TOKEN_WHOLE)
            key.numbers[used++] = parsed.tokens[i].value;
    return key;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int by_series(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    int order = strcmp(a->series, b->series);
    for (size_t i = 0; !order && i < KEY_NUMBERS; i++)
        order = COMPARE(a->numbers[i], b->numbers[i]);
    order = order ? order : COMPARE(a->item.modified, b->item.modified);
    return order ? order : COMPARE(a->item.index, b->item.index);
}

static int by_time(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    int order = COMPARE(a->time, b->time);
    return order ? order : COMPARE(a->position, b->position);
}

static int by_progress(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    int order = COMPARE(a->item.progress.value, b->item.progress.value);
    return order ? order : by_time(left, right);
}

/* Those that say how far they are change places among themselves. */
static void sort_by_progress(sort_key *keys, size_t count) {
    AUTO_FREE sort_key *telling = mem_alloc(count, sizeof *telling);
    size_t used = 0;
    for (size_t i = 0; i < count; i++)
        if (keys[i].item.progress.known)
            telling[used++] = keys[i];
    qsort(telling, used, sizeof *telling, by_progress);
    for (size_t i = 0, next = 0; i < count; i++)
        if (keys[i].item.progress.known)
            keys[i] = telling[next++];
}

void checkpoint_sort(checkpoint_rank *items, size_t count) {
    if (count < 2)
        return;
    AUTO_FREE sort_key *keys = mem_alloc(count, sizeof *keys);
    for (size_t i = 0; i < count; i++)
        keys[i] = key_of(&items[i]);
    qsort(keys, count, sizeof *keys, by_series);
    for (size_t i = 0; i < count; i++) {
        bool follows = i > 0 && str_equal(keys[i].series, keys[i - 1].series);
        keys[i].time =
            follows ? fmax(keys[i].item.modified, keys[i - 1].time) : keys[i].item.modified;
        keys[i].position = i;
    }
    qsort(keys, count, sizeof *keys, by_time);
    sort_by_progress(keys, count);
    for (size_t i = 0; i < count; i++) {
        items[i] = keys[i].item;
        free(keys[i].series);
    }
}
