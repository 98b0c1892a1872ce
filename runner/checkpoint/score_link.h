/* Which of a trainer's reports is about a checkpoint. Pure functions.
 *
 * The step or epoch in the checkpoint's name or contents is matched with the log. Where the log
 * stood when each save of the series began shows how the two are counted: from 0 or from 1, in the
 * same unit or not, or by the slots of a ring. Without such a number, that place alone decides. */
#pragma once

#include "checkpoint/save_series.h"

typedef enum {
    LINK_OPEN,   /* later reports or saves may change it */
    LINK_TOLD,   /* these are its scores; it has none that are missing */
    LINK_UNTOLD, /* the log may hold its score, but which that is cannot be told */
} link_state;

typedef struct {
    link_state state;
    checkpoint_scores scores;
} score_link;

/* Never LINK_OPEN once the attempt is `over`. */
score_link score_link_find(const timeline *line, const save_series *series, const save_facts *save,
                           bool over);
