/* A command that waits for a file server cannot say so itself. */
#pragma once

#include "os/worker.h"

/* If the runs are kept on one, starts a worker that prints a notice whenever it hangs. */
void home_notice_start(worker *w);
