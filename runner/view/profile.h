/* A run's profile as `profile` and the report show it. */
#pragma once

#include "profile/profile.h"
#include "view/style.h"

void profile_render(const char *id, const run_profile *p, const view_style *style, buffer *out);
json_t *profile_to_json(const char *id, const run_profile *p);
/* The evidence and the advice, on one line. */
NEVER_NULL char *profile_sentence(const run_profile *p);
/* The time line and the verdict as HTML; nothing if the run's time is not accounted for. */
void profile_render_html(const run_profile *p, buffer *out);
