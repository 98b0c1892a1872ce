#include "config/secret.h"

#include "base/str.h"

#include <string.h>
#include <unistd.h>

/* Shorter values, such as "1" or "true", would be found all over an innocent text. */
enum { SHORTEST_SEARCHED = 6, MOST_SEARCHED = 256 };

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

typedef struct {
    const char *start;
    size_t length;
} span;

static bool is_name_char(char c) {
    return char_is_letter(c) || char_is_digit(c) || c == '_' || c == '-' || c == '.';
}

static span value_at(const char *at) {
    static const char *const schemes[] = {"Bearer ", "Basic ", "Token ", "token "};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (str_starts_with(at, schemes[i]))
            at += strlen(schemes[i]);
    bool quoted = *at == '"' || *at == '\'';
    return (span){at + quoted, strcspn(at + quoted, !quoted      ? " \t\n&\"'"
                                                    : *at == '"' ? "\""
                                                                 : "'")};
}

/* What follows "NAME=", "NAME: " or "--NAME ". */
static span value_after_name(const char *name, const char *end) {
    const char *at = end + (*end == '"' || *end == '\'');
    bool assigned = *at == '=' || *at == ':';
    at += assigned;
    at += strspn(at, " ");
    if (!assigned && (*name != '-' || *end != ' ' || *at == '-'))
        return (span){0};
    AUTO_FREE char *word = str_ndup(name, (size_t)(end - name));
    return secret_is_name(word) ? value_at(at) : (span){0};
}

/* What stands before the "@" in "://user:password@host". */
static span url_credentials(const char *after_scheme) {
    const char *authority = str_after(after_scheme, "://");
    const char *at = authority ? memrchr(authority, '@', strcspn(authority, "/ \t\n")) : NULL;
    return at ? (span){authority, (size_t)(at - authority)} : (span){0};
}

/* Whether it has a longer run of letters and digits than names made by people have. */
static bool looks_random(span word) {
    enum { LEAST_RUN = 20 };
    size_t run = 0;
    for (size_t i = 0; i < word.length && run < LEAST_RUN; i++)
        run = char_is_letter(word.start[i]) || char_is_digit(word.start[i]) ? run + 1 : 0;
    return run == LEAST_RUN;
}

/* A word that starts as a well-known service's tokens do, or the key in "wandb login KEY". */
static span unnamed_token(const char *word, const char *end) {
    static const char *const starts[] = {"hf_",    "sk-",   "ghp_",  "gho_", "github_pat_",
                                         "glpat-", "xoxb-", "xoxp-", "AKIA"};
    span found = str_starts_with(word, "login ") ? value_at(end + 1) : (span){0};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (str_starts_with(word, starts[i]))
            found = (span){word, (size_t)(end - word)};
    return looks_random(found) ? found : (span){0};
}

/* The first stretch of the text that stands where a secret would; empty if there is none. */
static span next_secret(const char *text) {
    while (*text) {
        const char *end = text;
        while (is_name_char(*end))
            end++;
        span found = url_credentials(end);
        if (!found.length && end > text)
            found = unnamed_token(text, end);
        if (!found.length && end > text)
            found = value_after_name(text, end);
        if (found.length)
            return found;
        text = end + (end == text);
    }
    return (span){0};
}

static void remember(strvec *secrets, span secret) {
    if (secret.length < SHORTEST_SEARCHED || secrets->count >= MOST_SEARCHED)
        return;
    AUTO_FREE char *text = str_ndup(secret.start, secret.length);
    if (!strvec_contains(secrets, text))
        strvec_adopt(secrets, TAKE(text));
}

/* A path, as in PWD, is at most where a secret is kept. */
static void remember_variable(strvec *secrets, const char *name, const char *value) {
    if (value && *value != '/' && secret_is_name(name))
        remember(secrets, (span){value, strlen(value)});
}

/* Those that placeholders brought in, and this shell's, which the trainer probably had too. */
static void collect_variables(const settings *s, strvec *secrets) {
    AUTO_JSON *stored = settings_to_json(s);
    json_t *used = json_object_get(stored, "variables");
    for (void *at = json_object_iter(used); at; at = json_object_iter_next(used, at))
        remember_variable(secrets, json_object_iter_key(at),
                          json_string_value(json_object_iter_value(at)));
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = str_ndup(*variable, strcspn(*variable, "="));
        remember_variable(secrets, name, getenv(name));
    }
}

void secret_collect(const settings *s, strvec *secrets) {
    collect_variables(s, secrets);
    for (size_t i = 0; i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        if (!entry.value)
            continue;
        if (secret_is_name(entry.key))
            remember(secrets, (span){entry.value, strlen(entry.value)});
        for (span found = next_secret(entry.value); found.length;
             found = next_secret(found.start + found.length))
            remember(secrets, found);
    }
}

char *secret_hide(const char *text, const strvec *secrets) {
    if (!text)
        return NULL;
    buffer out = {0};
    for (span found = next_secret(text); found.length; found = next_secret(text)) {
        buffer_add(&out, text, (size_t)(found.start - text));
        buffer_add_text(&out, SECRET_MASK);
        text = found.start + found.length;
    }
    buffer_add_text(&out, text);
    char *hidden = buffer_take(&out);
    for (size_t i = 0; i < secrets->count; i++) {
        AUTO_FREE char *before = hidden;
        hidden = str_substitute(before, secrets->items[i], SECRET_MASK);
    }
    return hidden;
}

char *secret_hide_setting(const settings_entry *entry, const strvec *secrets) {
    /* A notification command usually holds a webhook's address, which is a password too. */
    bool secret = secret_is_name(entry->key) || str_equal(entry->key, "run.notify");
    return secret && entry->value ? str_dup(SECRET_MASK) : secret_hide(entry->value, secrets);
}
