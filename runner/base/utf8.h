#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum { UTF8_REPLACEMENT = 0xFFFD };

/* Decodes the character at the start of `length` bytes and returns its size, or 0 if they do not
 * start with well-formed UTF-8. */
size_t utf8_decode(const char *bytes, size_t length, uint32_t *code);
void utf8_encode(buffer *out, uint32_t code);
bool utf8_is_valid(const char *bytes, size_t length);
