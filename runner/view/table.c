#include "view/table.h"

#include "base/str.h"
#include "base/units.h"
#include "text/display.h"
#include "text/naming.h"

#include <inttypes.h>
#include <string.h>

enum { GAP = 2, LEAST_PROSE_WIDTH = 30, BELOW_INDENT = 4 };

table table_new(const view_style *style, const char *headings) {
    table t = {.style = *style, .headed = headings[strspn(headings, "|")] != '\0'};
    for (const char *at = headings;; at++) {
        size_t length = strcspn(at, "|");
        AUTO_FREE char *heading = str_ndup(at, length);
        if (t.headed)
            table_cell_toned(&t, TONE_BOLD, heading);
        t.columns++;
        at += length;
        if (!*at)
            return t;
    }
}

table table_new_headed(const view_style *style, const strvec *headings) {
    table t = {.style = *style, .columns = headings->count, .headed = true};
    for (size_t i = 0; i < headings->count; i++)
        table_cell_toned(&t, TONE_BOLD, headings->items[i]);
    return t;
}

void table_free(table *t) {
    buffer_free(&t->text);
    free(t->cells);
    *t = (table){0};
}

void table_cell_toned(table *t, tone how, const char *text) {
    size_t offset = t->text.length;
    style_add(&t->text, &t->style, how, text ? text : "-");
    buffer_add_char(&t->text, '\0');
    *ARRAY_ADD(t->cells, t->cell_count) =
        (table_entry){offset, display_width(t->text.data + offset)};
}

void table_cell(table *t, const char *text) {
    table_cell_toned(t, TONE_PLAIN, text);
}

void table_cellf(table *t, const char *format, ...) {
    AUTO_BUFFER text = {0};
    va_list args;
    va_start(args, format);
    buffer_vaddf(&text, format, args);
    va_end(args);
    table_cell(t, buffer_text(&text));
}

void table_cell_run(table *t, const char *id) {
    table_cellf(t, "%s%s", naming_prefix(), id);
}

void table_cell_int(table *t, opt_int number) {
    table_cellf(t, number.known ? "%" PRId64 : "-", number.value);
}

void table_cell_bytes(table *t, opt_int bytes) {
    table_cell(t, bytes.known ? units_bytes(bytes.value).text : NULL);
}

void table_cell_energy(table *t, opt_real joules) {
    table_cell(t, joules.known ? units_energy(joules.value).text : NULL);
}

void table_add_fact(table *t, const char *label, const char *value) {
    if (str_is_empty(value))
        return;
    table_cell_toned(t, TONE_DIM, label);
    table_cell(t, value);
}

static void add_spaces(buffer *out, size_t count) {
    memset(buffer_reserve(out, count), ' ', count);
    buffer_grew(out, count);
}

/* The cursor is at `margin`. A word longer than a line stays whole, as it may be a path. */
static void add_wrapped(buffer *out, const char *text, size_t margin, size_t width) {
    for (size_t fits; text[fits = display_fit(text, width > margin ? width - margin : 1)];) {
        const char *space = memrchr(text, ' ', fits + 1);
        if (!space && !(space = strchr(text + fits, ' ')))
            break;
        buffer_add(out, text, (size_t)(space - text));
        buffer_add_char(out, '\n');
        add_spaces(out, margin);
        text = space + strspn(space, " ");
    }
    buffer_add_text(out, text);
}

/* `owed` spaces lead to its column, which begins at `start`. */
static void add_long_prose(const table *t, size_t index, size_t owed, size_t start, buffer *out) {
    bool beside = start + LEAST_PROSE_WIDTH <= t->style.width;
    if (!beside && t->headed && index < t->columns)
        return;
    size_t margin = beside ? start : t->indent + BELOW_INDENT;
    buffer_add_text(out, beside ? "" : "\n");
    add_spaces(out, beside ? owed : margin);
    add_wrapped(out, t->text.data + t->cells[index].offset, margin, t->style.width);
}

void table_render(const table *t, buffer *out) {
    AUTO_FREE size_t *widths = mem_alloc(t->columns, sizeof *widths);
    for (size_t i = 0; i < t->cell_count; i++)
        if (t->cells[i].width > widths[i % t->columns])
            widths[i % t->columns] = t->cells[i].width;
    size_t last_start = t->indent;
    for (size_t column = 0; column + 1 < t->columns; column++)
        last_start += widths[column] + GAP;
    bool wraps = t->ends_in_prose && t->style.width;
    /* Padding is owed until a cell follows it, so that no line ends in spaces. */
    size_t owed = t->indent;
    for (size_t i = 0; i < t->cell_count; i++) {
        const table_entry *cell = &t->cells[i];
        size_t column = i % t->columns;
        if (wraps && column + 1 == t->columns && cell->width &&
            last_start + cell->width > t->style.width) {
            add_long_prose(t, i, owed, last_start, out);
        } else if (cell->width) {
            add_spaces(out, owed);
            buffer_add_text(out, t->text.data + cell->offset);
            owed = 0;
        }
        owed += widths[column] - cell->width + GAP;
        if (column + 1 == t->columns || i + 1 == t->cell_count) {
            buffer_add_char(out, '\n');
            owed = t->indent;
        }
    }
}
