#include "config/cfg_prepare.h"

#include "base/number.h"
#include "base/str.h"
#include "config/encoding.h"
#include "config/source.h"
#include "os/file.h"
#include "os/path.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_INCLUDE_DEPTH = 10, SUBGROUP_SIZE = 256 };
enum { MAX_VALUES = 2 * SOURCE_MAX_KEYS };

typedef enum { AFTER_OTHER, AFTER_OPENER, AFTER_STRING } previous_token;

typedef struct {
    cfg_prepared *out;
    size_t out_line;
    struct {
        char closer;
        size_t members;
    } open[MAX_DEPTH + 1];
    size_t depth;
    previous_token previous; /* a value may come only after an opener */
    size_t comma;            /* in the output, if that opener is a list's comma; else 0 */
    size_t files, bytes, values;
} preparer;

typedef struct {
    const char *name;
    const char *at;
    size_t line;
    size_t nesting;
} input;

static bool prepare_input(preparer *p, input *in, errinfo *err);

size_t cfg_name_length(const char *text) {
    if (!char_is_letter(*text) && *text != '*')
        return 0;
    size_t length = 1;
    while (char_is_letter(text[length]) || char_is_digit(text[length]) ||
           (text[length] && strchr("-_*", text[length])))
        length++;
    return length;
}

static int shown_length(size_t length) {
    return length < 80 ? (int)length : 80;
}

/* Moves past `length` bytes, and copies all of them or only their line ends. */
static void advance(preparer *p, input *in, size_t length, bool copy) {
    for (const char *end = in->at + length; in->at < end; in->at++) {
        if (copy || *in->at == '\n')
            buffer_add_char(&p->out->text, *in->at);
        in->line += *in->at == '\n';
        p->out_line += *in->at == '\n';
    }
}

static void begin_stretch(preparer *p, const input *in) {
    buffer_add_char(&p->out->text, '\n');
    *ARRAY_ADD(p->out->stretches, p->out->stretch_count) =
        (cfg_stretch){++p->out_line, str_dup(in->name), in->line};
}

/* With both quotes; 0 if it is never closed. */
static size_t string_length(const char *text) {
    size_t length = 1;
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return text[length] ? length + 1 : 0;
}

/* Releases differ on escapes such as \b, so here any but the common ones keeps its backslash. */
static void copy_string(preparer *p, input *in, size_t length) {
    for (const char *end = in->at + length; in->at < end;) {
        bool is_escape = *in->at == '\\';
        if (is_escape && !strchr("\"\\fnrtxX", in->at[1]))
            buffer_add_char(&p->out->text, '\\');
        advance(p, in, is_escape ? 2 : 1, true);
    }
}

static bool take_string(preparer *p, input *in, errinfo *err) {
    size_t length = string_length(in->at);
    if (!length)
        return error_usage(err, "this string is never closed; end it with a straight \"");
    if (p->previous == AFTER_OTHER)
        return error_usage(err, "syntax error: a string needs NAME = before it, or a comma");
    copy_string(p, in, length);
    p->previous = AFTER_STRING;
    return true;
}

/* Appends a literal in decimal; false if it is no number. Changes the literal. */
static bool add_number(buffer *out, char *literal) {
    size_t length = strlen(literal);
    for (int i = 0; i < 2 && length > 1 && literal[length - 1] == 'L'; i++)
        literal[--length] = '\0';
    int64_t whole = 0;
    double real = 0;
    static const struct {
        char letter;
        int base;
        const char *digits;
    } bases[] = {{'x', 16, "0123456789abcdefABCDEF"},
                 {'o', 8, "01234567"},
                 {'q', 8, "01234567"},
                 {'b', 2, "01"}};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        if (literal[0] != '0' || char_lower(literal[1]) != bases[i].letter)
            continue;
        const char *digits = literal + 2;
        errno = 0;
        buffer_addf(out, "%llu", strtoull(digits, NULL, bases[i].base));
        return !errno && *digits && !digits[strspn(digits, bases[i].digits)];
    }
    if (number_parse_int(literal, &whole))
        buffer_addf(out, "%" PRId64, whole);
    else if (number_parse_real(literal, &real))
        buffer_add_text(out, literal);
    else
        return false;
    return true;
}

