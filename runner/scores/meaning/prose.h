/* The general reader: finds named numbers in any line, be it name=value, name: value, name value,
 * a dict, JSON, a progress bar or a sentence. */
#pragma once

#include "scores/meaning/field_map.h"

/* Adds what the template says to the field map, and settles it. It may be the rest of one, after
 * `passed` numbers. Those before `first_number` are taken already. The field map's phase, if it has
 * one, holds until the line names another. */
void prose_read(field_map *map, const char *tmpl, int passed, int first_number);
