/* Which of a log's losses is the training loss. */
#pragma once

#include "scores/series/series_set.h"

/* For a candidate that has just got a value. */
void election_consider(series_set *set, series *s);

static inline bool election_watches(const series *s) {
    return s->kind == NAME_UNFAMILIAR && s->phase == WORD_TRAIN && !s->fell_back;
}

/* In "loss 0.3 train 0.9 val 0.8", a bare "train" that rises while the loss falls shows that it and
 * the other bare names are scores which should rise. */
void election_follow_bare(series_set *set, series *s);
