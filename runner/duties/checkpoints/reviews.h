/* Scores that follow the reading of an earlier save, as when a trainer ends by validating each.
 * Such a review is that save's or nobody's, unless its line gives a new epoch or step of its own.
 *
 * Between two reports of training, reviews go to the saves that were read if readings and scores
 * take turns. A single one does only at the very end: before that, the save may be a teacher or an
 * opponent. */
#pragma once

#include "catalog/catalog.h"
#include "catalog/scope.h"
#include "observe/observe.h"

typedef struct {
    int64_t save;   /* as in catalog_entry; 0 if it has gone */
    opt_real score; /* unknown if the reviews do not show it */
} review;

/* From the first such reading to the next report of training. */
typedef struct {
    double since; /* Unix time */
    size_t end;   /* an index of the reports */
} review_round;

typedef struct {
    timeline rest; /* the reports, with the reviews' scores taken out */
    review *all;
    size_t count; /* 0 if there was none; nothing else is then set */
    review_round *rounds;
    size_t round_count;
    double doubted_until; /* Unix time; a score may be that of any save from before it */
    bool go_on;           /* no training has followed the last */
} reviews;

#define AUTO_REVIEWS AUTO(reviews_free) reviews

/* Of the attempt that `seen` has read last. The reports' times are those of their writing only from
 * `timed_since` on. */
reviews reviews_find(const catalog *c, const catalog_scope *scope, const observation *seen,
                     const timeline *line, double timed_since);
void reviews_free(reviews *found);

/* Whether it was saved during a round, and so may be of what was read. */
bool reviews_precede(const reviews *found, const catalog_entry *entry);
/* Completes the link of a save that no other report gives a score. */
score_link reviews_link(const reviews *found, const catalog_entry *entry, score_link link,
                        bool over);
