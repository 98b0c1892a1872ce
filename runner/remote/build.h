/* trainer.build for code that came from another machine. */
#pragma once

#include "config/settings.h"

/* Runs it, if it is set, in `folder` of a temporary copy of the snapshot that *setting names, and
 * replaces that by a snapshot with all that it made. The copy has no links to the host's files, so
 * that a build cannot overwrite one, and no compiled files, which may be another processor's. */
bool build_snapshot(const settings *s, const char *folder, char **setting, errinfo *err);
