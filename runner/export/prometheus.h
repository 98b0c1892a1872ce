/* Runs as metrics in Prometheus's text format, for node_exporter's textfile collector. */
#pragma once

#include "status/status.h"

/* What is unknown has no sample, and no sample has a timestamp. */
void prometheus_render(buffer *out, const summary_list *runs);
