/* What a run wrote, as `runner files` shows it. */
#pragma once

#include "status/files.h"
#include "view/style.h"

/* More than twenty other files in one folder take one row. */
void files_render(const run_files *files, const view_style *style, buffer *out);
json_t *files_to_json(const run_files *files);
