/* Whether the files that a save's ranks or shards write are all there, by their names. */
#include "base/json.h"
#include "base/str.h"
#include "checkpoint/format.h"

#include <string.h>

enum { MOST_DIGITS = 6 };

/* The names that differ only in one number. */
typedef struct {
    int64_t count, lowest, highest;
    int64_t stride; /* the greatest common divisor of their numbers */
    int64_t total;  /* as the names state it; 0 if they do not */
    bool is_rank, needs_second;
} series;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

static bool follows(const char *name, const char *digits, const char *word) {
    digits -= digits > name && (digits[-1] == '_' || digits[-1] == '-');
    size_t length = strlen(word);
    return (size_t)(digits - name) >= length && memcmp(digits - length, word, length) == 0;
}

static int64_t number_after(const char *text) {
    return text && strspn(text, "0123456789") <= MOST_DIGITS ? strtol(text, NULL, 10) : 0;
}

/* What the number from `digits` to `end` is, if it counts ranks or shards. LoRA has ranks too. */
static bool describe(const char *name, const char *digits, const char *end, series *s) {
    const char *world = strstr(name, "world_size_");
    s->needs_second = follows(name, digits, "rng_state");
    s->is_rank = s->needs_second || follows(name, digits, "random_states") ||
                 (follows(name, digits, "rank") && !strstr(name, "lora"));
    s->total = s->is_rank && world ? number_after(world + strlen("world_size_"))
                                   : number_after(str_after(end, "-of-"));
    return end - digits <= MOST_DIGITS && (s->is_rank || (s->total && end[4] == '0'));
}

static void count_name(const char *name, json_t *index, series **all, size_t *count) {
    for (const char *at = name; *(at += strcspn(at, "0123456789"));) {
        const char *digits = at;
        at += strspn(at, "0123456789");
        series fresh = {.lowest = INT64_MAX};
        if (!describe(name, digits, at, &fresh))
            continue;
        AUTO_FREE char *key = str_format("%.*s//%s", (int)(digits - name), name, at);
        if (!*all || !json_object_get(index, key)) {
            json_object_set_new_nocheck(index, key, json_integer((json_int_t)*count));
            *ARRAY_ADD(*all, *count) = fresh;
        }
        series *s = *all + json_integer_value(json_object_get(index, key));
        int64_t number = number_after(digits);
        s->count++;
        s->lowest = number < s->lowest ? number : s->lowest;
        s->highest = number > s->highest ? number : s->highest;
        s->stride = common_divisor(s->stride, number);
    }
}

/* A node's own disk holds only its ranks, and some trainers save on every n-th. Hugging Face
 * numbers its random states only if there are several. */
static checkpoint_check check_series(const series *s) {
    if (!s->is_rank)
        return s->count < s->total ? format_broken(NULL, "some of its shards are missing")
                                   : format_unknown(NULL);
    if (s->count > s->highest && s->count >= s->total && !(s->needs_second && s->count == 1))
        return format_unknown(NULL);
    checkpoint_check check = format_broken(NULL, "the files of some ranks are missing");
    check.presumed = s->count > (s->highest - s->lowest) / (s->stride ? s->stride : 1);
    return check;
}

checkpoint_check checkpoint_verify_ranks(const checkpoint_member *members, size_t member_count) {
    AUTO_JSON *index = json_object();
    AUTO_FREE series *all = NULL;
    size_t count = 0;
    for (size_t i = 0; i < member_count; i++)
        count_name(members[i].name, index, &all, &count);
    checkpoint_check worst = format_unknown(NULL);
    for (size_t i = 0; i < count; i++) {
        checkpoint_check check = check_series(&all[i]);
        if (check.verdict == VERDICT_BROKEN && (worst.verdict != VERDICT_BROKEN || !check.presumed))
            worst = check;
    }
    return worst;
}
