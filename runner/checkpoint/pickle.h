/* Walks the instructions of Python's pickles, of protocols 2 to 5. They are never run. Only
 * checkpoint/ uses this. */
#pragma once

#include "checkpoint/format.h"

typedef enum {
    PICKLE_NOTHING, /* leaves the stack as it is */
    PICKLE_STOP,
    PICKLE_MARK,
    PICKLE_OPAQUE, /* pushes a value of no interest */
    PICKLE_INTEGER,
    PICKLE_REAL,
    PICKLE_TEXT,
    PICKLE_GLOBAL,       /* `text` is "module name" */
    PICKLE_STACK_GLOBAL, /* the same from two texts on the stack */
    PICKLE_STORAGE,      /* a persistent id, which is how PyTorch refers to a tensor's bytes */
    PICKLE_TUPLE,        /* makes one value of `count` */
    PICKLE_CALL,         /* the same, of which the first is called */
    PICKLE_APPEND,       /* puts `count` values into the one below them */
    PICKLE_SET_ITEMS,    /* the same with keys and values */
    PICKLE_BUILD,        /* gives an object its attributes */
    PICKLE_POP,
    PICKLE_PUT, /* remembers the top value under `number`, or the next number if that is -1 */
    PICKLE_GET,
} pickle_action;

enum { PICKLE_TO_MARK = -1, PICKLE_TEXT_LIMIT = 1024 };

typedef struct {
    pickle_action action;
    int count; /* or PICKLE_TO_MARK */
    int64_t number;
    double real;
    char text[PICKLE_TEXT_LIMIT]; /* "" if it is longer */
} pickle_step;

/* False at an instruction that it does not know, or if the cursor has overrun. */
bool pickle_next(cursor *c, pickle_step *step);
