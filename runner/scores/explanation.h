/* For `scores --explain`: a log's lines sorted into kinds, each with what the reader made of it. */
#pragma once

#include "scores/reader.h"
#include "scores/verdict.h"

enum { EXPLANATION_MOST_KINDS = 256, EXPLANATION_TEXT_SIZE = 400 };

/* Lines that gave the same names, or that differ only in their numbers and gave none. */
typedef struct {
    line_verdict verdict;
    int64_t count;
    int64_t first_line; /* its number in its stream, from 1 */
    char first[EXPLANATION_TEXT_SIZE], last[EXPLANATION_TEXT_SIZE]; /* cut if need be */
    char names[EXPLANATION_TEXT_SIZE]; /* of the values that the last gave, divided by spaces */
    uint64_t key;
} line_kind;

/* {0} is an empty one. When it is full, a kind that came once makes way for a new one. */
typedef struct {
    line_kind *kinds;
    size_t count;
    size_t next_to_drop;
    int64_t other_lines; /* of kinds that were dropped, or with no number that could be a score */
} score_explanation;

/* One line, as the reader passes it on. */
typedef struct {
    const char *text;
    size_t length;
    int64_t number;
    uint64_t template_hash;
    bool has_fraction;
    line_verdict verdict;
    const score_value *values;
    size_t value_count;
} explained_line;

void explanation_free(score_explanation *explanation);
void explanation_add(score_explanation *explanation, const explained_line *line);
/* A score.pattern for the commonest kind whose changing numbers gave no score, for the caller to
 * free; NULL if there is none. `*kind` is set to that kind. */
char *explanation_propose(const score_explanation *explanation, const line_kind **kind);

/* Has the reader add every line from now on to `explanation`, which must outlast the feeding. */
void score_reader_explain(score_reader *reader, score_explanation *explanation);
