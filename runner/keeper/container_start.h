/* `runner __container`, which stands where the trainer's command names a container engine. */
#pragma once

#include "base/strvec.h"

/* Appends the command that this process is to become, having changed its environment for it. */
bool container_start_prepare(const strvec *command, strvec *argv, strvec *warnings, errinfo *err);
