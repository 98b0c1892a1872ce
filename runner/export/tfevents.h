/* Writes TensorBoard's event files; scores/tensorboard/format.h has their layout. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Each appends one record. `time` is Unix time. */

/* Must come first in a file. */
void tfevents_add_version(buffer *out, double time);
void tfevents_add_scalar(buffer *out, double time, int64_t step, const char *tag, double value);
/* Shown as Markdown, in the Text dashboard. */
void tfevents_add_text(buffer *out, double time, const char *tag, const char *markdown);
/* Has TensorBoard drop what it has read from that step on, as a restart repeats it. */
void tfevents_add_restart(buffer *out, double time, int64_t step);
