/* Records whose line ends were lost: "epoch 1 loss 0.5 epoch 2 loss 0.4". Each opens as the line
 * does, up to its first fraction. */
#pragma once

#include "scores/scan/shape.h"

/* Whether a template holds several. */
bool glued_has_records(const char *tmpl);

/* Walks along the records of a scanned line. {0} is at its start. */
typedef struct {
    size_t at;     /* in the template */
    size_t number; /* how many precede that place */
} glued_place;

/* Where the next record starts in the line's text; NULL after the last. */
const char *glued_next(const shape *scanned, const char *text, glued_place *place);
