/* A run's catalogue, as `runner checkpoints` shows it. */
#pragma once

#include "catalog/remove.h"
#include "view/style.h"

void checkpoints_render(const catalog *c, const view_style *style, buffer *out);
json_t *checkpoints_to_json(const catalog *c);

/* What `rm` removes: the runs' folders and their checkpoints. */
void removal_render(const removal *removed, const view_style *style, buffer *out);
json_t *removal_to_json(const strvec *ids, const removal *removed);
