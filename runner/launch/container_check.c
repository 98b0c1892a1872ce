#include "launch/container_check.h"

#include "base/str.h"
#include "gpu/survey.h"
#include "launch/apptainer.h"
#include "launch/docker.h"
#include "launch/memcap.h"
#include "os/path.h"

static bool check_docker(const attempt_spec *spec, const container_command *command, bool is_here,
                         errinfo *err) {
    const placement_node *node = &spec->where.nodes[0];
    if (container_has_flag(command, "detach"))
        return error_usage(
            err,
            "trainer.command: with --detach the command ends while the container goes on; leave "
            "it out, and use `runner train --detach`");
    AUTO_SNAPSHOT snapshot =
        is_here && node->mask ? gpu_survey_now((gpu_question){0}) : (gpu_snapshot){0};
    gpu_list given = {0};
    for (size_t i = 0; i < node->gpu_count; i++) {
        const gpu_device *device = gpu_find(&snapshot, node->gpus[i].uuid);
        if (device)
            gpu_list_add(&given, (size_t)(device - snapshot.devices));
    }
    return docker_check(command, &snapshot, &given, err) || error_wrap(err, "trainer.command");
}

bool container_check(const attempt_spec *spec, bool is_here, strvec *warnings, errinfo *err) {
    AUTO_CONTAINER command = container_parse(&spec->argv);
    bool has_slice = strvec_lookup(&spec->env, "RUNNER_GPU_MEMORY");
    if (command.engine && container_is_under_sudo(&command))
        strvec_add(warnings, "runner can neither signal nor follow a container that sudo starts");
    if (!command.engine && container_engine_named(spec->argv.items[0]) == ENGINE_DOCKER)
        strvec_add(warnings, "only the container of `docker run` or `podman run` is held to the "
                             "run's GPUs and ended with it");
    if (command.engine == ENGINE_DOCKER) {
        if (has_slice)
            strvec_add(warnings,
                       "gpu.memory is reserved, but cannot be enforced under Docker or Podman");
        return check_docker(spec, &command, is_here, err);
    }
    AUTO_STRVEC masks = {0};
    placement_assign_mask(&spec->where.nodes[0], &masks);
    if (command.engine && is_here && !apptainer_check(&command, &masks, err))
        return error_wrap(err, "trainer.command");
    if (!has_slice || !strvec_lookup(&spec->env, CONTAINER_VARIABLES))
        return true;
    if (!command.engine || !is_here || spec->setup)
        strvec_add(warnings,
                   "gpu.memory is enforced in a container only under Apptainer, in an image that "
                   "can load " MEMCAP_LIBRARY "; the log will say if it is not");
    else if (!apptainer_can_load(&command, spec->dir, MEMCAP_LIBRARY))
        strvec_add(
            warnings,
            "gpu.memory is reserved, but cannot be enforced: this image cannot load " MEMCAP_LIBRARY
            ", which needs as new a glibc as runner was built with");
    return true;
}
