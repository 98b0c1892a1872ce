/* Tables: CSV, and columns set off by tabs, bars or spaces, under a header that names a score. */
#pragma once

#include "scores/meaning/field_map.h"

/* These take templates. */
bool columns_is_header(const char *tmpl);
/* Whether it is a score's name alone, which may head the bare numbers right below it. */
bool columns_is_lone_header(const char *tmpl);
/* Whether it is a CSV header with settings or numbers in its names, such as
 * "step,loss (lr=0.1)". Its text then serves as the header: its template lacks those numbers.
 * `scored` says that it could be read as a report instead. */
bool columns_is_detailed_header(const char *tmpl, bool scored);
/* What stands between the cells under that header; 0 for spaces. */
char columns_separator(const char *header);
/* Fills and settles the field map if the line is a row that fits the header. */
bool columns_read(field_map *map, const char *header, const char *tmpl);