static bool take_number(preparer *p, input *in, errinfo *err) {
    size_t length = 1;
    while (char_is_letter(in->at[length]) || char_is_digit(in->at[length]) ||
           (in->at[length] && strchr("+-._", in->at[length])))
        length++;
    AUTO_FREE char *literal = str_ndup(in->at, length);
    int shown = shown_length(length);
    if (p->previous != AFTER_OPENER)
        return error_usage(err, "syntax error: %.*s needs NAME = before it, or a comma", shown,
                           in->at);
    buffer_add_char(&p->out->text, '"');
    if (!add_number(&p->out->text, literal))
        return error_usage(err, "%.*s is not a number to libconfig; put it in quotes: \"%.*s\"",
                           shown, in->at, shown, in->at);
    buffer_add_char(&p->out->text, '"');
    in->at += length;
    p->previous = AFTER_OTHER;
    return true;
}

static bool take_name(preparer *p, input *in, errinfo *err) {
    size_t length = cfg_name_length(in->at);
    int shown = shown_length(length);
    bool is_value = p->previous == AFTER_OPENER;
    bool is_flag = (length == 4 && strncasecmp(in->at, "true", 4) == 0) ||
                   (length == 5 && strncasecmp(in->at, "false", 5) == 0);
    if (is_value && !is_flag)
        return error_usage(err, "syntax error: text needs quotes in libconfig, as in \"%.*s\"",
                           shown, in->at);
    if (in->at[length] == '.')
        return error_usage(err,
                           "libconfig names have no dots: write %.*s = { ... }; or name the file "
                           "*.properties",
                           shown, in->at);
    size_t *members = &p->open[p->depth].members;
    if (!is_value && ++*members % SUBGROUP_SIZE == 0)
        buffer_addf(&p->out->text, "} s%zu={", *members);
    advance(p, in, length, true);
    p->previous = AFTER_OTHER;
    return true;
}

static bool take_mark(preparer *p, input *in, errinfo *err) {
    static const char openers[] = "{[(";
    char mark = *in->at;
    const char *opener = strchr(openers, mark);
    if (opener) {
        if (p->depth == MAX_DEPTH)
            return error_usage(err, "groups and lists nest over the limit of %d deep", MAX_DEPTH);
        p->open[++p->depth].closer = "}])"[opener - openers];
        p->open[p->depth].members = 0;
    } else if (strchr("}])", mark)) {
        if (!p->depth || p->open[p->depth].closer != mark)
            return error_usage(err, "syntax error: this %c closes nothing", mark);
        p->depth--;
        /* Only later releases allow a comma after a list's last item. */
        if (p->previous == AFTER_OPENER && p->comma)
            p->out->text.data[p->comma] = ' ';
    } else if (mark == ',' && p->previous == AFTER_OPENER) {
        return error_usage(err, "syntax error: this comma has no value before it");
    }
    p->comma = mark == ',' ? p->out->text.length : 0;
    advance(p, in, 1, true);
    if (mark == '{' || mark == '}')
        buffer_add_text(&p->out->text, mark == '{' ? "s={" : "}");
    bool in_list = p->open[p->depth].closer != '}';
    bool opens_value = strchr("=:[(", mark) || (mark == ',' && in_list);
    p->previous = opens_value ? AFTER_OPENER : AFTER_OTHER;
    if (opens_value && ++p->values > MAX_VALUES)
        return error_usage(err, "over the limit of %d values", MAX_VALUES);
    return true;
}

/* libconfig looks in the current folder; people also expect it to look beside the file. */
static char *find_included(const char *including, const char *name) {
    if (file_exists(name))
        return str_dup(name);
    AUTO_FREE char *folder = path_parent(including);
    return path_join(folder, name);
}

