#include "view/curve.h"

#include "base/units.h"
#include "base/utf8.h"

#include <math.h>
#include <string.h>

/* A braille character is a grid of dots. */
enum { DOTS_ACROSS = 2, DOTS_DOWN = 4, BRAILLE = 0x2800, LABEL_WIDTH = 10, LEAST_COLUMNS = 24 };

typedef struct {
    double low, high;
    size_t count;
} span;

typedef struct {
    uint8_t dots;
    uint8_t line; /* which one drew here last */
} cell;

typedef struct {
    span x, y;
    size_t columns, rows;
    cell *cells;
} canvas;

static void span_include(span *s, double value) {
    s->low = s->count ? fmin(s->low, value) : value;
    s->high = s->count ? fmax(s->high, value) : value;
    s->count++;
}

/* Which of `places` equal parts holds the value. Halves, because a difference can overflow. */
static size_t span_place(const span *s, double value, size_t places) {
    double width = s->high / 2 - s->low / 2;
    double share = width > 0 ? (value / 2 - s->low / 2) / width : 0;
    return (size_t)lround(share * (double)(places - 1));
}

void curve_sparkline(buffer *out, const view_style *style, const double *values, size_t count) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {"_", ".", ",", "-", "~", "=", "*", "#"};
    span range = {0};
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            span_include(&range, values[i]);
    const char *const *levels = style->unicode ? blocks : plain;
    for (size_t i = 0; i < count; i++)
        buffer_add_text(out, isfinite(values[i])
                                 ? levels[span_place(&range, values[i], COUNT_OF(blocks))]
                                 : "!");
}

static bool is_drawable(curve_point point) {
    return isfinite(point.x) && isfinite(point.y);
}

static void set_dot(canvas *c, size_t x, size_t y, size_t line) {
    static const uint8_t bits[DOTS_DOWN][DOTS_ACROSS] = {{1, 8}, {2, 16}, {4, 32}, {64, 128}};
    cell *at = &c->cells[y / DOTS_DOWN * c->columns + x / DOTS_ACROSS];
    at->dots |= bits[y % DOTS_DOWN][x % DOTS_ACROSS];
    at->line = (uint8_t)line;
}

static curve_point to_dots(const canvas *c, curve_point point) {
    size_t height = c->rows * DOTS_DOWN;
    return (curve_point){(double)span_place(&c->x, point.x, c->columns * DOTS_ACROSS),
                         (double)(height - 1 - span_place(&c->y, point.y, height))};
}

static void draw_line(canvas *c, const curve_line *line, size_t number) {
    for (size_t i = 0; i < line->count; i++) {
        if (!is_drawable(line->points[i]))
            continue;
        bool joined = i && is_drawable(line->points[i - 1]);
        curve_point from = to_dots(c, line->points[i - joined]);
        curve_point to = to_dots(c, line->points[i]);
        size_t steps = (size_t)fmax(1, fmax(fabs(to.x - from.x), fabs(to.y - from.y)));
        for (size_t step = 1; step <= steps; step++) {
            double share = (double)step / (double)steps;
            set_dot(c, (size_t)lround(from.x + share * (to.x - from.x)),
                    (size_t)lround(from.y + share * (to.y - from.y)), number);
        }
    }
}

static void render_row(buffer *out, const view_style *style, const canvas *c,
                       const curve_line *lines, size_t row) {
    const cell *cells = &c->cells[row * c->columns];
    size_t used = c->columns;
    while (used && !cells[used - 1].dots)
        used--;
    for (size_t at = 0; at < used;) {
        AUTO_BUFFER stretch = {0};
        uint8_t line = cells[at].line;
        for (; at < used && cells[at].line == line; at++) {
            if (cells[at].dots && style->unicode)
                utf8_encode(&stretch, BRAILLE + (uint32_t)cells[at].dots);
            else
                buffer_add_text(&stretch, !cells[at].dots ? " " : line ? "o" : "*");
        }
        style_add(out, style, lines[line].how, stretch.data);
    }
}

/* The steps of an epoch 0 lie before its number. */
static char *axis_label(double x) {
    return str_format("%.*g", x == floor(x) ? 10 : 6, fmax(x, 0));
}

static void render_axis(buffer *out, const view_style *style, const canvas *c, const char *name) {
    buffer_addf(out, "%*s %s", LABEL_WIDTH, "", style->unicode ? "└" : "+");
    buffer_add_repeated(out, style->unicode ? "─" : "-", c->columns);
    AUTO_FREE char *low = axis_label(c->x.low), *high = axis_label(c->x.high);
    AUTO_FREE char *first = str_format("%s %s", name, low);
    int room = (int)c->columns - (int)strlen(first) - 1;
    buffer_addf(out, "\n%*s  %s %*s\n", LABEL_WIDTH, "", first, room > 0 ? room : 0, high);
}

void curve_plot(buffer *out, const view_style *style, const curve_line *lines, size_t line_count,
                const char *x_name, size_t columns, size_t rows) {
    canvas c = {.columns = (columns > LEAST_COLUMNS ? columns : LEAST_COLUMNS) - LABEL_WIDTH - 2,
                .rows = rows};
    for (const curve_line *line = lines; line < lines + line_count; line++) {
        for (size_t i = 0; i < line->count; i++) {
            if (is_drawable(line->points[i])) {
                span_include(&c.x, line->points[i].x);
                span_include(&c.y, line->points[i].y);
            }
        }
    }
    if (c.x.count < 2 || !rows)
        return;
    AUTO_FREE cell *cells = mem_alloc(c.columns * rows, sizeof *cells);
    c.cells = cells;
    for (size_t i = 0; i < line_count; i++)
        draw_line(&c, &lines[i], i);
    for (size_t row = 0; row < rows; row++) {
        bool labelled = row == 0 || row + 1 == rows;
        short_text label = units_score(known_real(row ? c.y.low : c.y.high));
        const char *edge = labelled ? "┤" : "│";
        buffer_addf(out, "%*s %s", LABEL_WIDTH, labelled ? label.text : "",
                    style->unicode ? edge : "|");
        render_row(out, style, &c, lines, row);
        buffer_add_char(out, '\n');
    }
    render_axis(out, style, &c, x_name);
}
