#include "scores/meaning/parser.h"

#include "scores/meaning/columns.h"
#include "scores/meaning/formats.h"
#include "scores/scan/glued.h"
#include "scores/scan/normalise_numbers.h"
#include "text/regex.h"

#include <string.h>

/* Templates too long to keep many of share one place, and so do unfinished lines. */
enum { PLACES = 256, LONG_PLACE = PLACES, PEEK_PLACE, LONGEST_KEPT = 4096 };

enum { MOST_FIXED_PLACES = 8 };

typedef enum { HEADER_NONE, HEADER_PLAIN, HEADER_DETAILED } header_kind;

typedef struct {
    cached_template cached;
    uint64_t hash, header_hash;
    size_t next; /* the place of the line that followed it last */
    header_kind header;
    upper_row upper;
    bool heads_column; /* it is a lone header */
    bool is_bare;      /* it is one number alone */
    bool may_normalise, glued;
    field_map map;
} known_line;

struct parser {
    regex *pattern;
    shape shape;
    buffer normalised;
    known_line known[PEEK_PLACE + 1];
};

parser *parser_new(const char *pattern, errinfo *err) {
    AUTO_REGEX *compiled = NULL;
    if (!str_is_empty(pattern) && !(compiled = regex_new(pattern, err)))
        return NULL;
    if (compiled && !regex_name_count(compiled)) {
        error_record(err, ERROR_USAGE, 0,
                     "`%s` names no group; name each number, as in `loss (?<loss>\\S+)`", pattern);
        return NULL;
    }
    parser *p = mem_alloc(1, sizeof *p);
    p->pattern = TAKE(compiled);
    return p;
}

static void forget(known_line *known) {
    cached_template_free(&known->cached);
    field_map_free(&known->map);
}

void parser_free(parser **p) {
    if (!*p)
        return;
    for (size_t i = 0; i < COUNT_OF((*p)->known); i++)
        forget(&(*p)->known[i]);
    regex_free(&(*p)->pattern);
    shape_free(&(*p)->shape);
    buffer_free(&(*p)->normalised);
    mem_release(p);
}

static inline uint64_t hash_of(const buffer *text) {
    uint64_t hash = text->length;
    for (size_t at = 0; at < text->length; at += sizeof hash) {
        uint64_t word = 0;
        if (text->length - at >= sizeof word)
            memcpy(&word, text->data + at, sizeof word);
        else
            memcpy(&word, text->data + at, text->length - at);
        hash = (hash ^ word) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
    }
    return hash;
}

/* Under a pattern, a template has one character for each group: whether it holds a number. */
static void scan_groups(parser *p, const text_line *line) {
    p->shape.count = 0;
    buffer_truncate(&p->shape.tmpl, 0);
    if (!regex_matches(p->pattern, line->text, line->length))
        return;
    for (size_t i = 0; i < regex_name_count(p->pattern); i++) {
        regex_span group = regex_named_group(p->pattern, i);
        const char *at = group.text;
        while (group.length && char_is_space(*at)) {
            at++;
            group.length--;
        }
        if (group.length &&
            numeral_scan(line->text, at, at + group.length, shape_next_number(&p->shape)))
            shape_keep_number(&p->shape);
        else
            buffer_add_char(&p->shape.tmpl, '-');
    }
}

static field_map map_groups(const regex *pattern, const char *tmpl) {
    field_map map = field_map_new();
    int number = 0;
    for (size_t i = 0; tmpl[i]; i++) {
        const char *name = regex_name(pattern, i);
        if (shape_is_number(tmpl[i]))
            field_map_add_named(&map, name, strlen(name), 0, number++, NO_INDEX);
    }
    map.format = "pattern";
    map.trusted = true;
    field_map_settle(&map);
    return map;
}

static void learn(parser *p, known_line *known, const parser_context *context, uint64_t hash) {
    forget(known);
    *known = (known_line){
        .cached = cached_template_of(&p->shape), .hash = hash, .header_hash = context->header_hash};
    const char *tmpl = known->cached.tmpl;
    if (p->pattern) {
        known->map = map_groups(p->pattern, tmpl);
        return;
    }
    known->upper = upper_row_of(tmpl);
    known->may_normalise = normalise_numbers_may_apply(tmpl);
    known->header = columns_is_header(tmpl) ? HEADER_PLAIN : HEADER_NONE;
    known->map = known->header ? field_map_new() : formats_map(tmpl, context->header.data);
    if (!known->header && columns_is_detailed_header(tmpl, known->map.scored)) {
        known->header = HEADER_DETAILED;
        field_map_free(&known->map);
    }
    if (known->header)
        known->map.verdict = VERDICT_HEADER;
    known->glued = (known->map.repeated_losses || known->map.verdict == VERDICT_AMBIGUOUS) &&
                   !known->map.bar && glued_has_records(tmpl);
    known->is_bare = known->cached.count == 1 && !tmpl[strspn(tmpl, "\1\2\t%")];
    known->heads_column = !known->header && columns_is_lone_header(tmpl);
}

