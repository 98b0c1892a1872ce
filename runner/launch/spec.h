/* Everything a keeper needs to start one attempt. It is the pure result of resolved settings and a
 * placement, and is stored once and never changed. */
#pragma once

#include "config/settings.h"
#include "launch/placement.h"

typedef enum { LAUNCHER_SINGLE, LAUNCHER_RANKS, LAUNCHER_MPI } launcher_kind;

typedef struct {
    int64_t attempt;
    placement where;
    strvec argv;
    strvec env; /* what runner sets on every node; the mask is the node's own */
    char *dir;
    char *setup; /* trainer.setup, or NULL */
    bool terminal;
    bool observe;
    launcher_kind launcher;
    strvec launcher_args;
    size_t ranks_per_node;
    int stop_signal;
    int checkpoint_signal; /* 0 for none */
    bool saves_process;
    double grace;
    char *checkpoint_dir;
    char *checkpoint; /* what it continues from, or NULL */
    opt_int batch_size;
    strvec notes; /* for --dry-run: how the limits were translated */
} attempt_spec;

#define AUTO_SPEC AUTO(spec_free) attempt_spec

bool spec_build(const settings *resolved, const settings_context *context, const placement *where,
                attempt_spec *spec, errinfo *err);
void spec_free(attempt_spec *spec);
json_t *spec_to_json(const attempt_spec *spec);
attempt_spec spec_from_json(const json_t *stored);

/* Under MPI each rank has a keeper of its own; otherwise each node has one. */
size_t spec_ranks_per_keeper(const attempt_spec *spec);
/* Appends the variables that runner sets for one process of the attempt. */
void spec_rank_environment(const attempt_spec *spec, size_t node, size_t local_rank, strvec *env);
/* The file that argv[0] names on the trainer's PATH, before any trainer.setup; NULL if none. */
char *spec_find_program(const attempt_spec *spec);
