/* A line taken apart into its numbers and its outline: the text around them, with a mark in each
 * one's place. A log has millions of lines but few outlines, so what a line means is worked out
 * once per outline. */
#pragma once

#include "base/buffer.h"
#include "base/str.h"
#include "scores/scan/numeral.h"

/* Marks in an outline. Clean lines hold no such characters. */
enum { SHAPE_WHOLE = 1, SHAPE_REAL = 2, SHAPE_BAR = 3 };

/* {0} is an empty one. The numbers point into the line. */
typedef struct {
    buffer outline;
    numeral *numbers;
    size_t count, capacity;
} shape;

/* An outline, kept to try other lines against. */
typedef struct {
    char *outline;
    size_t *gaps; /* the lengths of the `count` + 1 texts around its numbers */
    size_t count;
    bool has_bar; /* then no line fits: only a scan can tell a bar */
} shape_mould;

static inline bool shape_is_number(char c) {
    return c == SHAPE_WHOLE || c == SHAPE_REAL;
}

static inline bool shape_is_word(char c) {
    return char_is_letter(c) || char_is_digit(c) || c == '_' || c == '@';
}

void shape_free(shape *s);
/* Padding before a number is dropped, and a drawn progress bar becomes one mark. */
void shape_scan(shape *s, const char *text, size_t length);
/* A quicker way to the numbers of a line that is expected to have a known outline; false if it has
 * another. */
bool shape_fit(shape *s, const shape_mould *mould, const char *text, size_t length);
/* The same for raw output, from a line's start on. Returns where the next line starts; NULL also if
 * the line needs cleaning or has no line feed. */
const char *shape_fit_raw(shape *s, const shape_mould *mould, const char *text, const char *end);
shape_mould shape_mould_of(const shape *s);
void shape_mould_free(shape_mould *mould);
/* Room for the next number, which shape_keep_number adds. */
numeral *shape_next_number(shape *s);
void shape_keep_number(shape *s);
/* How many numbers precede that place in an outline. */
int shape_numbers_before(const char *outline, const char *place);
