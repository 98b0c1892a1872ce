#include "base/number.h"

#include "base/str.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool opt_real_equal(opt_real a, opt_real b) {
    if (!a.known || !b.known)
        return a.known == b.known;
    return a.value == b.value || (isnan(a.value) && isnan(b.value));
}

bool number_parse_int(const char *text, int64_t *value) {
    if (str_is_empty(text) || char_is_space(*text))
        return false;
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || *end)
        return false;
    *value = parsed;
    return true;
}

bool number_parse_real(const char *text, double *value) {
    if (str_is_empty(text) || char_is_space(*text) || strpbrk(text, "xX"))
        return false;
    char *end = NULL;
    double parsed = strtod(text, &end);
    if (*end)
        return false;
    *value = parsed;
    return true;
}
