/* What is particular to one trainer: its name, and the meaning of numbers that it leaves unnamed.
 */
#pragma once

#include "scores/meaning/field_map.h"

/* The plan for an outline. `header` is that of the table that the line may be a row of, or NULL. */
line_plan formats_plan(const char *outline, const char *header);
