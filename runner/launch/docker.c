#include "launch/docker.h"

#include "base/str.h"
#include "gpu/mask.h"
#include "gpu/vendor.h"
#include "helpers/observer/record.h"
#include "launch/memcap.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* What NVIDIA's runtime goes by where there is no --gpus. CUDA's images set it to `all`. */
#define RUNTIME_MASK "NVIDIA_VISIBLE_DEVICES"

typedef struct {
    const gpu_snapshot *snapshot;
    const gpu_list *given;
} card_rights;

static bool has_all_of(const card_rights *rights, gpu_vendor_id vendor) {
    /* A job's device cgroup hides cards from this process, but not from the daemon. */
    AUTO_FREE char *folder = path_join(gpu_vendor_of(vendor)->driver_folder, "gpus");
    AUTO_STRVEC installed = {0};
    file_list(folder, &installed, NULL);
    if (rights->snapshot->card_count && installed.count > gpu_count_cards(rights->snapshot, vendor))
        return false;
    gpu_list all = gpu_mask_visible(rights->snapshot, NULL);
    for (size_t i = 0; i < all.count; i++) {
        const gpu_device *device = &rights->snapshot->devices[all.at[i]];
        if (device->vendor == vendor && !gpu_list_has(rights->given, all.at[i]))
            return false;
    }
    return true;
}

/* `names` is `all`, a word for none, or numbers and UUIDs between commas. */
static bool has_named(const card_rights *rights, gpu_vendor_id vendor, const char *names) {
    static const char *const nothing[] = {"none", "void", NULL};
    AUTO_STRVEC entries = {0};
    gpu_list named = {0};
    strvec_split(&entries, names, ",\"'");
    if (str_is_one_of(names, nothing) || has_all_of(rights, vendor))
        return true;
    if (!gpu_list_named(rights->snapshot, &entries, &named, NULL))
        return false;
    for (size_t i = 0; i < named.count; i++)
        if (!gpu_list_has(rights->given, named.at[i]))
            return false;
    return true;
}

/* What a value of --gpus names. A count takes the host's first cards, whoever has them. */
static char *devices_of(const char *value) {
    AUTO_STRVEC fields = {0};
    AUTO_STRVEC names = {0};
    strvec_split(&fields, value, ",\"'");
    for (size_t i = 0; i < fields.count; i++) {
        const char *first = str_after(fields.items[i], "device=");
        bool goes_on =
            names.count && (char_is_digit(*fields.items[i]) || gpu_name_is_uuid(fields.items[i]));
        if (first || goes_on || gpu_name_is_uuid(fields.items[i]))
            strvec_add(&names, first ? first : fields.items[i]);
    }
    return names.count ? strvec_join(&names, ",") : str_dup(str_equal(value, "0") ? "none" : "all");
}

static bool has_render_node(const card_rights *rights, const char *node) {
    AUTO_FREE char *link = str_format("/sys/class/drm/%.*s/device", (int)strcspn(node, ":"), node);
    AUTO_FREE char *card = path_canonical(link);
    for (size_t i = 0; i < rights->given->count; i++)
        if (str_equal(rights->snapshot->devices[rights->given->at[i]].bus_id, path_name(card)))
            return true;
    return has_all_of(rights, GPU_AMD);
}

/* Whether an option keeps to the given cards. If it is about GPUs at all, it sets *vendor. */
static bool keeps_to_rights(const card_rights *rights, const char *option, gpu_vendor_id *vendor) {
    const char *value = NULL;
    if ((value = str_after(option, "gpus="))) {
        AUTO_FREE char *names = devices_of(value);
        return has_named(rights, *vendor = GPU_NVIDIA, names);
    }
    if ((value = str_after(option, "device=nvidia.com/gpu=")) ||
        (value = str_after(option, "env=" RUNTIME_MASK "=")))
        return has_named(rights, *vendor = GPU_NVIDIA, value);
    if ((value = str_after(option, "device=/dev/nvidia")) && char_is_digit(*value))
        return has_all_of(rights, *vendor = GPU_NVIDIA);
    if ((value = str_after(option, "device=amd.com/gpu=")))
        return has_named(rights, *vendor = GPU_AMD, value);
    if ((value = str_after(option, "device=/dev/dri"))) {
        *vendor = GPU_AMD;
        return str_starts_with(value, "/card") ||
               (str_starts_with(value, "/renderD") ? has_render_node(rights, value + 1)
                                                   : has_all_of(rights, GPU_AMD));
    }
    return true;
}

