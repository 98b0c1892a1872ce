/* The checkpoints that a run gets from the one that it waited for: ${after.best} and
 * ${after.checkpoint}.
 *
 * Outside a folder that is named after that run, any other may save over them. So its first
 * follower makes the copy that the run's own catalogue would keep, and all its followers share
 * that. Beside the copy lie links to the files beside the original, such as a config.json. A
 * numbered save that only one run follows is handed over where it is, for as long as it is whole.
 */
#pragma once

#include "run/run.h"

/* Of a finished run, by what it recorded: whatever has since taken the name is not its own. */
bool given_choose(const run *from, size_t which, given_checkpoint *given, errinfo *err);
bool given_may_need_copy(const run_link *link);
/* Slow work. What cannot be copied gets a warning. */
void given_make_copies(const run *r, strvec *warnings);
/* Where the next attempt is to find them. Fails if one is lost. *event is set if that is not where
 * they were. */
bool given_relocate(const run *r, bool has_company, json_t **event, errinfo *err);
