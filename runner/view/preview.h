/* What `train --dry-run` shows. */
#pragma once

#include "control/create.h"
#include "view/style.h"

void preview_render(const run_preview *preview, const view_style *style, buffer *out);
json_t *preview_to_json(const run_preview *preview);
