/* A run's catalogue, as `runner checkpoints` shows it. */
#pragma once

#include "catalog/catalog.h"
#include "view/style.h"

void checkpoints_render(const catalog *c, const view_style *style, buffer *out);
json_t *checkpoints_to_json(const catalog *c);
