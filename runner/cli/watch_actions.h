/* What the keys of the live view do to a run. Each action is runner's own command in the
 * background, so it does just what that command does, and the view keeps answering. */
#pragma once

#include "os/worker.h"
#include "view/style.h"

/* {0} is idle. */
typedef struct {
    const strvec *settings; /* words for a command on another host's run; may be NULL */
    worker workers[8];
    char *message; /* what became of the latest; NULL once it is old */
    tone message_tone;
    double message_until; /* clock_steady */
} watch_actions;

/* `option` may be NULL. */
void watch_actions_start(watch_actions *actions, const char *command, const char *option,
                         const char *id);
/* Never blocks. */
void watch_actions_collect(watch_actions *actions);
void watch_actions_free(watch_actions *actions);
