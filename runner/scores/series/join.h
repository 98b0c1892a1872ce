/* One set of series out of the log's and those of the run's score files. A score that several of
 * them have is one series, under the log's name for it; scores/series/align.h has the rest. */
#pragma once

#include "scores/series/align.h"
#include "scores/series/tracker.h"

enum { JOIN_LOG, JOIN_MOST_SOURCES = 16 };

typedef struct series_join series_join;

/* One score. */
typedef struct {
    series shown;                       /* without its samples, until join_settle */
    series *members[JOIN_MOST_SOURCES]; /* by source; NULL where it has none */
    series merged;
    bool is_settled;
} joined_series;

/* The trackers are borrowed. */
series_join *join_new(tracker *log);
void join_free(series_join **join);
/* Sources are numbered as they are added. `phase` is a held-out one if all its scores are of that,
 * else 0. */
void join_add(series_join *join, tracker *file, word_traits phase);
/* The joined set as the sources are now. It is good for choosing among the series; their samples
 * are right only after join_settle. */
const series_set *join_refresh(series_join *join);
/* The same, but quick: only which series there are is up to date. */
const series_set *join_link(series_join *join);
/* `shown` is a series of that set, or NULL. */
void join_settle(series_join *join, const series *shown);
/* What a source's series is part of, as of the last refresh; NULL if there was no room for it. */
joined_series *join_find(const series_join *join, size_t source, const series *member);
epoch_rule join_epoch_rule(const series_join *join, const joined_series *score, size_t source);
/* Moves the log's progress on to a file's, if the log has none or has fallen silent. */
void join_advance(const series_join *join, progress_state *now);
