/* Copies this runner to the user's home folder on another host. */
#pragma once

#include "base/strvec.h"
#include "ssh/connection.h"

/* It is tried there before it takes the place of an earlier one, and gets those of its libraries
 * that the host lacks. Appends the paths of the files installed, the program's first. */
bool install_on_host(connection *host, strvec *installed, errinfo *err);
