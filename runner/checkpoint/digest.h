/* SHA-256, as lower-case hexadecimal text. */
#pragma once

#include "base/memory.h"

#include <stdint.h>

typedef struct {
    char hex[65];
} digest_text;

/* {0} has seen no bytes. */
typedef struct {
    struct SHA256state_st *state;
} digest;

#define AUTO_DIGEST AUTO(digest_free) digest

void digest_add(digest *d, const void *bytes, size_t count);
/* Leaves it as new. */
digest_text digest_finish(digest *d);
void digest_free(digest *d);

/* A folder's or a set's digest is that of one such entry per file, in strcmp order of their names:
 * the text that sha256sum would print for them. */
void digest_add_member(digest *folder, const char *name, const digest_text *member);
