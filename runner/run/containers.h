/* The containers that a node's trainer has asked Docker or Podman for. Each has a file
 * in containers/ in the node's folder, written before its client starts. The keeper adds the
 * container's first process, since that descends from the engine and not from the trainer. */
#pragma once

#include "os/family.h"
#include "run/run.h"

typedef struct {
    proc_ref client;
    strvec engine; /* the program and the options that choose its daemon, */
    strvec env;    /* and the variables that do */
    char *id_file;
    proc_ref first;  /* pid 0 until it is known, and if this host does not show it */
    bool is_settled; /* not stored: there is no point in asking the engine for it again */
} run_container;

typedef struct {
    run_container *items;
    size_t count;
} run_containers;

#define AUTO_CONTAINERS AUTO(containers_free) run_containers

/* A path for that client's own use, in a folder that exists from then on; NULL on failure. */
char *containers_path(const char *node_dir, const proc_ref *client, const char *ending,
                      errinfo *err);
bool containers_write(const char *node_dir, const run_container *container, errinfo *err);
/* Appends those that the list lacks. */
void containers_read(const char *node_dir, run_containers *list);
void containers_free(run_containers *list);
/* The one whose first process that is, or NULL. */
const run_container *containers_begun_by(const run_containers *list, const proc_info *process);
/* As family_collect, with the containers' processes. Each container's first process takes the place
 * of its client, which catches every signal and so says nothing of the trainer. */
proc_list containers_collect_family(const run_containers *list, family_test is_founder,
                                    const void *context);
/* Whether the process has taken that client's place. */
bool containers_stand_for(const run_containers *list, const proc_info *process,
                          const proc_ref *client);
/* Those of the run's last attempt on its first node, the supervisor's. */
run_containers containers_of_attempt(const run *r);
