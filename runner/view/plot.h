/* Line charts as SVG, for a page whose style sheet knows their classes. */
#pragma once

#include "view/curve.h"

enum { PLOT_COLOURS = 10 };

typedef struct {
    const curve_point *points; /* in the order of x; an x of NaN is a gap in the line */
    size_t count;
    const char *label;
    size_t colour;
} plot_line;

typedef enum { PLOT_RESTART, PLOT_CHECKPOINT, PLOT_BEST } plot_mark_kind;

typedef struct {
    plot_mark_kind kind;
    double x;
    const char *label;
    size_t line; /* the one that it belongs to */
} plot_mark;

typedef struct {
    const char *title;
    const char *x_name;
    bool from_zero; /* else the y axis fits the values, and is logarithmic if they vary widely */
    bool legend;
    plot_line *lines;
    size_t line_count;
    plot_mark *marks;
    size_t mark_count;
} plot;

/* Frees the two arrays; points and labels are borrowed. */
void plot_free(plot *p);
/* Appends a <figure>, or nothing if there is no point. Of the points that share a column of pixels
 * the highest and the lowest are drawn, so that no spike is lost. A value that is not finite
 * breaks the line and gets a cross. */
void plot_render(buffer *out, const plot *p);
