/* What a keeper needs when srun, pbsdsh or an MPI launcher starts it instead of the supervisor. */
#pragma once

#include "launch/spec.h"

/* Appends this program with a hidden command that takes a run's folder and an attempt. */
void keeper_add_command(const char *verb, const char *run_dir, int64_t attempt, strvec *argv);
/* Stores this process's environment for keeper_load_environment, less what describes its own node.
 */
bool keeper_store_environment(const char *run_dir, int64_t attempt, errinfo *err);
void keeper_forget_environment(const char *run_dir, int64_t attempt);
/* What trainer.setup's shell runs under MPI: becomes the launcher. Returns only on failure. */
bool keeper_become_launcher(const char *run_dir, int64_t attempt, errinfo *err);
/* Takes on the environment of the process that asked for this keeper, where that is not passed. */
void keeper_load_environment(const char *run_dir, int64_t attempt);
/* A launcher kills all ranks when one process of its own fails, so a keeper whose rank did not
 * succeed stays until the others have had their time to save. */
void keeper_await_dismissal(const char *run_dir, const attempt_spec *spec, int signal_fd);
