/* One run as a folder that TensorBoard reads: DIR/RUN for its scores and settings, and
 * DIR/RUN/system for its GPUs, whose steps are seconds and so must stay apart. */
#pragma once

#include "base/error.h"

#include <stdint.h>

typedef struct tensorboard_export tensorboard_export;

/* If `path` is an export's event file, removes those of earlier exports beside it. */
bool tensorboard_supersede(const char *path, errinfo *err);

tensorboard_export *tensorboard_open(const char *id, const char *dir, errinfo *err);
/* Writes what is new. The first call replaces what an earlier export left. */
bool tensorboard_update(tensorboard_export *export, errinfo *err);
int64_t tensorboard_score_count(const tensorboard_export *export);
void tensorboard_close(tensorboard_export **export);
