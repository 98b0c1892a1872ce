/* A list of owned strings. {0} is an empty one. Once it holds any, `items` ends with NULL, as an
 * argv does. */
#pragma once

#include "base/memory.h"

typedef struct {
    char **items;
    size_t count;
    size_t capacity;
} strvec;

#define AUTO_STRVEC AUTO(strvec_free) strvec

void strvec_free(strvec *v);
void strvec_add(strvec *v, const char *text);
/* Takes ownership of text. */
void strvec_adopt(strvec *v, char *text);
void strvec_addf(strvec *v, const char *format, ...) PRINTF_LIKE(2, 3);
void strvec_extend(strvec *v, const strvec *more);
bool strvec_contains(const strvec *v, const char *text);
/* Adds the trimmed, non-empty pieces of text between any of the separator characters. */
void strvec_split(strvec *v, const char *text, const char *separators);
NEVER_NULL char *strvec_join(const strvec *v, const char *separator);
/* Sorts so that model9 comes before model19. */
void strvec_sort_natural(strvec *v);

/* For lists of NAME=VALUE, such as an environment. */
const char *strvec_lookup(const strvec *v, const char *name);
void strvec_assign(strvec *v, const char *name, const char *value);
/* In a list of changes to an environment, where a bare NAME unsets it. */
void strvec_unset(strvec *v, const char *name);
