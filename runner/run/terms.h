/* The enumerations that events store by name. */
#pragma once

#include "base/number.h"

typedef enum {
    RUN_QUEUED,
    RUN_RUNNING,
    RUN_PAUSED,
    RUN_FINISHED,
    RUN_FAILED,
    RUN_STOPPED,
    RUN_LOST,    /* known dead, ending unrecorded */
    RUN_UNKNOWN, /* on a host or scheduler that does not answer */
} run_status;

const char *run_status_name(run_status status);
run_status run_status_parse(const char *name);
bool run_status_has_ended(run_status status);

static inline bool run_exit_is_success(opt_int exit_code) {
    return exit_code.known && exit_code.value == 0;
}

/* Why runner itself ends an attempt. Stored by name. */
typedef enum {
    STOP_NONE,
    STOP_ASKED,
    STOP_STALL,
    STOP_NAN,
    STOP_RANK_DIED,
    STOP_JOB_ENDING,
    STOP_TRAINED /* it has saved its last epoch, and hangs instead of exiting */
} stop_motive;
const char *stop_motive_name(stop_motive motive);
/* STOP_ASKED for a name from a later release. */
stop_motive stop_motive_parse(const char *name);

/* How far a run is in a move between hosts; see control/hold.h. Stored by name. */
typedef enum { MOVE_NONE, MOVE_LEFT, MOVE_ARRIVED, MOVE_FREED } move_stage;
const char *move_stage_name(move_stage stage);
move_stage move_stage_parse(const char *name);

/* NOTE_ATTENTION also reaches run.notify and the NOTE column. */
typedef enum { NOTE_INFO, NOTE_WARNING, NOTE_ATTENTION } note_level;
const char *note_level_name(note_level level);
note_level note_level_parse(const char *name);
