/* Runs as `status` and `train` show them. */
#pragma once

#include "status/status.h"
#include "view/table.h"

tone runs_tone(run_status status);
/* "12/20", "step 400", or "-". */
void runs_describe_position(const run_summary *s, buffer *out);
/* What follows the state's name: ": why", or " on request" where the reason begins with that name.
 */
void runs_describe_reason(const run_summary *s, buffer *out);
/* The NOTE cell: the reason's first line. */
void runs_add_note(table *rows, const run_summary *s);
/* One row a run, newest first. */
void runs_render_table(const summary_list *runs, const view_style *style, buffer *out);
/* The array that is "runs" in JSON. */
json_t *runs_to_json(const summary_list *runs);
/* epoch 12/20 ━━━━━━╺━━━  loss 0.2841 █▅▃▂  val_accuracy 0.887  eta 14s; without the pictures off a
 * terminal. Nothing while no score is known. */
void runs_render_progress(const run_summary *s, const view_style *style, buffer *out);
/* In its place until then: "lm-2 is running on GPU 0". */
void runs_render_running(const run_summary *s, buffer *out);
/* One line: its state, how long it took and why. */
void runs_render_headline(const run_summary *s, const view_style *style, buffer *out);
