/* The folders in trainer.dir under which runs get a mirror of the project: FOLDER/ID/ and then the
 * project's absolute path. */
#pragma once

#define WORKSPACE_OWN "runner-work"       /* trainer.workspace = own */
#define WORKSPACE_FROZEN ".runner-frozen" /* for one attempt, whose code has changed since */

/* How the warning ends that one run writes over another's checkpoints. */
#define WORKSPACE_CURE "have each save in ${checkpoint.dir}, or set trainer.workspace = own"
