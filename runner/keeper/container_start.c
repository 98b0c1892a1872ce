#include "keeper/container_start.h"

#include "base/str.h"
#include "gpu/mask.h"
#include "gpu/survey.h"
#include "keeper/keeper.h"
#include "launch/apptainer.h"
#include "launch/docker.h"
#include "launch/mounts.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "text/quote.h"

#include <unistd.h>

static void describe_engine(const container_command *command, run_container *container) {
    char *const *words = command->argv->items;
    char *program = path_find_program(words[command->program], getenv("PATH"), NULL);
    strvec_adopt(&container->engine, program ? program : str_dup(words[command->program]));
    for (size_t i = command->program + 1; i < command->verb; i++)
        strvec_add(&container->engine, words[i]);
    for (char **variable = environ; *variable; variable++)
        if (str_starts_with(*variable, "DOCKER_") || str_starts_with(*variable, "CONTAINER") ||
            str_starts_with(*variable, "XDG_"))
            strvec_add(&container->env, *variable);
}

/* The container is on record before it can exist, so that none is left behind. */
static bool prepare_docker(const container_command *command, const char *node_dir, strvec *argv,
                           errinfo *err) {
    AUTO_MASKS masks = gpu_masks_inherited();
    AUTO_SNAPSHOT snapshot = gpu_survey_now((gpu_question){0});
    gpu_list given = gpu_mask_visible(&snapshot, &masks);
    AUTO_CONTAINERS own = {0};
    run_container *container = ARRAY_ADD(own.items, own.count);
    const char *named = strvec_lookup(&command->options, "cidfile");
    container->client = proc_self();
    container->id_file = named ? path_absolute(named, NULL)
                               : containers_path(node_dir, &container->client, ".id", err);
    if (!container->id_file)
        return false;
    /* It would name another's container, and the engine refuses it too. */
    if (file_exists(container->id_file))
        return error_fail(err, "%s is there already; remove it, or leave --cidfile out",
                          container->id_file);
    describe_engine(command, container);
    docker_prepare(command, &snapshot, &given, container->id_file, argv);
    AUTO_CONTAINER prepared = container_parse(argv);
    return docker_check(&prepared, &snapshot, &given, err) &&
           containers_write(node_dir, container, err);
}

static bool write_stand_in(const char *folder, const char *engine, errinfo *err) {
    AUTO_FREE char *real = path_find_program(engine, getenv("PATH"), NULL);
    AUTO_FREE char *self = path_self();
    AUTO_FREE char *path = path_join(folder, engine);
    AUTO_BUFFER script = {0};
    if (!real || path_below(real, folder))
        return true;
    buffer_add_text(&script, "#!/bin/sh\nexec ");
    quote_shell(&script, self);
    buffer_add_text(&script, " __container -- ");
    quote_shell(&script, real);
    buffer_add_text(&script, " \"$@\"\n");
    return disk_write_file(path, script.data, script.length, DISK_PRIVATE_DIR, DISK_CACHED, err);
}

/* A script that gives the engine's whole path passes the stand-ins by, and still gets the
 * variables. */
static bool prepare_script(const char *node_dir, errinfo *err) {
    AUTO_FREE char *folder = path_join(node_dir, "engines");
    if (!disk_make_dirs(folder, DISK_PRIVATE_DIR, err))
        return false;
    for (const char *const *engine = container_programs; *engine; engine++)
        if (!write_stand_in(folder, *engine, err))
            return false;
    AUTO_FREE char *path = str_format("%s:%s", folder, getenv("PATH") ? getenv("PATH") : "");
    setenv("PATH", path, 1);
    apptainer_pass_variables(true);
    return true;
}

bool container_start_prepare(const strvec *command, strvec *argv, strvec *warnings, errinfo *err) {
    AUTO_CONTAINER parsed = container_parse(command);
    AUTO_FREE char *node_dir = str_dup(getenv(KEEPER_MARK));
    if (node_dir && parsed.engine == ENGINE_APPTAINER) {
        AUTO(strvec_free) gpu_masks masks = gpu_masks_inherited();
        apptainer_prepare(&parsed, argv, warnings);
        return apptainer_check(&parsed, &masks, err);
    }
    if (node_dir && parsed.engine == ENGINE_DOCKER) {
        if (getenv("RUNNER_GPU_MEMORY"))
            strvec_add(warnings, "gpu.memory is not enforced under Docker or Podman");
        AUTO_STRVEC words = {0};
        mounts_take_own_code(&parsed, &words);
        AUTO_CONTAINER own = container_parse(&words);
        return prepare_docker(&own, node_dir, argv, err);
    }
    strvec_extend(argv, command);
    return !node_dir || container_engine_named(command->items[0]) || prepare_script(node_dir, err);
}
