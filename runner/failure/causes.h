/* The causes of failure, each with its signs: the texts by which a log shows it. */
#pragma once

#include "failure/diagnose.h"

typedef struct {
    failure_cause cause;
    const char *signs; /* as failure/signs.h takes them; NULL if no line shows it */
    /* The scheduler says it, and the trainer may print on for a while afterwards. */
    bool announced;
} cause_row;

/* Root causes come before what they lead to: when one rank runs out of memory, the others time
 * out. Ends with a row without a name. */
extern const cause_row causes[];
/* Lines that hold such a sign and are no failure. */
extern const char causes_harmless[];
/* Further words of lines that are worth a look. */
extern const char causes_trouble[];
