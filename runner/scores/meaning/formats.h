/* What is particular to one trainer: its name, and the meaning of numbers that it leaves unnamed.
 */
#pragma once

#include "scores/meaning/field_map.h"

/* The field map for a template. `header` is that of the table that the line may be a row of, or
 * NULL. */
field_map formats_map(const char *tmpl, const char *header);
