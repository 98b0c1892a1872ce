/* Numbers as spreadsheets, locales and web pages write them, put the way that trainers do: without
 * marks between groups of digits, and with ASCII's minus sign and digits. */
#pragma once

#include "base/buffer.h"

/* Whether a line with that template may hold such a number. */
bool normalise_numbers_may_apply(const char *tmpl);
/* Writes the line to `out`; false if that changed nothing. `separator` is that of the table that it
 * may be a row of, or 0. A lone point, as in 1.000, stays: a line alone cannot tell what it is. */
bool normalise_numbers(buffer *out, const char *text, size_t length, char separator);
