#include "launch/docker.h"

#include "base/str.h"
#include "gpu/mask.h"
#include "gpu/vendor.h"
#include "helpers/observer/record.h"
#include "launch/memcap.h"
#include "launch/mounts.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* What NVIDIA's runtime goes by where there is no --gpus. CUDA's images set it to `all`. */
#define RUNTIME_MASK "NVIDIA_VISIBLE_DEVICES"

typedef struct {
    const gpu_snapshot *snapshot;
    const gpu_list *given;
    bool is_podman; /* whose --gpus takes the names of cards, and no count */
} card_rights;

static card_rights rights_of(const container_command *command, const gpu_snapshot *snapshot,
                             const gpu_list *given) {
    return (card_rights){snapshot, given,
                         str_equal(path_name(command->argv->items[command->program]), "podman")};
}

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
        AUTO_FREE char *names =
            rights->is_podman && !strchr(value, '=') ? str_dup(value) : devices_of(value);
        bool has_only_amd = gpu_count_cards(rights->snapshot, GPU_AMD) &&
                            !gpu_count_cards(rights->snapshot, GPU_NVIDIA);
        return has_named(rights, *vendor = has_only_amd ? GPU_AMD : GPU_NVIDIA, names);
    }
    if ((value = str_after(option, "device=nvidia.com/gpu=")) ||
        (value = str_after(option, "env=" RUNTIME_MASK "=")))
        return has_named(rights, *vendor = GPU_NVIDIA, value);
    if ((value = str_after(option, "device=/dev/nvidia")) && char_is_digit(*value))
        return has_all_of(rights, *vendor = GPU_NVIDIA);
    if ((value = str_after(option, "device=amd.com/gpu=")) ||
        (value = str_after(option, "env=AMD_VISIBLE_DEVICES=")))
        return has_named(rights, *vendor = GPU_AMD, value);
    if ((value = str_after(option, "device=/dev/dri"))) {
        *vendor = GPU_AMD;
        return str_starts_with(value, "/card") ||
               (str_starts_with(value, "/renderD") ? has_render_node(rights, value + 1)
                                                   : has_all_of(rights, GPU_AMD));
    }
    return true;
}

/* A card's number may mean another card inside. */
static bool has_own_uuids(const card_rights *rights, gpu_vendor_id vendor, const char *names) {
    AUTO_STRVEC entries = {0};
    strvec_split(&entries, names, ",");
    for (size_t i = 0; i < entries.count; i++)
        if (!gpu_name_is_uuid(entries.items[i]))
            return false;
    return entries.count && has_named(rights, vendor, names);
}

static bool passes_mask(const container_command *command, const card_rights *rights,
                        gpu_vendor_id vendor) {
    AUTO_FREE char *option = str_format("env=%s", gpu_vendor_of(vendor)->mask_variables[0]);
    bool passes = false;
    /* The last one holds. */
    for (size_t i = 0; i < command->options.count; i++) {
        const char *rest = str_after(command->options.items[i], option);
        if (rest && (!*rest || *rest == '='))
            passes = !*rest || has_own_uuids(rights, vendor, rest + 1);
    }
    return passes;
}

static bool refuse(const card_rights *rights, const char *option, gpu_vendor_id vendor,
                   errinfo *err) {
    int name = (int)strcspn(option, "=");
    AUTO_BUFFER given = {0};
    AUTO_BUFFER cure = {0};
    gpu_list_describe(rights->snapshot, rights->given, &given);
    if (vendor != GPU_NVIDIA || !rights->given->count || str_starts_with(option, "privileged="))
        buffer_addf(&cure, "add -e %s", gpu_vendor_of(vendor)->mask_variables[0]);
    else if (rights->is_podman)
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
    card_rights rights = rights_of(command, snapshot, given);
    const char *restart = strvec_lookup(&command->options, "restart");
    if (restart && !str_equal(restart, "no"))
        return error_usage(err, "with --restart the container would come back and hold its GPUs "
                                "after the run; leave it out, and set restart.max");
    for (gpu_vendor_id id = 0; container_has_flag(command, "privileged") && id < GPU_VENDOR_COUNT;
         id++)
        if (!has_all_of(&rights, id) && !passes_mask(command, &rights, id))
            return refuse(&rights, "privileged=", id, err);
    for (size_t i = 0; i < command->options.count; i++) {
        gpu_vendor_id vendor = GPU_NVIDIA;
        if (!keeps_to_rights(&rights, command->options.items[i], &vendor) &&
            !passes_mask(command, &rights, vendor))
            return refuse(&rights, command->options.items[i], vendor, err);
    }
    return true;
}

