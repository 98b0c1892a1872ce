/* All that a reader makes of a log, as text, to compare one way of feeding it with another. */
#pragma once

#include "base/buffer.h"
#include "scores/history.h"
#include "view/scores.h"

/* The log goes in in pieces of that size, with a look at the progress now and then. */
static inline char *score_digest(const char *bytes, size_t count, size_t piece) {
    AUTO(score_reader_free) score_reader *reader = score_reader_new(&(score_options){0}, NULL);
    for (size_t at = 0, size = 0, turn = 0; at < count; at += size) {
        size = count - at < piece ? count - at : piece;
        score_reader_feed(reader, 0, bytes + at, size);
        if (++turn % 509 == 0)
            score_reader_progress(reader);
    }
    score_reader_finish(reader);
    AUTO_HISTORY history = score_reader_history(reader);
    scores_view view = {
        .source = "log", .progress = score_reader_progress(reader), .history = &history};
    AUTO_JSON *summary = scores_json(&view);
    jsonx_set(summary, "points", scores_rows_json(&history, (scores_rows){.last = -1}));
    jsonx_set_int(summary, "advanced_at", view.progress.advanced_at);
    jsonx_set_int(summary, "nan_points", view.progress.nan_points);
    buffer out = {0};
    jsonx_dump(&out, summary);
    scores_render(&out, &(view_style){0}, &view, (scores_rows){.by_epoch = true, .last = 3});
    return buffer_take(&out);
}
