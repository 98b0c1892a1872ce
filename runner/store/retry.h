/* A file server can fail one read and answer the next. That must not cost a run its job. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* For after a failed read, with *tries 0 at first. If errno is of that kind and tries are left, it
 * waits a moment and returns true; otherwise errno stays. */
bool retry_is_worthwhile(int *tries);
/* file_read with such retries. */
bool retry_read_file(const char *path, size_t limit, buffer *out, errinfo *err);
