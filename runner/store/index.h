/* Short lists of runs, so that `status` need not look at every one. They are folders of empty
 * files under $RUNNER_HOME/index; deleting that folder has it rebuilt by the next run. */
#pragma once

#include "base/strvec.h"

typedef enum {
    INDEX_ACTIVE,  /* every run whose ending is not recorded */
    INDEX_STARTED, /* the last few that were started or resumed */
    INDEX_ENDED,   /* the last few that ended */
} index_list;

enum { INDEX_RECENT_KEPT = 10 };

bool index_exists(void);
/* Appends a list's ids that are not there yet, newest first. Some may no longer be runs. False,
 * with errno set, if it cannot be read. */
bool index_read(index_list list, strvec *ids);
bool index_add(index_list list, const char *id, errinfo *err);
void index_remove(index_list list, const char *id);
void index_forget(const char *id);
