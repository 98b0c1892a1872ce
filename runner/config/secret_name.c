/* Whether a setting's, an option's or a variable's name says that its value is secret. */
#include "config/secret.h"

#include "base/str.h"

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

/* "env.hfToken" gives env, hf and token. */
static void split_words(const char *name, strvec *words) {
    AUTO_BUFFER spaced = {0};
    for (const char *c = name; *c; c++) {
        if (c > name && is_upper(*c) && !is_upper(c[-1]))
            buffer_add_char(&spaced, ' ');
        buffer_add_char(&spaced, (char)(char_is_letter(*c) ? char_lower(*c) : ' '));
    }
    strvec_split(words, buffer_text(&spaced), " ");
}

bool secret_is_name(const char *name) {
    static const char *const endings[] = {"password",  "passwd",     "passphrase",  "secret",
                                          "secrets",   "credential", "credentials", "apikey",
                                          "accesskey", "secretkey",  "authtoken",   "webhook"};
    static const char *const last_words[] = {"pass", "pwd",    "pat",    "auth", "authorization",
                                             "dsn",  "bearer", "cookie", NULL};
    /* What makes a token or a key a term of machine learning. */
    static const char *const harmless[] = {
        "bos",    "eos",     "pad",     "unk",      "sep",   "cls",   "mask",   "per",
        "max",    "special", "stop",    "start",    "end",   "sort",  "label",  "text",
        "input",  "output",  "data",    "image",    "audio", "class", "metric", "loss",
        "target", "column",  "forward", "backward", NULL};
    AUTO_STRVEC words = {0};
    split_words(name, &words);
    for (size_t i = 0; i < words.count; i++)
        for (size_t k = 0; k < COUNT_OF(endings); k++)
            if (str_ends_with(words.items[i], endings[k]))
                return true;
    if (!words.count || (words.count > 1 && str_is_one_of(words.items[words.count - 2], harmless)))
        return false;
    const char *last = words.items[words.count - 1];
    return str_ends_with(last, "token") || str_equal(last, "key") ||
           str_is_one_of(last, last_words);
}