static size_t find_place(parser *p, const parser_context *context, const text_line *line,
                         bool peeking) {
    if (p->pattern)
        scan_groups(p, line);
    else
        shape_scan(&p->shape, line->text, line->length);
    uint64_t hash = hash_of(&p->shape.tmpl);
    size_t place = (hash ^ context->header_hash) % PLACES;
    if (peeking || p->shape.tmpl.length > LONGEST_KEPT)
        place = peeking ? PEEK_PLACE : LONG_PLACE;
    known_line *known = &p->known[place];
    if (known->hash != hash || known->header_hash != context->header_hash ||
        !str_equal(known->cached.tmpl, buffer_text(&p->shape.tmpl)))
        learn(p, known, context, hash);
    return place;
}

static bool normalise(parser *p, const parser_context *context, text_line *line) {
    if (!normalise_numbers(&p->normalised, line->text, line->length, context->separator))
        return false;
    line->text = p->normalised.data;
    line->length = p->normalised.length;
    return true;
}

/* Leaves in `line` the text that the numbers point into. A pattern is given a line as it is, unless
 * that has a Unicode minus sign. */
static size_t look_up(parser *p, const parser_context *context, text_line *line, bool peeking) {
    size_t place = find_place(p, context, line, peeking);
    bool odd = p->pattern ? memmem(line->text, line->length, "\u2212", strlen("\u2212")) != NULL
                          : p->known[place].may_normalise;
    return odd && normalise(p, context, line) ? find_place(p, context, line, peeking) : place;
}

static void keep_header(parser_context *context, const known_line *known, const text_line *line) {
    buffer_truncate(&context->header, 0);
    if (known->header == HEADER_DETAILED)
        buffer_add(&context->header, line->text, line->length);
    else
        upper_row_apply(&context->upper, known->cached.tmpl, &context->header);
    context->header_hash = hash_of(&context->header);
    context->separator = columns_separator(context->header.data);
    context->lone = known->heads_column;
}

static void drop_header(parser_context *context) {
    buffer_free(&context->header);
    context->header_hash = 0;
    context->separator = '\0';
    context->lone = false;
}

parsed_line parser_read(parser *p, parser_context *context, const text_line *line) {
    size_t place = p->known[context->previous].next;
    known_line *known = &p->known[place];
    text_line read = *line;
    if (p->pattern || known->header_hash != context->header_hash ||
        !shape_fit(&p->shape, &known->cached, line->text, line->length)) {
        place = look_up(p, context, &read, false);
        known = &p->known[place];
        p->known[context->previous].next = place;
    }
    bool repeats = !p->pattern && place == context->previous;
    context->previous = place;
    context->places = p->shape.count ? -p->shape.numbers[p->shape.count - 1].exponent : 0;
    if (known->header || (known->heads_column && (context->lone || !context->header.length)))
        keep_header(context, known, &read);
    else if (known->is_bare)
        context->lone |= known->map.scored;
    else if (context->lone)
        drop_header(context);
    if (known->upper.has_words)
        context->upper = known->upper;
    return (parsed_line){&known->map,
                         p->shape.numbers,
                         p->shape.count,
                         known->hash,
                         read,
                         known->glued,
                         repeats ? &known->cached : NULL};
}

bool parser_looks_cut(parser *p, const parser_context *context, const text_line *line) {
    const char *before = p->known[context->previous].cached.tmpl;
    text_line read = *line;
    normalise(p, context, &read);
    shape_scan(&p->shape, read.text, read.length);
    if (p->pattern || !before || !p->shape.count)
        return false;
    const numeral *last = &p->shape.numbers[p->shape.count - 1];
    const char *tmpl = buffer_text(&p->shape.tmpl);
    size_t mark = p->shape.tmpl.length - 1;
    while (!shape_is_number(tmpl[mark]))
        mark--;
    const char *rest = tmpl + mark + 1;
    if (strspn(rest, ".eE+-") != strlen(rest) || line->text[line->length - 1] == ' ' ||
        strncmp(tmpl, before, mark) != 0 || !shape_is_number(before[mark]))
        return false;
    if (!str_equal(tmpl + mark, before + mark))
        return true;
    /* Few places are a fixed format's; where a rounded value drops zeros, it is seldom two. */
    return context->places <= MOST_FIXED_PLACES && context->places + last->exponent >= 2;
}

parsed_line parser_peek(parser *p, const parser_context *context, const text_line *line) {
    text_line read = *line;
    known_line *known = &p->known[look_up(p, context, &read, true)];
    return (parsed_line){&known->map, p->shape.numbers, p->shape.count, known->hash, read, false,
                         NULL};
}
