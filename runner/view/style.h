/* What a stream can show. Views render into buffers; only cli/ prints them. */
#pragma once

#include "base/buffer.h"

typedef struct {
    bool terminal; /* lines may be redrawn */
    bool colour;
    bool unicode;
    size_t width; /* columns; 0 off a terminal, where nothing is cut */
} view_style;

typedef enum {
    TONE_PLAIN,
    TONE_BOLD,
    TONE_DIM,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
    TONE_ACTIVE
} tone;

/* Honours NO_COLOR, TERM=dumb and the locale's variables. */
view_style style_of_stream(int fd);
/* For standard output or error that leads to a terminal on another host. */
void style_override(int fd, view_style style);
/* Appends text made safe for a terminal, in that tone where there is colour. */
void style_add(buffer *out, const view_style *style, tone how, const char *text);
/* Appends a progress bar of that many columns: ━━━━╺━━━ */
void style_add_bar(buffer *out, const view_style *style, double fraction, size_t width);
