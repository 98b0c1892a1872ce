#include "config/secret.h"

#include "base/str.h"
#include "config/secret_scan.h"

#include <string.h>
#include <unistd.h>

/* Shorter values, such as "1" or "true", would be found all over an innocent text. */
enum { SHORTEST_SEARCHED = 6, MOST_SEARCHED = 256 };

static bool is_name_char(char c) {
    return char_is_letter(c) || char_is_digit(c) || c == '_' || c == '-' || c == '.';
}

static secret_span value_at(const char *at) {
    static const char *const schemes[] = {"Bearer ", "Basic ", "Token ", "token "};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (str_starts_with(at, schemes[i]))
            at += strlen(schemes[i]);
    bool quoted = *at == '"' || *at == '\'';
    return (secret_span){at + quoted, strcspn(at + quoted, !quoted      ? " \t\n&\"'"
                                                           : *at == '"' ? "\""
                                                                        : "'")};
}

/* What follows "NAME=", "NAME: " or "--NAME ". */
static secret_span value_after_name(const char *name, const char *end, bool in_query) {
    const char *at = end + (*end == '"' || *end == '\'');
    bool assigned = *at == '=' || *at == ':';
    at += assigned;
    at += strspn(at, " ");
    if (!assigned && (*name != '-' || *end != ' ' || *at == '-'))
        return (secret_span){0};
    AUTO_FREE char *word = str_ndup(name, (size_t)(end - name));
    if (in_query ? secret_is_parameter(word) : secret_is_name(word))
        return value_at(at);
    /* As curl takes them. */
    if (!str_equal(word, "-u") && !str_equal(word, "--user"))
        return (secret_span){0};
    at += *at == '"' || *at == '\'';
    while (is_name_char(*at) || *at == '@')
        at++;
    return *at == ':' && char_is_letter(at[-1]) ? value_at(at + 1) : (secret_span){0};
}

/* In "user:password@host" without a scheme; "image:tag@sha256:" only looks like it. */
static secret_span bare_password(const char *colon) {
    const char *start = colon + 1;
    size_t length = *colon == ':' ? strcspn(start, ": \t\n\"',") : 0;
    const char *at = length ? memrchr(start, '@', length) : NULL;
    if (!at || *start == '/' || !is_name_char(at[1]) || str_starts_with(at, "@sha256:"))
        return (secret_span){0};
    return (secret_span){start, (size_t)(at - start)};
}

/* The lines of a private key in PEM's form. */
static secret_span key_block(const char *word) {
    const char *start = str_after(word, "KEY-----");
    if (!start || (!char_is_space(*start) && *start != '\\'))
        return (secret_span){0};
    return (secret_span){start, strcspn(start, "-")};
}

/* Whether it has a longer run of letters and digits than names made by people have. */
static bool looks_random(secret_span word) {
    enum { LEAST_RUN = 20 };
    size_t run = 0;
    for (size_t i = 0; i < word.length && run < LEAST_RUN; i++)
        run = char_is_letter(word.start[i]) || char_is_digit(word.start[i]) ? run + 1 : 0;
    return run == LEAST_RUN;
}

/* A word that starts as a well-known service's tokens do, or the key in "wandb login KEY". */
static secret_span unnamed_token(const char *word, const char *end) {
    static const char *const starts[] = {"hf_",    "sk-",   "ghp_",  "gho_",  "github_pat_",
                                         "glpat-", "xoxb-", "xoxp-", "xapp-", "ghs_",
                                         "ghu_",   "AKIA",  "ASIA",  "AIza",  "eyJ"};
    secret_span found = str_starts_with(word, "login ") ? value_at(end + 1) : (secret_span){0};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (str_starts_with(word, starts[i]))
            found = (secret_span){word, (size_t)(end - word)};
    return looks_random(found) ? found : (secret_span){0};
}

static secret_span secret_at_word(const char *word, const char *end, char before) {
    secret_span found = unnamed_token(word, end);
    if (!found.length)
        found = value_after_name(word, end, before == '?' || before == '&');
    if (!found.length && before == ' ' && end - word == strlen("PRIVATE") &&
        str_starts_with(word, "PRIVATE "))
        found = key_block(end + 1);
    return found.length ? found : bare_password(end);
}

