/* From a clean line to its numbers and their meaning. Field maps are remembered by template, and
 * each line is first tried against the template that came next the last time. */
#pragma once

#include "scores/meaning/field_map.h"
#include "scores/meaning/upper_row.h"
#include "scores/scan/shape.h"
#include "text/lines.h"

typedef struct parser parser;

/* What a stream's earlier lines leave for the next. {0} is a fresh stream's. */
typedef struct {
    buffer header; /* the template of the last table header */
    uint64_t header_hash;
    upper_row upper; /* what the last line with words would be as one */
    bool lone;       /* the header has one column, and holds only while bare numbers follow */
    char separator;  /* of its cells; 0 for spaces */
    int32_t places;  /* after the point, in the last line's last number */
    size_t previous; /* the place of the last line's field map */
} parser_context;

/* Lasts until the parser's next call. */
typedef struct {
    field_map *map;
    const numeral *numbers;
    size_t number_count;
    uint64_t template_hash;
    text_line line;
    bool glued; /* it holds several records, as scan/glued.h finds them */
    const cached_template
        *cached; /* if the line before had the same template, so the next may too */
} parsed_line;

/* With a pattern, nothing else is looked for. Fails if it is wrong or names no group. */
parser *parser_new(const char *pattern, errinfo *err);
void parser_free(parser **p);
parsed_line parser_read(parser *p, parser_context *context, const text_line *line);
/* Whether a last line without an ending breaks off inside a number, to judge by the line before. */
bool parser_looks_cut(parser *p, const parser_context *context, const text_line *line);
/* Reads a line that is not finished, and leaves no trace. */
parsed_line parser_peek(parser *p, const parser_context *context, const text_line *line);
