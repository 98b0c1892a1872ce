/* Tells new output from a message that a stuck trainer prints again and again. */
#pragma once

#include <stddef.h>

/* How much of a log's end is worth passing. */
enum { REPEATS_TAIL = 16 << 10 };

/* From the least to the most like progress. */
typedef enum {
    OUTPUT_RETRIES, /* nothing but earlier lines again, and they tell of trouble or of waiting */
    OUTPUT_REPEATS, /* nothing but earlier lines again */
    OUTPUT_NEW,
} output_kind;

/* Judges the last `fresh` bytes by the lines before them. Times of day make no line new, nor do
 * other numbers in a line that speaks of trying again. */
output_kind repeats_judge(const char *output, size_t length, size_t fresh);
