/* From a project's folder to a snapshot, and how the folder differs from one. */
#pragma once

#include "snapshot/manifest.h"
#include "snapshot/select.h"

/* The snapshot that the project would give now. Writes nothing. */
void snapshot_survey(const select_rules *rules, snapshot *s, select_report *report);
/* The same, and stores it as snapshot_store does. A file that keeps changing is left out. */
bool snapshot_take(const select_rules *rules, const char *run_dir, snapshot *s, digest_text *sum,
                   select_report *report, errinfo *err);
/* Appends the modules and packages of `now` that `kept` lacks and that its code could pick up: by
 * importing all that one of its packages holds, or because they hide one of its modules. */
void snapshot_list_intruders(const snapshot *kept, const snapshot *now, strvec *paths);
/* Appends the paths of its files that are gone from the project at `root`, or differ there. Tables
 * and other data that it holds count only if they are gone: runs write to those. */
void snapshot_list_changed(const snapshot *s, const char *root, strvec *paths);
