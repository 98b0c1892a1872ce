/* Aligned columns. Cells are added left to right, row after row, and made safe for a terminal. */
#pragma once

#include "view/style.h"

typedef struct {
    size_t offset; /* in the table's text */
    size_t width;
} table_entry;

typedef struct {
    view_style style;
    size_t columns;
    size_t indent;
    bool headed;
    /* The last column is prose. What is too long for the terminal is broken between words, and goes
     * below its row if little room is left beside it. */
    bool ends_in_prose;
    buffer text;
    table_entry *cells;
    size_t cell_count;
} table;

#define AUTO_TABLE AUTO(table_free) table

/* `headings` is "RUN|STATE|NOTE". Empty ones, as in "||", give a table without a heading row. */
table table_new(const view_style *style, const char *headings);
void table_free(table *t);
/* NULL shows as "-". */
void table_cell(table *t, const char *text);
void table_cell_toned(table *t, tone how, const char *text);
void table_cellf(table *t, const char *format, ...) PRINTF_LIKE(2, 3);
/* Never cuts a cell: a line too long for the terminal wraps. */
void table_render(const table *t, buffer *out);
