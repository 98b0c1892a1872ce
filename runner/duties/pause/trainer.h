/* What a pause does to the trainer's processes on this host. For run/pause*.c. */
#pragma once

#include "os/family.h"
#include "supervisor/supervisor.h"

proc_list trainer_processes(const supervisor *sup);
bool trainer_includes(const proc_list *processes, pid_t pid);
/* Whether checkpoint.signal, or trainer.stopSignal, would reach a process that handles it. */
bool trainer_hears_save(const supervisor *sup);
bool trainer_hears_stop(const supervisor *sup);
void trainer_freeze(const supervisor *sup);
void trainer_thaw(const supervisor *sup);

/* The rest is slow, so each is the work of a job whose context is a trainer_move. */
typedef struct {
    const supervisor *sup;
    pid_t suspended; /* for moving back: the process that was moved out; 0 if that is not known */
} trainer_move;

/* Checks that it is safe, and moves the GPU memory out. Gives {pid, bytes}, without them if the
 * trainer has nothing on a GPU; or {refusal, idle}, where `idle` says that the GPUs are empty. */
json_t *trainer_move_out(void *move);
/* Gives {} or {refusal}. */
json_t *trainer_move_back(void *move);
