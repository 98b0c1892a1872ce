/* What `compare` shows: one row a run. */
#pragma once

#include "status/comparison.h"
#include "view/style.h"

void comparison_render(const comparison *c, const view_style *style, buffer *out);
void comparison_render_csv(const comparison *c, buffer *out);
json_t *comparison_to_json(const comparison *c);
