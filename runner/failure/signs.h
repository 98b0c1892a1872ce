/* Looks in lines for any of many short texts, in any case. Signs are alternatives divided by "|",
 * written in small letters; "*" stands for anything, and "\n" for either end of the line. Each must
 * have four characters before its first "*". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Only so much of a line is searched. */
enum { SIGNS_LONGEST_LINE = 4096 };

typedef struct {
    char text[SIGNS_LONGEST_LINE + 2 + sizeof(uint64_t)];
    size_t length;
} folded_line;

/* Rules out most lines that hold none of its signs, in one pass. {0} has no signs. */
typedef struct {
    uint8_t bits[8192];
} sign_filter;

void signs_fold(folded_line *out, const char *text, size_t length);
/* Where the first alternative that the line holds starts in it; -1 if none, or for NULL. */
int signs_find(const folded_line *line, const char *signs);
void signs_add_to_filter(sign_filter *filter, const char *signs);
bool signs_pass_filter(const sign_filter *filter, const folded_line *line);
