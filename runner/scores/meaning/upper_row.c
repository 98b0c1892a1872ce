#include "scores/meaning/upper_row.h"

#include "scores/meaning/tokens.h"

#include <string.h>

upper_row upper_row_of(const char *tmpl) {
    upper_row upper = {.has_words = strpbrk(tmpl, "\1\2") != NULL};
    if (upper.has_words)
        return upper;
    AUTO(tokens_free) token_list list = tokens_of(tmpl, 0);
    for (const token *t = list.first; t < list.end; t++) {
        upper.has_words |= t->kind == TOKEN_WORD;
        if (token_names_set(t) && upper.count++ < MOST_PHASES)
            upper.phases[upper.count - 1] = t->traits & WORD_PHASE;
    }
    return upper;
}

static bool is_same_word(const token *a, const token *b) {
    return a->length == b->length && !memcmp(a->text, b->text, a->length);
}

/* The score that opens each of so many groups of columns, or NULL. */
static const token *find_opener(const token_list *list, size_t groups) {
    const token *opener = NULL;
    size_t count = 0;
    for (const token *t = list->first; t < list->end; t++) {
        if (t->traits & WORD_PHASE)
            return NULL;
        if (!opener && names_is_score(t->traits))
            opener = t;
        count += opener && is_same_word(t, opener);
    }
    return count == groups ? opener : NULL;
}

void upper_row_apply(const upper_row *upper, const char *header, buffer *out) {
    if (upper->count < 2 || upper->count > MOST_PHASES) {
        buffer_add_text(out, header);
        return;
    }
    AUTO(tokens_free) token_list list = tokens_of(header, 0);
    const token *opener = find_opener(&list, upper->count);
    size_t groups = 0;
    for (const token *t = opener; t && t < list.end; t++) {
        if (!names_is_score(t->traits))
            continue;
        groups += is_same_word(t, opener);
        word_traits phase = upper->phases[groups - 1];
        buffer_add(out, header, (size_t)(t->text - header));
        buffer_add_text(out, phase & WORD_VALID ? "val_" : phase & WORD_TEST ? "test_" : "train_");
        header = t->text;
    }
    buffer_add_text(out, header);
}
