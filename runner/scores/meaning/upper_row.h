/* The upper row of a header in two, whose phases tell apart the names that the lower one repeats:
 *
 *            Train        Valid
 *     Epoch  Loss  Acc    Loss  Acc
 */
#pragma once

#include "base/buffer.h"
#include "scores/meaning/names.h"

enum { MOST_PHASES = 3 };

typedef struct {
    bool has_words; /* a rule or an empty line has none, and may stand between the rows */
    size_t count;
    word_traits phases[MOST_PHASES];
} upper_row;

/* These take templates. */
upper_row upper_row_of(const char *tmpl);
/* Adds the header to `out`. If it has a score once for each of the phases, its scores get theirs.
 */
void upper_row_apply(const upper_row *upper, const char *header, buffer *out);
