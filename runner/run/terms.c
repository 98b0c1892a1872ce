#include "run/terms.h"

#include "base/memory.h"
#include "base/str.h"

static const char *const status_names[] = {"queued", "running", "paused", "finished",
                                           "failed", "stopped", "lost",   "unknown"};
static const char *const motive_names[] = {"",          "asked",      "stall",  "nan",
                                           "rank_died", "job_ending", "trained"};
static const char *const level_names[] = {"info", "warning", "attention"};
static const char *const stage_names[] = {"", "left", "arrived", "freed"};

static size_t index_of(const char *name, const char *const *names, size_t count, size_t fallback) {
    for (size_t i = 0; i < count; i++)
        if (str_equal(name, names[i]))
            return i;
    return fallback;
}

const char *run_status_name(run_status status) {
    return status_names[status];
}

run_status run_status_parse(const char *name) {
    return (run_status)index_of(name, status_names, COUNT_OF(status_names), RUN_UNKNOWN);
}

bool run_status_has_ended(run_status status) {
    return status >= RUN_FINISHED && status <= RUN_LOST;
}

const char *stop_motive_name(stop_motive motive) {
    return motive_names[motive];
}

const char *note_level_name(note_level level) {
    return level_names[level];
}

stop_motive stop_motive_parse(const char *name) {
    return (stop_motive)index_of(name, motive_names, COUNT_OF(motive_names), STOP_ASKED);
}

note_level note_level_parse(const char *name) {
    return (note_level)index_of(name, level_names, COUNT_OF(level_names), NOTE_INFO);
}

const char *move_stage_name(move_stage stage) {
    return stage_names[stage];
}

move_stage move_stage_parse(const char *name) {
    return (move_stage)index_of(name, stage_names, COUNT_OF(stage_names), MOVE_LEFT);
}
