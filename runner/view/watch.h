/* One frame of the live view, as lines of styled text. */
#pragma once

#include "gpu/monitor.h"
#include "scores/history.h"
#include "status/status.h"
#include "view/style.h"

typedef struct {
    const char *place;       /* in the heading; NULL for this host's name */
    const json_t *cards;     /* from watch_cards_of, each with a "host" if there are several */
    const char *gpu_trouble; /* shown in their place; may be NULL */
    const summary_list *runs;
    size_t chosen;       /* a position in `runs`, unless that is empty */
    const char *subject; /* whose curve and log these are: for a sweep, its best trial */
    const score_history *history;
    size_t metric;     /* counts round the history's series */
    const buffer *log; /* its raw end */
    bool only_log;
    const char *message; /* in place of the list of keys; may be NULL */
    tone message_tone;
} watch_frame;

/* The GPUs with their holders, in a form that can travel to another machine. */
json_t *watch_cards_of(const monitored_gpus *gpus, const summary_list *runs);

/* Appends exactly `rows` lines. Those wider than the style's width are for the caller to cut. */
void watch_render(buffer *out, const view_style *style, size_t rows, const watch_frame *frame);

/* The panes. Each appends at most `rows` lines. */
void watch_render_gpus(buffer *out, const view_style *style, size_t rows, const watch_frame *frame);
void watch_render_runs(buffer *out, const view_style *style, size_t rows, const watch_frame *frame);
