/* The last part of a path as words, numbers and an extension. Only checkpoint/ uses this. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NAME_MAX_TOKENS = 48 };

typedef enum { TOKEN_WORD, TOKEN_WHOLE, TOKEN_FRACTION } name_token_kind;

typedef struct {
    name_token_kind kind;
    char word[16]; /* in lower case; empty for a number */
    int64_t value;
    size_t start, length; /* in the last part */
} name_token;

typedef struct {
    name_token tokens[NAME_MAX_TOKENS]; /* of the stem */
    size_t count;
    char extension[16]; /* in lower case, without its dot, and before any ".gz" */
} parsed_name;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

void name_parse(const char *path, parsed_name *parsed);
bool name_has_word(const parsed_name *parsed, const char *const *words);
/* Cuts it off in place, if it is there. */
bool name_cut_suffix(char *text, const char *suffix);