static bool passes_mask(const container_command *command, gpu_vendor_id vendor) {
    AUTO_FREE char *option = str_format("env=%s", gpu_vendor_of(vendor)->mask_variables[0]);
    bool passes = false;
    /* The last one holds. */
    for (size_t i = 0; i < command->options.count; i++) {
        const char *rest = str_after(command->options.items[i], option);
        passes = rest && (!*rest || *rest == '=') ? !*rest : passes;
    }
    return passes;
}

static bool refuse(const container_command *command, const card_rights *rights, const char *option,
                   gpu_vendor_id vendor, errinfo *err) {
    int name = (int)strcspn(option, "=");
    AUTO_BUFFER given = {0};
    AUTO_BUFFER cure = {0};
    gpu_list_describe(rights->snapshot, rights->given, &given);
    if (vendor != GPU_NVIDIA || !rights->given->count || str_starts_with(option, "privileged="))
        buffer_addf(&cure, "add -e %s", gpu_vendor_of(vendor)->mask_variables[0]);
    else if (str_equal(path_name(command->argv->items[command->program]), "podman"))
        buffer_add_text(&cure, "write --device 'nvidia.com/gpu=${run.gpuUuids}' instead");
    else
        buffer_add_text(&cure, "write --gpus '\"device=${run.gpuUuids}\"' instead");
    return error_usage(
        err,
        "with --%.*s%s%s the container would see GPUs that are not the run's, which has %s; %s",
        name, option, option[name + 1] ? " " : "", option + name + 1,
        rights->given->count ? given.data : "none", cure.data);
}

bool docker_check(const container_command *command, const gpu_snapshot *snapshot,
                  const gpu_list *given, errinfo *err) {
    card_rights rights = {snapshot, given};
    for (gpu_vendor_id id = 0; container_has_flag(command, "privileged") && id < GPU_VENDOR_COUNT;
         id++)
        if (!has_all_of(&rights, id) && !passes_mask(command, id))
            return refuse(command, &rights, "privileged=", id, err);
    for (size_t i = 0; i < command->options.count; i++) {
        gpu_vendor_id vendor = GPU_NVIDIA;
        if (!keeps_to_rights(&rights, command->options.items[i], &vendor) &&
            !passes_mask(command, vendor))
            return refuse(command, &rights, command->options.items[i], vendor, err);
    }
    return true;
}

/* ${run.gpuUuids} is the first node's. And a list is one field only in quotes for --gpus, and one
 * option a card for --device. */
static void respell_gpus(const container_command *command, const char *uuids, strvec *words,
                         strvec *added) {
    const char *written = getenv(CONTAINER_UUIDS);
    strvec_extend(words, command->argv);
    for (size_t i = 0; written && *written && *uuids && i < command->options.count; i++) {
        const char *option = command->options.items[i];
        const char *value = strchr(option, '=') + 1;
        char **word = &words->items[command->places[i]];
        if (!strstr(value, written))
            continue;
        AUTO_FREE char *respelled = str_substitute(value, written, uuids);
        const char *list =
            str_after(respelled, "device=") ? respelled + strlen("device=") : respelled;
        AUTO_FREE char *field =
            str_format(strchr(uuids, ',') ? "\"device=%s\"" : "device=%s", uuids);
        if (str_starts_with(option, "gpus=") && str_equal(list, uuids))
            str_replace(&respelled, field);
        for (char *comma;
             str_starts_with(option, "device=") && (comma = strrchr(respelled, ','));) {
            strvec_add(added, "--device");
            strvec_addf(added, "%.*s=%s", (int)strcspn(respelled, "="), respelled, comma + 1);
            *comma = '\0';
        }
        AUTO_FREE char *whole =
            str_format("%.*s%s", (int)(strlen(*word) - strlen(value)), *word, respelled);
        str_replace(word, whole);
    }
}

