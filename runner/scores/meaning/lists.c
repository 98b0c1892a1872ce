#include "scores/meaning/lists.h"

#include "base/buffer.h"
#include "base/str.h"

#include <string.h>

enum { MOST_ITEMS = 8, MOST_TOKENS = 32 };

typedef struct {
    const token *items[MOST_ITEMS];
    size_t count;
    bool has_fraction;
} value_list;

typedef struct {
    const char *text;
    size_t length;
    word_traits traits;
} list_name;

/* The last name comes first. */
typedef struct {
    list_name items[MOST_ITEMS];
    size_t count;
} name_list;

static value_list values_from(const token *number) {
    value_list values = {0};
    for (const token *t = number; values.count < MOST_ITEMS;) {
        values.items[values.count++] = t;
        values.has_fraction |= t->kind == TOKEN_REAL;
        t += 1 + token_is_sign(t + 1, "%");
        bool slash = token_is_sign(t, "/");
        t += token_is_sign(t, "/,") || token_is_word(t, "and");
        if (!token_is_number(t) || token_starts_clock(t) ||
            (!slash && (token_is_unit(t + 1) || (t->kind == TOKEN_WHOLE && values.has_fraction))))
            break;
    }
    return values;
}

static bool is_name_word(const token *t) {
    return t->kind == TOKEN_WORD && !token_means(t, WORD_FILLER) && !token_is_dotted(t);
}

static void add_name(name_list *names, const char *start, const char *end) {
    size_t length = (size_t)(end - start);
    if (names->count < MOST_ITEMS)
        names->items[names->count++] = (list_name){start, length, names_traits(start, length)};
}

static bool has_only(const list_name *name, word_traits traits) {
    return !(name->traits & ~(traits | WORD_NEUTRAL));
}

/* The first word of the name that ends with `last`; it may hold slashes and a bracket. */
static const token *start_of_name(const token *last, const token *limit) {
    const token *first = last;
    while (first > limit) {
        const token *before = first - 1 - token_is_sign(first - 1, "/([");
        if (!is_name_word(before) || (before == first - 1 && first->spaces > 1))
            break;
        first = before;
    }
    return first;
}

/* Any phrase may stand before a comma, so only known names are taken for a list's. */
static name_list names_by_commas(const token *last, const token *limit) {
    name_list names = {0};
    while (is_name_word(last) && last > limit) {
        const token *first = start_of_name(last, limit);
        word_traits traits =
            names_traits(first->text, (size_t)(last->text + last->length - first->text));
        if (!(traits & (WORD_SCORE | WORD_PHASE | WORD_COUNTER)) &&
            !token_is_word(last, "lr p r time"))
            break;
        add_name(&names, first->text, last->text + last->length);
        if (!token_is_sign(first - 1, ",") && !token_is_word(first - 1, "and"))
            break;
        last = first - 2;
    }
    return names;
}

static name_list names_by_slashes(const list_name *whole) {
    name_list names = {0};
    const char *end = whole->text + whole->length;
    for (const char *slash; (slash = memrchr(whole->text, '/', (size_t)(end - whole->text)));) {
        add_name(&names, slash + 1, end);
        end = slash;
    }
    add_name(&names, whole->text, end);
    return names;
}

/* "loss acc" is two names, but "dice loss" and "f1 score" are one each. */
static name_list names_by_spaces(const token *last) {
    name_list names = {0};
    for (const token *t = last; names.count < MOST_ITEMS && names_is_score(t->traits); t--) {
        add_name(&names, t->text, t->text + t->length);
        if (t->traits & WORD_LOSS)
            return names;
    }
    return (name_list){0};
}

static name_list names_before(const token *number) {
    const token *last = number - 1;
    for (int i = 0; i < 3 && (token_is_sign(last, ":=([])") || token_is_word(last, "is are")); i++)
        last--;
    const token *limit = last;
    while (last - limit < MOST_TOKENS && limit->kind != TOKEN_END)
        limit--;
    name_list names = names_by_commas(last, limit);
    if (names.count == 1)
        names = names_by_slashes(&names.items[0]);
    return names.count == 1 ? names_by_spaces(last) : names;
}

/* Adds those of the name's words that have any of the traits. */
static void add_words(buffer *out, const list_name *name, word_traits traits) {
    for (size_t at = 0; at < name->length; at++) {
        size_t start = at;
        while (at < name->length &&
               (char_is_letter(name->text[at]) || char_is_digit(name->text[at])))
            at++;
        if (names_traits(name->text + start, at - start) & traits)
            buffer_addf(out, " %.*s ", (int)(at - start), name->text + start);
    }
}

/* Names share words: the phase of the first ("val loss/acc"), and the score of whichever has one
 * ("train/val loss", "D/G loss"). */
static void complete_name(buffer *out, const name_list *names, const list_name *name,
                          const list_name *score) {
    bool counts = field_map_role_named(name->text, name->length) != ROLE_COUNT;
    if (!(name->traits & WORD_PHASE) && !counts)
        add_words(out, &names->items[names->count - 1], WORD_PHASE);
    buffer_add(out, name->text, name->length);
    if (score && (has_only(name, WORD_PHASE) ||
                  ((score->traits & WORD_LOSS) && has_only(name, WORD_UNKNOWN | WORD_PHASE))))
        add_words(out, score, WORD_SCORE);
}

const token *lists_read(field_map *map, const token *number, word_traits phase) {
    value_list values = values_from(number);
    name_list names = values.count > 1 ? names_before(number) : (name_list){0};
    const list_name *score = NULL;
    size_t scores = 0;
    size_t counters = 0;
    for (const list_name *name = names.items; name < names.items + names.count; name++) {
        score = names_is_score(name->traits) ? name : score;
        scores += names_is_score(name->traits);
        counters += field_map_role_named(name->text, name->length) <= ROLE_BATCH;
    }
    if (names.count < 2 || !(counters == names.count || (scores && values.has_fraction)))
        return NULL;
    if (names.count != values.count) {
        if (scores < 2)
            return NULL;
        map->verdict = VERDICT_AMBIGUOUS;
    }
    for (size_t i = 0; names.count == values.count && i < values.count; i++) {
        AUTO_BUFFER name = {0};
        complete_name(&name, &names, &names.items[names.count - 1 - i], score);
        field_map_add_named(map, buffer_text(&name), name.length, phase, values.items[i]->number,
                            NO_INDEX);
    }
    return values.items[values.count - 1];
}
