/* What `diff` shows. */
#pragma once

#include "control/difference.h"
#include "view/style.h"

/* `patch` is from difference_write_patch. */
void difference_render(const run_difference *d, const char *patch, const view_style *style,
                       buffer *out);
json_t *difference_to_json(const run_difference *d);
