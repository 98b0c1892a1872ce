#include "text/naming.h"

#include "base/str.h"

#include <ctype.h>
#include <string.h>

static char *own_alias, *own_prefix;

void naming_adopt(const char *alias, bool qualifies) {
    str_replace(&own_alias, alias);
    free(own_prefix);
    own_prefix = alias && qualifies ? str_format("%s:", alias) : NULL;
}

const char *naming_prefix(void) {
    return own_prefix ? own_prefix : "";
}

/* NAME-NUMBER. */
static bool is_id(const char *word, size_t length) {
    size_t stem = length;
    while (stem && isdigit((unsigned char)word[stem - 1]))
        stem--;
    return stem > 1 && stem < length && word[stem - 1] == '-' && !memchr(word, '/', length) &&
           !memchr(word, ':', length) && !memchr(word, '=', length);
}

/* NULL if none of the words after the first is an id. */
static const char *find_id(const char *words) {
    for (const char *space = strchr(words, ' '); space; space = strchr(space + 1, ' '))
        if (is_id(space + 1, strcspn(space + 1, " ")))
            return space + 1;
    return NULL;
}

/* `words` is what follows "runner ". */
static void add_command(buffer *out, const char *alias, const char *words) {
    static const char *const anywhere[] = {"help", "init", "move", NULL};
    AUTO_FREE char *name = str_ndup(words, strcspn(words, " "));
    const char *id = find_id(words);
    if (str_is_one_of(name, anywhere) || strstr(words, "--host") || (!id && strchr(words, ':')))
        buffer_add_text(out, words);
    else if (id)
        buffer_addf(out, "%.*s%s:%s", (int)(id - words), words, alias, id);
    else
        buffer_addf(out, "%s --host %s%s", name, alias, words + strlen(name));
}

/* A command stands between backquotes, or if it is long, from a colon to the end of its line. */
static bool starts_command(const char *text, const char *at) {
    return (at > text && at[-1] == '`') ||
           (at > text + 1 && at[-2] == ':' && str_starts_with(at, "runner resume "));
}

char *naming_advice_of(const char *alias, const char *text) {
    static const char program[] = "runner ";
    AUTO_BUFFER out = {0};
    for (const char *at; alias && (at = strstr(text, program));) {
        bool is_command = starts_command(text, at);
        at += strlen(program);
        buffer_add(&out, text, (size_t)(at - text));
        AUTO_FREE char *words = str_ndup(at, is_command ? strcspn(at, "`\n") : 0);
        if (is_command)
            add_command(&out, alias, words);
        text = at + strlen(words);
    }
    buffer_add_text(&out, text);
    return buffer_take(&out);
}

char *naming_advice(const char *text) {
    return naming_advice_of(own_alias, text);
}

char *naming_message(const char *text) {
    AUTO_FREE char *advice = naming_advice(text);
    size_t length = strcspn(text, " ");
    length -= length && text[length - 1] == ':';
    return str_format("%s%s", is_id(text, length) ? naming_prefix() : "", advice);
}
