/* What `scores` shows of a log. */
#pragma once

#include "base/json.h"
#include "failure/diagnose.h"
#include "scores/explanation.h"
#include "scores/history.h"
#include "view/curve.h"

typedef struct {
    const char *source; /* the run's id or the file's name */
    score_progress progress;
    const score_history *history;
    diagnosis failure;
    const score_explanation *explanation; /* only for --explain */
} scores_view;

/* Which rows a table has. */
typedef struct {
    bool by_epoch;
    int64_t last; /* only so many of the last; all if negative */
} scores_rows;

/* One for each of the series' samples, for the caller to free. */
NEVER_NULL curve_point *scores_curve_points(const score_history *history,
                                            const score_series *series);
/* A summary, a curve and a table. */
void scores_render(buffer *out, const view_style *style, const scores_view *view, scores_rows rows);
json_t *scores_json(const scores_view *view);
/* The rows, as an array of objects. */
json_t *scores_rows_json(const score_history *history, scores_rows wanted);
/* The text comes in pieces, as it can be long. Stops, returning false, when `write` does. */
bool scores_csv(const score_history *history, scores_rows wanted,
                bool (*write)(const buffer *text));