static bool take_include(preparer *p, input *in, errinfo *err) {
    const char *quoted = in->at + strlen("@include");
    quoted += strspn(quoted, " \t");
    size_t length = *quoted == '"' ? string_length(quoted) : 0;
    if (!length)
        return error_usage(err, "@include needs a file's name in straight quotes");
    if (in->nesting == MAX_INCLUDE_DEPTH || ++p->files > SOURCE_MAX_FILES)
        return error_usage(err, "@include goes in a cycle, or over %d deep or %d files",
                           MAX_INCLUDE_DEPTH, SOURCE_MAX_FILES);
    AUTO_FREE char *name = str_ndup(quoted + 1, length - 2);
    AUTO_FREE char *path = find_included(in->name, name);
    AUTO_BUFFER text = {0};
    if (!source_read_text(path, &text, err))
        return false;
    p->bytes += text.length;
    if (p->bytes > SOURCE_MAX_BYTES)
        return error_usage(err, "with %s the config is over the limit of %d MiB", path,
                           SOURCE_MAX_BYTES >> 20);
    input included = {path, buffer_text(&text), 1, in->nesting + 1};
    if (!prepare_input(p, &included, err))
        return false;
    begin_stretch(p, in);
    advance(p, in, (size_t)(quoted + length - in->at), false);
    return true;
}

/* The length of the space or comment at text, or 0. */
static size_t gap_length(const char *text) {
    if (*text == '#' || str_starts_with(text, "//"))
        return strcspn(text, "\n");
    if (str_starts_with(text, "/*")) {
        for (const char *star = text + 1; (star = strchr(star + 1, '*'));) {
            if (star[1] == '/')
                return (size_t)(star + 2 - text);
        }
    }
    return char_is_space(*text) ? 1 : encoding_odd_space(text);
}

static bool take_token(preparer *p, input *in, errinfo *err) {
    char first = *in->at;
    size_t gap = gap_length(in->at);
    if (gap) {
        buffer_add_char(&p->out->text, ' ');
        advance(p, in, gap, false);
        return true;
    }
    if (first == '"')
        return take_string(p, in, err);
    if (char_is_digit(first) || strchr("+-.", first))
        return take_number(p, in, err);
    if (cfg_name_length(in->at))
        return take_name(p, in, err);
    if (strchr("{}[]()=:;,", first))
        return take_mark(p, in, err);
    if (str_starts_with(in->at, "@include"))
        return take_include(p, in, err);
    if (str_starts_with(in->at, "/*"))
        return error_usage(err, "this comment is never closed; end it with */");
    if (encoding_curly_quote(in->at))
        return error_usage(err, "a curly quote, as web pages have them; use a straight \"");
    return error_usage(err, "syntax error at %.*s; text needs straight double quotes",
                       shown_length(strcspn(in->at, " \n;")), in->at);
}

static bool prepare_input(preparer *p, input *in, errinfo *err) {
    begin_stretch(p, in);
    while (*in->at) {
        if (!take_token(p, in, err))
            return error_wrap(err, "%s:%zu", in->name, in->line);
    }
    return true;
}

bool cfg_prepare(const char *name, const char *text, cfg_prepared *out, errinfo *err) {
    preparer p = {.out = out, .out_line = 1, .open = {{.closer = '}'}}, .bytes = strlen(text)};
    input in = {name, text, 1, 0};
    buffer_add_text(&out->text, "s={");
    if (!prepare_input(&p, &in, err))
        return false;
    if (p.depth)
        return error_usage(err, "%s:%zu: syntax error: a closing %c is missing", name,
                           in.line - str_ends_with(text, "\n"), p.open[p.depth].closer);
    buffer_add_text(&out->text, "}\n");
    return true;
}

void cfg_prepared_free(cfg_prepared *prepared) {
    for (size_t i = 0; i < prepared->stretch_count; i++)
        free(prepared->stretches[i].file);
    free(prepared->stretches);
    buffer_free(&prepared->text);
}

const char *cfg_prepared_locate(const cfg_prepared *prepared, size_t *line) {
    const cfg_stretch *stretch = &prepared->stretches[prepared->stretch_count - 1];
    while (stretch > prepared->stretches && stretch->start > *line)
        stretch--;
    *line = stretch->line + (*line > stretch->start ? *line - stretch->start : 0);
    return stretch->file;
}
