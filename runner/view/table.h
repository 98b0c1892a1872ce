/* Aligned columns. Cells are added left to right, row after row, and made safe for a terminal. */
#pragma once

#include "base/number.h"
#include "base/strvec.h"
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
/* For headings that come from outside, and so may hold a "|". */
table table_new_headed(const view_style *style, const strvec *headings);
void table_free(table *t);
/* NULL, or a number that is unknown, shows as "-". */
void table_cell(table *t, const char *text);
void table_cell_toned(table *t, tone how, const char *text);
/* An id, as the user can type it. */
void table_cell_run(table *t, const char *id);
void table_cell_int(table *t, opt_int number);
void table_cell_bytes(table *t, opt_int bytes);
void table_cell_energy(table *t, opt_real joules);
void table_cellf(table *t, const char *format, ...) PRINTF_LIKE(2, 3);
/* A row of a table of two columns; none if the value is NULL or empty. */
void table_add_fact(table *t, const char *label, const char *value);
/* Never cuts a cell: a line too long for the terminal wraps. */
void table_render(const table *t, buffer *out);
