#include "pull/location.h"

#include "base/buffer.h"
#include "base/str.h"

#include <string.h>

static bool decode_path(const char *url, const char *text, location *found, errinfo *err) {
    AUTO_BUFFER path = {0};
    for (; *text; text++) {
        char byte = *text;
        if (byte == '%') {
            AUTO_FREE char *digits = str_ndup(text + 1, strnlen(text + 1, 2));
            if (strspn(digits, "0123456789abcdefABCDEF") < 2 || str_equal(digits, "00"))
                return error_usage(err, "%s has a %% that is no escape: write %%25 for one", url);
            byte = (char)strtol(digits, NULL, 16);
            text += 2;
        }
        buffer_add_char(&path, byte);
    }
    found->path = buffer_take(&path);
    return true;
}

static bool parse_url(const char *url, const char *authority, location *found, errinfo *err) {
    size_t length = strcspn(authority, "/");
    if (length == 0)
        return error_usage(err, "%s names no host: write scp://HOST/PATH", url);
    found->is_url = true;
    found->alias = str_format("ssh://%.*s", (int)length, authority);
    return decode_path(url, authority + length + (authority[length] == '/'), found, err);
}

/* Lightning's "epoch=3-loss:0.2" cannot be a host, whatever the SSH config says. */
static bool could_be_host(const char *alias) {
    const char *at = strrchr(alias, '@');
    return !strpbrk(at ? at + 1 : alias, "=, ()[]{}");
}

static void parse_colon(const char *word, location *found) {
    const char *bracket = word + strcspn(word, "[:/");
    const char *closing =
        *bracket == '[' && (bracket == word || bracket[-1] == '@') ? strstr(bracket, "]:") : NULL;
    const char *colon = closing ? closing + 1 : word + strcspn(word, ":/");
    if (*colon != ':' || colon == word)
        return;
    AUTO_FREE char *alias = closing ? str_format("%.*s%.*s", (int)(bracket - word), word,
                                                 (int)(closing - bracket - 1), bracket + 1)
                                    : str_ndup(word, (size_t)(colon - word));
    if (!could_be_host(alias))
        return;
    bool is_address = closing || !alias[strspn(alias, "0123456789.")];
    found->may_be_name =
        char_is_digit(colon[1]) && !strchr(alias, '@') && !(is_address && strpbrk(alias, ".:"));
    found->alias = TAKE(alias);
    found->path = str_dup(colon + 1);
}

bool location_parse(const char *word, location *found, errinfo *err) {
    static const char *const schemes[] = {"scp://", "sftp://", "ssh://"};
    *found = (location){0};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (str_starts_with(word, schemes[i]))
            return parse_url(word, word + strlen(schemes[i]), found, err);
    parse_colon(word, found);
    return true;
}

void location_free(location *found) {
    free(found->alias);
    free(found->path);
    *found = (location){0};
}
