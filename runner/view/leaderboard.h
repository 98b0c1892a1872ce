/* A sweep as `status` and `sweep --dry-run` show it. */
#pragma once

#include "sweep/board.h"
#include "sweep/suggest.h"
#include "view/style.h"

/* The best `most` trials, with the keys that differ between them. */
void leaderboard_render(const sweep_board *board, size_t most, const view_style *style,
                        buffer *out);
/* A sentence on the keys whose share, from sweep/importance.h, is above 0. NULL if there is none.
 */
char *leaderboard_describe_importance(const strvec *keys, const opt_real *shares);
/* Why trials could not start. */
void leaderboard_render_warnings(const run *sweep, buffer *out);
/* {"sweep": the sweep itself, "runs": its trials, the best first} */
json_t *leaderboard_to_json(const sweep_board *board);

/* The values that the trials will get. */
void leaderboard_render_plan(const sweep_space *space, const sweep_plan *plan,
                             const view_style *style, buffer *out);
json_t *leaderboard_plan_to_json(const sweep_plan *plan);