/* The stretches of the text that stand where a secret would. The caller frees the items. */
static secret_spans find_secrets(const char *text) {
    secret_spans all = {0};
    for (const char *at = text, *end = text; *at; at = end + (end == at)) {
        for (end = at; is_name_char(*end);)
            end++;
        if (str_starts_with(end, "://")) {
            end = secret_scan_url(at, end, &all);
            continue;
        }
        secret_span found = {0};
        if (end > at)
            found = secret_at_word(at, end, (char)(at > text ? at[-1] : '\0'));
        if (found.length) {
            end = found.start + found.length;
            secret_spans_add(&all, found.start, end);
        }
    }
    return all;
}

static void remember(strvec *secrets, secret_span secret) {
    if (secret.length < SHORTEST_SEARCHED || secrets->count >= MOST_SEARCHED)
        return;
    AUTO_FREE char *text = str_ndup(secret.start, secret.length);
    if (!strvec_contains(secrets, text))
        strvec_adopt(secrets, TAKE(text));
}

/* An error may quote only the password of "user:password", or the last part of a path. */
static void remember_with_parts(strvec *secrets, secret_span secret) {
    const char *end = secret.start + secret.length;
    const char *colon = memchr(secret.start, ':', secret.length);
    const char *slash = memrchr(secret.start, '/', secret.length);
    remember(secrets, secret);
    if (colon)
        remember(secrets, (secret_span){colon + 1, (size_t)(end - colon - 1)});
    if (slash && secret_looks_generated(slash + 1, end))
        remember(secrets, (secret_span){slash + 1, (size_t)(end - slash - 1)});
}

static void remember_inside(strvec *secrets, const char *value) {
    secret_spans found = find_secrets(value);
    for (size_t i = 0; i < found.count; i++)
        remember_with_parts(secrets, found.items[i]);
    free(found.items);
}

/* A path, as in PWD, is at most where a secret is kept. */
static void remember_variable(strvec *secrets, const char *name, const char *value) {
    if (value && *value != '/' && secret_is_name(name))
        remember(secrets, (secret_span){value, strlen(value)});
    if (value && strstr(value, "://"))
        remember_inside(secrets, value);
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
    for (size_t i = 0; i < settings_count(s); i++) {
        settings_entry entry = settings_entry_at(s, i);
        if (!entry.value)
            continue;
        if (secret_is_name(entry.key) || str_equal(entry.key, "run.webhook"))
            remember(secrets, (secret_span){entry.value, strlen(entry.value)});
        remember_inside(secrets, entry.value);
    }
    collect_variables(s, secrets);
}

char *secret_hide(const char *text, const strvec *secrets) {
    if (!text)
        return NULL;
    buffer out = {0};
    secret_spans found = find_secrets(text);
    for (size_t i = 0; i < found.count; i++) {
        buffer_add(&out, text, (size_t)(found.items[i].start - text));
        buffer_add_text(&out, SECRET_MASK);
        text = found.items[i].start + found.items[i].length;
    }
    free(found.items);
    buffer_add_text(&out, text);
    char *hidden = buffer_take(&out);
    for (size_t i = 0; i < secrets->count; i++) {
        AUTO_FREE char *before = hidden;
        hidden = str_substitute(before, secrets->items[i], SECRET_MASK);
    }
    return hidden;
}

char *secret_hide_for(const settings *s, const char *text) {
    AUTO_STRVEC secrets = {0};
    secret_collect(s, &secrets);
    return secret_hide(text, &secrets);
}

char *secret_hide_setting(const settings_entry *entry, const strvec *secrets) {
    /* A notification command usually holds a webhook's address, which is a password too. */
    bool secret = secret_is_name(entry->key) || str_equal(entry->key, "run.notify");
    if (entry->value && strcasestr(entry->key, "hook") && strstr(entry->value, "://"))
        secret = true;
    return secret && entry->value ? str_dup(SECRET_MASK) : secret_hide(entry->value, secrets);
}
