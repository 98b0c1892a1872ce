/* For the code that gives a reader scores from elsewhere than text. */
#pragma once

#include "scores/series/join.h"

tracker *score_reader_tracker(score_reader *reader);
/* From now on its progress and history are those of the join, which is borrowed. */
void score_reader_show_join(score_reader *reader, series_join *join);
