/* Text as editors save it and as web pages mangle it. */
#pragma once

#include "base/buffer.h"

/* Appends the bytes as UTF-8 with "\n" line ends. They may be UTF-8 or UTF-16, with or without a
 * BOM; anything else is Latin-1. Fails on a NUL; the message starts with `name` and the line. */
bool encoding_decode(const char *name, const char *bytes, size_t length, buffer *out, errinfo *err);
/* The size of the no-break or invisible space that text starts with, or 0. */
size_t encoding_odd_space(const char *text);
/* The size of the curly quote that text starts with, or 0. */
size_t encoding_curly_quote(const char *text);
