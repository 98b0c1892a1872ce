/* Tables: CSV, and columns set off by tabs, bars or spaces, under a header that names a score. */
#pragma once

#include "scores/meaning/field_map.h"

/* These take outlines. */
bool columns_is_header(const char *outline);
/* Whether it is a CSV header with settings or numbers in its names, such as
 * "step,loss (lr=0.1)". Its text then serves as the header: its outline lacks those numbers.
 * `scored` says that it could be read as a report instead. */
bool columns_is_detailed_header(const char *outline, bool scored);
/* What stands between the cells under that header; 0 for spaces. */
char columns_separator(const char *header);
/* Fills and settles the plan if the line is a row that fits the header. */
bool columns_read(line_plan *plan, const char *header, const char *outline);
