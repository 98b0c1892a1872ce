/* The tree-structured Parzen estimator (Bergstra et al. 2011), over all keys at once. The trials so
 * far are split into the best few and the rest, and each set gives a density. Of some values drawn
 * from the first, those are tried whose density there is highest against that in the second.
 *
 * It goes by the trials' order alone, so the scale of a score does not matter. It is a pure
 * function of its arguments. */
#pragma once

#include "sweep/space.h"

/* So many settings are drawn at random before there is anything to learn from. */
enum { TPE_RANDOM_TRIALS = 10 };

typedef struct {
    const strvec **values; /* of each setting tried, as KEY=VALUE */
    size_t count;
    /* So many come first that have a score, the best first. The others failed or still run. They
     * count as bad, which also keeps parallel trials apart. */
    size_t scored;
} tpe_history;

/* Appends KEY=VALUE for each key of the trial at `position`. As far as it can, it avoids values
 * that have been tried. */
void tpe_suggest(const sweep_space *space, int64_t position, const tpe_history *history,
                 strvec *assignments);