static bool chooses_nvidia_cards(const container_command *command, const card_rights *rights) {
    for (size_t i = 0; i < command->options.count; i++) {
        gpu_vendor_id vendor = GPU_VENDOR_COUNT;
        keeps_to_rights(rights, command->options.items[i], &vendor);
        if (vendor == GPU_NVIDIA)
            return true;
    }
    return false;
}

/* Values go by the client's environment, as other users can read its arguments. */
static void add_variables(const container_command *command, const card_rights *rights,
                          const char *uuids, strvec *added) {
    AUTO_STRVEC names = {0};
    const gpu_snapshot *snapshot = rights->snapshot;
    bool has_nvidia =
        rights->given->count && snapshot->devices[rights->given->at[0]].vendor == GPU_NVIDIA;
    container_list_variables(&names);
    if (*uuids)
        setenv(CONTAINER_UUIDS, uuids, 1);
    /* The container numbers its cards from 0, so only UUIDs mean the same in there. */
    if (has_nvidia)
        setenv(gpu_vendor_of(GPU_NVIDIA)->mask_variables[0], uuids, 1);
    if (gpu_count_cards(snapshot, GPU_NVIDIA) && !chooses_nvidia_cards(command, rights)) {
        setenv(RUNTIME_MASK, has_nvidia ? uuids : "void", 1);
        strvec_add(&names, RUNTIME_MASK);
    }
    for (size_t i = 0; i < names.count; i++) {
        strvec_add(added, "-e");
        strvec_add(added, names.items[i]);
    }
}

/* Docker's daemon is root, whom a file server takes for a stranger. */
static bool daemon_can_reach(const char *folder) {
    enum { NFS = 0x6969 };
    AUTO_FREE char *path = path_canonical(folder);
    struct statfs system;
    struct stat info;
    while (!str_equal(path, "/") && statfs(path, &system) == 0 && system.f_type == NFS) {
        if (stat(path, &info) != 0 || !(info.st_mode & S_IXOTH))
            return false;
        AUTO_FREE char *parent = path_parent(path);
        str_replace(&path, parent);
    }
    return true;
}

/* A variable that names a folder which is not there would have the trainer save into the void. */
static void add_folders(const container_command *command, strvec *added) {
    static const char *const variables[] = {"RUNNER_CHECKPOINT_DIR", "RUNNER_CONFIG",
                                            "RUNNER_RESUME_FROM"};
    AUTO_STRVEC folders = {0};
    container_list_folders(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        if (container_mounts_at(command, folder))
            continue;
        if (daemon_can_reach(folder)) {
            strvec_add(added, "-v");
            strvec_addf(added, "%s:%s", folder, folder);
            continue;
        }
        for (size_t k = 0; k < COUNT_OF(variables); k++)
            if (getenv(variables[k]) && path_below(getenv(variables[k]), folder))
                unsetenv(variables[k]);
    }
}

void docker_prepare(const container_command *command, const gpu_snapshot *snapshot,
                    const gpu_list *given, const char *id_file, strvec *argv) {
    AUTO_STRVEC added = {0};
    AUTO_STRVEC words = {0};
    AUTO_STRVEC list = {0};
    gpu_list_uuids(snapshot, given, &list);
    AUTO_FREE char *uuids = strvec_join(&list, ",");
    if (!strvec_lookup(&command->options, "cidfile")) {
        strvec_add(&added, "--cidfile");
        strvec_add(&added, id_file);
    }
    respell_gpus(command, uuids, &words, &added);
    container_drop_preload(MEMCAP_LIBRARY);
    container_drop_preload(OBSERVER_LIBRARY);
    unsetenv(OBSERVER_VARIABLE);
    add_folders(command, &added);
    add_variables(command, &(card_rights){snapshot, given}, uuids, &added);
    container_command respelled = *command;
    respelled.argv = &words;
    container_insert(&respelled, &added, argv);
}
