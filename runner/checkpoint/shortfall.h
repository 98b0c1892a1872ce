/* What a folder lacks of the save before it. */
#pragma once

#include "checkpoint/scan.h"

typedef enum {
    LACKS_NOTHING,
    LACKS_PART, /* a kind of file, which a trainer may mean to leave out */
    LACKS_RANK, /* some of several files whose names differ only in their numbers */
} checkpoint_shortfall;

checkpoint_shortfall checkpoint_lacks(const checkpoint_tree *tree, const checkpoint_tree *before);
/* For a folder that is being filled again: whether it has new weights, and also a file that is
 * left from the save which lasted between those two file times. */
bool checkpoint_is_half_rewritten(const char *path, const checkpoint_tree *tree, double began,
                                  double ended);
