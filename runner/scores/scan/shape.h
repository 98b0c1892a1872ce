/* A line taken apart into its numbers and its template: the text around them, with a mark in each
 * one's place. A log has millions of lines but few templates, so what a line means is worked out
 * once per template. */
#pragma once

#include "base/buffer.h"
#include "base/str.h"
#include "scores/scan/numeral.h"

/* Marks in a template. Clean lines hold no such characters. */
enum { SHAPE_WHOLE = 1, SHAPE_REAL = 2, SHAPE_BAR = 3 };

/* {0} is an empty one. The numbers point into the line. */
typedef struct {
    buffer tmpl;
    numeral *numbers;
    size_t count, capacity;
} shape;

/* A template, kept to try other lines against. */
typedef struct {
    char *tmpl;
    size_t *gaps; /* the lengths of the `count` + 1 texts around its numbers */
    size_t count;
    bool has_bar; /* then no line fits: only a scan can tell a bar */
} cached_template;

static inline bool shape_is_number(char c) {
    return c == SHAPE_WHOLE || c == SHAPE_REAL;
}

static inline bool shape_is_word(char c) {
    return char_is_letter(c) || char_is_digit(c) || c == '_' || c == '@';
}

void shape_free(shape *s);
/* Padding before a number is dropped, and a drawn progress bar becomes one mark. */
void shape_scan(shape *s, const char *text, size_t length);
/* A quicker way to the numbers of a line that is expected to have a known template; false if it has
 * another. */
bool shape_fit(shape *s, const cached_template *cached, const char *text, size_t length);
/* The same for raw output, from a line's start on. Returns where the next line starts; NULL also if
 * the line needs cleaning or has no line feed. */
const char *shape_fit_raw(shape *s, const cached_template *cached, const char *text,
                          const char *end);
cached_template cached_template_of(const shape *s);
void cached_template_free(cached_template *cached);
/* Room for the next number, which shape_keep_number adds. */
numeral *shape_next_number(shape *s);
void shape_keep_number(shape *s);
/* How many numbers precede that place in a template. */
int shape_numbers_before(const char *tmpl, const char *place);
