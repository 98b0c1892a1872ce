#include "doctor/answers.h"

#include "base/str.h"
#include "base/strvec.h"

#include <stdio.h>
#include <string.h>

/* The lines read `b true`, and `as 2 "ada" "bob"` for each list. */
logout_habit answers_logout_habit(const char *answer, const char *user, bool is_root) {
    AUTO_STRVEC lines = {0};
    strvec_split(&lines, answer, "\n");
    if (lines.count != 3 || !str_starts_with(lines.items[0], "b "))
        return LOGOUT_UNKNOWN;
    const char *by_default = lines.items[0], *only = lines.items[1], *spared = lines.items[2];
    AUTO_FREE char *quoted = str_format("\"%s\"", user);
    if (str_equal(spared, "as 0") ? is_root : strstr(spared, quoted) != NULL)
        return LOGOUT_SPARES;
    bool kills =
        str_equal(only, "as 0") ? str_equal(by_default, "b true") : strstr(only, quoted) != NULL;
    return kills ? LOGOUT_KILLS : LOGOUT_SPARES;
}

short_text answers_toolkit_release(const char *answer) {
    short_text release = {0};
    const char *label = strstr(answer, "release ");
    if (label)
        sscanf(label, "release %15[0-9.]", release.text);
    return release;
}
