/* A container engine's command, a word a line. */
#include "launch/container_script.h"
#include "launch/docker.h"
#include "launch/mounts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    gpu_device devices[] = {{.index = 0, .uuid = "GPU-a"}, {.index = 1, .uuid = "GPU-b"}};
    gpu_snapshot snapshot = {.devices = devices, .device_count = 2, .card_count = 2};
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC wrapped = {0};
    strvec_split(&argv, text, "\n");
    AUTO_CONTAINER command = container_parse(&argv);
    container_wrap(&argv, &wrapped);
    AUTO_MOUNTS mounts = mounts_of(&command);
    if (argv.count)
        container_is_involved(&argv, "/nonexistent", "/nonexistent");
    if (command.engine)
        docker_check(&command, &snapshot, &(gpu_list){.count = 1}, NULL);
    return 0;
}
