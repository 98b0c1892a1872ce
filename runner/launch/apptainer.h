/* Apptainer and Singularity. The trainer descends from them and hears their signals, so only its
 * variables, folders and runner's libraries need carrying inside. */
#pragma once

#include "launch/container.h"

/* Has the masks in `env`, or else this process's, pass --cleanenv. It is for every trainer, as a
 * program can start a container from where runner does not see it. */
void apptainer_pass_masks(strvec *env);
/* Whether a program in that image gets the bundled library loaded. It starts the container once,
 * from `dir`, without the user's command. */
bool apptainer_can_load(const container_command *command, const char *dir, const char *library);
/* Refuses an --env that would put other cards in place of one of those masks. */
bool apptainer_check(const container_command *command, const strvec *masks, errinfo *err);

/* The next two change this process's environment. */

/* Has runner's variables pass --cleanenv. `evaluates` unless the engine is given --no-eval. */
void apptainer_pass_variables(bool evaluates);
/* Appends the command to run in the user's place, and what the user should know. */
void apptainer_prepare(const container_command *given, strvec *argv, strvec *warnings);
