/* What only the whole of a line can tell: whether it is a report, a heading, a dump of settings or
 * a look back. */
#pragma once

#include "scores/meaning/walk.h"

/* Once the walk has reached the line's end: completes and settles its map. */
void whole_line_judge(walk *w);