/* ${run.gpuUuids} is the first node's. And a list is one field only in quotes for --gpus, and one
 * option a card for --device. */
static void respell_gpus(const container_command *command, const card_rights *rights,
                         const char *uuids, strvec *words, strvec *added) {
    const char *written = getenv(CONTAINER_UUIDS);
    strvec_extend(words, command->argv);
    for (size_t i = 0; written && *written && *uuids && i < command->options.count; i++) {
        const char *option = command->options.items[i];
        const char *value = strchr(option, '=') + 1;
        if (!strstr(value, written))
            continue;
        AUTO_FREE char *respelled = str_substitute(value, written, uuids);
        const char *list =
            str_after(respelled, "device=") ? respelled + strlen("device=") : respelled;
        AUTO_FREE char *field =
            str_format(strchr(uuids, ',') ? "\"device=%s\"" : "device=%s", uuids);
        if (str_starts_with(option, "gpus=") && str_equal(list, uuids))
            str_replace(&respelled, rights->is_podman ? uuids : field);
        for (char *comma;
             str_starts_with(option, "device=") && (comma = strrchr(respelled, ','));) {
            strvec_add(added, "--device");
            strvec_addf(added, "%.*s=%s", (int)strcspn(respelled, "="), respelled, comma + 1);
            *comma = '\0';
        }
        container_respell(command, i, respelled, words);
    }
}

/* Docker refuses -it unless its input is a terminal, so that becomes -i. */
static void drop_terminal(const container_command *command, strvec *words) {
    for (size_t i = 0; i < command->options.count; i++) {
        char **word = &words->items[command->places[i]];
        char *letter = strchr(*word, 't');
        if (!str_starts_with(command->options.items[i], "tty=") || !letter)
            continue;
        if (str_starts_with(*word, "--") || str_equal(*word, "-t"))
            str_replace(word, "-i");
        else
            memmove(letter, letter + 1, strlen(letter));
    }
}

/* An earlier attempt's container keeps its name, and may hold files. */
static void number_name(const container_command *command, strvec *words) {
    const char *attempt = getenv(CONTAINER_ATTEMPT);
    if (!attempt || str_equal(attempt, "1") || container_has_flag(command, "rm") ||
        container_has_flag(command, "replace"))
        return;
    for (size_t i = 0; i < command->options.count; i++) {
        const char *name = str_after(command->options.items[i], "name=");
        AUTO_FREE char *numbered = name ? str_format("%s-%s", name, attempt) : NULL;
        if (numbered)
            container_respell(command, i, numbered, words);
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
    AUTO_STRVEC origins = {0};
    mounts_list_origins(command, NULL, &origins);
    for (size_t i = 0; i < origins.count; i++) {
        strvec_add(added, "-v");
        strvec_add(added, origins.items[i]);
    }
    container_list_folders(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = folders.items[i];
        if (mounts_cover(command, folder) || mounts_lists(&origins, folder))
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
    card_rights rights = rights_of(command, snapshot, given);
    respell_gpus(command, &rights, uuids, &words, &added);
    if (container_has_flag(command, "interactive") && !isatty(STDIN_FILENO))
        drop_terminal(command, &words);
    if (getsid(0) == getpid())
        number_name(command, &words);
    container_drop_preload(MEMCAP_LIBRARY);
    container_drop_preload(OBSERVER_LIBRARY);
    unsetenv(OBSERVER_VARIABLE);
    add_folders(command, &added);
    add_variables(command, &rights, uuids, &added);
    container_command respelled = *command;
    respelled.argv = &words;
    container_insert(&respelled, &added, argv);
}
