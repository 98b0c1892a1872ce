/* Numbers as spreadsheets, locales and web pages write them, put the way that trainers do: without
 * marks between groups of digits, and with ASCII's minus sign and digits. */
#pragma once

#include "base/buffer.h"

/* Whether a line with that outline may hold such a number. */
bool respell_may_apply(const char *outline);
/* Writes the line to `out`; false if that changed nothing. `separator` is that of the table that it
 * may be a row of, or 0. A lone point, as in 1.000, stays: a line alone cannot tell what it is. */
bool respell_line(buffer *out, const char *text, size_t length, char separator);
