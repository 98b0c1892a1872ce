/* Measured bandwidth and latency, as a table and as JSON. */
#pragma once

#include "base/json.h"
#include "reserve/measure.h"
#include "view/style.h"

void measure_render(const measurement *result, const view_style *style, buffer *out);
/* The array that is "routes" in `gpus --measure`. */
json_t *measure_to_json(const measurement *result);
