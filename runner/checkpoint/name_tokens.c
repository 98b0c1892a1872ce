#include "checkpoint/name_tokens.h"

#include "base/str.h"
#include "os/path.h"

#include <limits.h>
#include <string.h>

enum { MAX_DIGITS = 18 };

static size_t digits_at(const char *text) {
    return strspn(text, "0123456789");
}

/* The length of "0.52" if the text starts with such a number, else 0. */
static size_t fraction_at(const char *text) {
    size_t whole = digits_at(text);
    size_t decimals = whole && text[whole] == '.' ? digits_at(text + whole + 1) : 0;
    return decimals ? whole + 1 + decimals : 0;
}

static void copy_lower(char *to, size_t size, const char *text, size_t length) {
    size_t count = length < size ? length : size - 1;
    for (size_t i = 0; i < count; i++)
        to[i] = char_lower(text[i]);
    to[count] = '\0';
}

static bool is_foreign(char c) {
    return (unsigned char)c > SCHAR_MAX;
}

static size_t read_token(const char *text, name_token *t) {
    size_t length = fraction_at(text);
    *t = (name_token){.kind = TOKEN_FRACTION};
    if (length)
        return length;
    if ((length = digits_at(text))) {
        t->kind = TOKEN_WHOLE;
        for (size_t i = 0; i < length && i < MAX_DIGITS; i++)
            t->value = t->value * 10 + (text[i] - '0');
        return length;
    }
    /* "bestModel" and "netG" are two words, and other alphabets make words of their own. */
    while (is_foreign(*text) ? is_foreign(text[length])
                             : char_is_letter(text[length]) &&
                                   !(length && text[length - 1] >= 'a' && text[length] <= 'Z'))
        length++;
    t->kind = TOKEN_WORD;
    copy_lower(t->word, sizeof t->word, text, length);
    return length;
}

bool name_cut_suffix(char *text, const char *suffix) {
    bool found = str_ends_with(text, suffix);
    if (found)
        text[strlen(text) - strlen(suffix)] = '\0';
    return found;
}

/* "model.ckpt-100" and "loss0.5" have none. */
static void cut_extension(char *stem, char *extension, size_t size) {
    name_cut_suffix(stem, ".gz");
    if (str_ends_with(stem, ".pth.tar") || str_ends_with(stem, ".pt.tar"))
        name_cut_suffix(stem, ".tar");
    char *dot = strrchr(stem, '.');
    *extension = '\0';
    if (dot && char_is_letter(dot[1]) && !strpbrk(dot, "-=") &&
        !(strchr(dot, '_') && strpbrk(dot, "0123456789"))) {
        copy_lower(extension, size, dot + 1, strlen(dot + 1));
        *dot = '\0';
    }
}

void name_parse(const char *path, parsed_name *parsed) {
    char stem[NAME_MAX + 1];
    STR_COPY(stem, path_name(path));
    cut_extension(stem, parsed->extension, sizeof parsed->extension);
    parsed->count = 0;
    for (const char *at = stem; *at && parsed->count < NAME_MAX_TOKENS;) {
        if (!char_is_digit(*at) && !char_is_letter(*at) && !is_foreign(*at)) {
            at++;
            continue;
        }
        name_token *t = &parsed->tokens[parsed->count++];
        size_t length = read_token(at, t);
        t->start = (size_t)(at - stem);
        t->length = length;
        at += length;
    }
}

bool name_has_word(const parsed_name *parsed, const char *const *words) {
    for (size_t i = 0; i < parsed->count; i++)
        if (str_is_one_of(parsed->tokens[i].word, words))
            return true;
    return false;
}
