/* What `export` shares with its form for several hosts. */
#pragma once

#include "cli/command.h"
#include "status/status.h"

/* Whether the format and --output will do. */
bool export_check(const cli_args *args, errinfo *err);
bool export_is_for_tensorboard(const cli_args *args);
/* `path` is a file, a folder or "-". */
bool export_write_metrics(const char *path, const summary_list *runs, errinfo *err);
