/* A run's log together with its score files: tables (CSV or JSON lines) and TensorBoard's events.
 * Each is read by itself, and the log's reader shows all of them as one history.
 *
 * `on_point` gets each score from only one of them, the first to report it. A file's points follow
 * at score_sources_flush, in the log's numbering of epochs as far as that can be told. */
#pragma once

#include "scores/reader.h"

/* score_point.stream is at least this for a point of a score file. */
enum { SCORE_FILE_STREAM = 1 << 20 };

typedef struct score_sources score_sources;

/* Fails as score_reader_new does. */
score_sources *score_sources_new(const score_options *options, errinfo *err);
void score_sources_free(score_sources **sources);
score_reader *score_sources_log(score_sources *sources);

typedef struct {
    /* Tables of one name are one table, continued after a restart or written by several ranks.
     * NULL for an event file. */
    const char *table;
    const char *part; /* of an event file, as for scalars_feed */
    size_t stream; /* from 0 up, oldest first, among the files of that table or the event files */
    unsigned attempt; /* that wrote these bytes, counted from 0 as score_reader_restart does */
} score_file;

/* A table is left unread if there are too many of other names. */
void score_sources_feed(score_sources *sources, const score_file *file, const char *bytes,
                        size_t count);
/* For when all that the files hold so far has been fed; `for_good` if no more will come. */
void score_sources_flush(score_sources *sources, bool for_good);
/* The metric's value as the history has it, for a value that `on_point` gave at that position. It
 * differs where a file is more exact than the log. */
double score_sources_exact(score_sources *sources, opt_real epoch, opt_int step, double value);
/* How many stretches of event files have failed their checksums. */
int64_t score_sources_damaged(const score_sources *sources);
