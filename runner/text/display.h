/* Text from logs, configs and other users, made safe and measurable for a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/strvec.h"

/* Appends text on one line, without escape sequences or control characters. Bytes that are not
 * UTF-8 become "?". */
void display_add(buffer *out, const char *text);
/* The same, but line breaks stay. */
void display_add_lines(buffer *out, const char *text);
/* Appends what a terminal would be left showing of one raw line of a log: the last of its
 * redraws, with backspaces applied. Tabs stay. */
void display_add_log_line(buffer *out, const char *line, size_t length);
/* Appends that of each of a raw log's last `count` lines. */
void display_last_log_lines(const buffer *log, size_t count, strvec *lines);
/* The length of the escape sequence that text starts with, or 0. */
size_t display_escape_length(const char *text, size_t length);
/* Terminal columns that it takes; escape sequences take none. */
size_t display_width(const char *text);
/* How many of its bytes fit into that many columns. */
size_t display_fit(const char *text, size_t columns);
