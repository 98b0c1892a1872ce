/* A host's GPUs and their holders, as a table and as JSON. */
#pragma once

#include "base/json.h"
#include "reserve/holders.h"
#include "view/style.h"

/* The table; without a GPU, one line that says why. */
void gpus_render(const gpu_census *census, const view_style *style, buffer *out);
/* The runs that wait, in order; nothing if there are none. */
void gpus_render_queue(const gpu_census *census, const view_style *style, buffer *out);
/* The words of both, to be drawn on another machine. */
json_t *gpus_view_of(const gpu_census *census);
/* An array of those as one table, in which each is named by its "host". */
void gpus_render_hosts(const json_t *views, bool with_queue, const view_style *style, buffer *out);
/* The array that is "gpus" in `gpus` and `status`. */
json_t *gpus_to_json(const gpu_census *census);
json_t *gpus_queue_to_json(const gpu_census *census);
