/* How a run or a sweep ended. */
#pragma once

#include "sweep/board.h"
#include "view/style.h"

/* For a failed run: the line that shows why or else its last words, and what to do. */
void runs_render_failure(const run_summary *s, const run *r, const strvec *last_words, buffer *out);
/* Its headline, with that, its last scores and its newest checkpoint. `board` is NULL for a run. */
void runs_render_ending(const run_summary *s, const run *r, const strvec *last_words,
                        const sweep_board *board, const view_style *style, buffer *out);
