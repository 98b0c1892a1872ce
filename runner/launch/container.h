/* Trainers in containers, with the user's command as it is.
 *
 * `runner __container` is put before the engine's name and becomes the engine, so it runs after
 * trainer.setup and on the rank's own node. A shell script that names an engine finds it through a
 * stand-in on its PATH. This header reads such commands; apptainer.h and docker.h complete them. */
#pragma once

#include "base/strvec.h"

/* The names of the variables that must arrive inside, separated by spaces. It is set only for a
 * command that involves an engine. */
#define CONTAINER_VARIABLES "RUNNER_CONTAINER_VARIABLES"
#define CONTAINER_UUIDS "RUNNER_GPU_UUIDS"
#define CONTAINER_ATTEMPT "RUNNER_CONTAINER_ATTEMPT"

typedef enum {
    ENGINE_NONE,
    ENGINE_APPTAINER, /* or Singularity: the trainer descends from it */
    ENGINE_DOCKER,    /* or Podman: it is only a client */
} container_engine;

/* The engines' programs; ends with NULL. */
extern const char *const container_programs[];
container_engine container_engine_named(const char *program);

/* The part of a command that starts a container. Places count words of `argv`, which it borrows. */
typedef struct {
    container_engine engine;
    const strvec *argv;
    size_t program, verb, image;
    strvec options; /* NAME=VALUE, by long name, of those between verb and image; a flag's is "" */
    size_t *places; /* of the word that holds each one's value */
} container_command;

#define AUTO_CONTAINER AUTO(container_command_free) container_command

/* The first such part, which may follow the likes of `env` or `srun`; ENGINE_NONE without one. */
container_command container_parse(const strvec *argv);
void container_command_free(container_command *command);
/* Whether that flag is given and not turned off. */
bool container_has_flag(const container_command *command, const char *name);
/* Gives the option at that place another value in `words`, a copy of the command's. */
void container_respell(const container_command *command, size_t option, const char *value,
                       strvec *words);
/* Appends the command with `added` before its own options, which therefore win. */
void container_insert(const container_command *command, const strvec *added, strvec *argv);

bool container_is_under_sudo(const container_command *command);
/* Appends the command with `runner __container` in its place. */
void container_wrap(const strvec *argv, strvec *wrapped);

/* Appends the names of this process's variables that must arrive, masks apart. */
void container_list_variables(strvec *names);
/* Appends the folders that those variables lead into. */
void container_list_folders(strvec *folders);
/* Takes one of runner's libraries out of this process's LD_PRELOAD. */
void container_drop_preload(const char *library);
