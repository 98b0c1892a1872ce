/* The fast path through a long stretch of lines that differ only in their counter and their values,
 * which is most of a big log. Such a line does nothing but lengthen its series. */
#pragma once

#include "scores/series/series_set.h"

/* `last` is the line just read. Records as many of the lines at the front of `bytes` as go on like
 * it, and returns their size. It leaves the stretch's last line to be read the usual way, which
 * brings everything else up to date. */
size_t fast_path_read(series_set *set, const parsed_line *last, shape *scratch, const char *bytes,
                      size_t count);
