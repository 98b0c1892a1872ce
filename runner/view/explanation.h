/* What `scores --explain` shows. */
#pragma once

#include "base/json.h"
#include "scores/explanation.h"
#include "view/style.h"

/* `progress` is that of the log that was explained. */
void explanation_render(buffer *out, const view_style *style, const score_explanation *explanation,
                        const score_progress *progress);
json_t *explanation_json(const score_explanation *explanation);
