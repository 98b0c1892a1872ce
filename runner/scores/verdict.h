/* What the reader made of a line. */
#pragma once

typedef enum {
    VERDICT_NO_SCORE, /* none of its numbers has a name that is known for a score's */
    VERDICT_SCORES,
    VERDICT_COUNTER, /* it only says where training stands */
    VERDICT_TIMER,
    VERDICT_HEADER,  /* of a table */
    VERDICT_HEADING, /* it says whose the next lines' scores are */
    VERDICT_SETTINGS,
    VERDICT_LOOKS_BACK,
    VERDICT_MESSAGE, /* about saving or loading, or a warning */
    VERDICT_ONE_CLASS,
    VERDICT_AMBIGUOUS, /* it has two readings, so neither is reported */
    VERDICT_REPEAT,    /* another rank or an earlier line has said it */
} line_verdict;
