/* One run in full. */
#pragma once

#include "status/details.h"
#include "view/style.h"

void run_detail_render(const run_summary *s, const run *r, const run_details *details,
                       const view_style *style, buffer *out);
/* The run's JSON with its attempts, notes and origin. */
json_t *run_detail_to_json(const run_summary *s, const run *r, const run_details *details);
