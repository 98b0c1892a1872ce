#include "launch/apptainer.h"

#include "base/str.h"
#include "gpu/vendor.h"
#include "helpers/observer/record.h"
#include "launch/memcap.h"
#include "launch/mounts.h"
#include "observe/observe.h"
#include "os/clock.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "os/spawn.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LIBRARIES_INSIDE "/.runner/"

/* The first start of an image can include converting it. */
enum { TRIAL_SECONDS = 1800 };

static const char *const prefixes[] = {"APPTAINERENV_", "SINGULARITYENV_"};

/* The engine reads such a value as a shell would between double quotes. */
static void pass(const char *name, const char *value, bool evaluates, strvec *env) {
    AUTO_BUFFER escaped = {0};
    for (const char *c = value; *c; c++) {
        if (evaluates && strchr("\\$`", *c))
            buffer_add_char(&escaped, '\\');
        buffer_add_char(&escaped, *c);
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        AUTO_FREE char *passed = str_format("%s%s", prefixes[i], name);
        strvec_assign(env, passed, buffer_text(&escaped));
    }
}

void apptainer_pass_masks(strvec *env) {
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++)
        for (const char *const *name = gpu_vendor_of(id)->mask_variables; *name; name++) {
            const char *value = strvec_lookup(env, *name);
            AUTO_FREE char *mask =
                str_dup(value || strvec_contains(env, *name) ? value : getenv(*name));
            if (mask)
                pass(*name, mask, true, env);
        }
    if (strvec_lookup(env, "CUDA_DEVICE_ORDER"))
        pass("CUDA_DEVICE_ORDER", "PCI_BUS_ID", true, env);
}

static void export_all(const strvec *env) {
    for (size_t i = 0; i < env->count; i++) {
        AUTO_FREE char *name = str_ndup(env->items[i], strcspn(env->items[i], "="));
        setenv(name, env->items[i] + strlen(name) + 1, 1);
    }
}

static bool is_mpi_variable(const char *name) {
    return str_starts_with(name, "PMI") || str_starts_with(name, "OMPI_");
}

void apptainer_pass_variables(bool evaluates) {
    AUTO_STRVEC names = {0};
    AUTO_STRVEC env = {0};
    container_list_variables(&names);
    for (char **variable = environ; *variable; variable++)
        if (is_mpi_variable(*variable))
            strvec_adopt(&names, str_ndup(*variable, strcspn(*variable, "=")));
    for (size_t i = 0; i < names.count; i++) {
        const char *value = getenv(names.items[i]);
        if (value && !str_starts_with(names.items[i], "APPTAINER") &&
            !str_starts_with(names.items[i], "SINGULARITY"))
            pass(names.items[i], value, evaluates, &env);
    }
    apptainer_pass_masks(&env);
    export_all(&env);
}

static void add_bind(const char *from, const char *to, strvec *words) {
    strvec_add(words, "--bind");
    if (to)
        strvec_addf(words, "%s:%s:ro", from, to);
    else
        strvec_add(words, from);
}

static void bind_library(const char *library, strvec *words, strvec *preloads) {
    AUTO_FREE char *path = path_bundled(library);
    if (!path)
        return;
    strvec_addf(preloads, LIBRARIES_INSIDE "%s", library);
    add_bind(path, preloads->items[preloads->count - 1], words);
}

/* A library that needs a newer C library than the image has would keep the trainer from starting.
 * The trial needs nothing of the image but its shell. */
bool apptainer_can_load(const container_command *command, const char *dir, const char *library) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_STRVEC preloads = {0};
    AUTO_SPAWN_RESULT trial = {0};
    for (size_t i = command->program; i <= command->image; i++) {
        strvec_add(&argv, i == command->verb ? "exec" : command->argv->items[i]);
        if (i == command->verb)
            bind_library(library, &argv, &preloads);
    }
    if (!preloads.count)
        return false;
    strvec_split(&argv, "/bin/sh -c", " ");
    strvec_addf(
        &argv,
        "while read -r line; do case $line in *%s*) exit 0;; esac; done </proc/self/maps; exit 1",
        library);
    pass("LD_PRELOAD", preloads.items[0], false, &env);
    return spawn_capture(&(spawn_options){.argv = &argv, .env = &env, .dir = dir}, NULL,
                         TRIAL_SECONDS, &trial, NULL) &&
           trial.status == 0;
}

static bool is_preloaded(const char *library) {
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, library);
}

static bool cleans_environment(const container_command *command) {
    return container_has_flag(command, "cleanenv") || container_has_flag(command, "containall") ||
           container_has_flag(command, "compat");
}

/* What the trainer would have had preloaded without runner. */
static void list_users_preloads(const container_command *command, strvec *preloads) {
    AUTO_STRVEC all = {0};
    const char *list = getenv("APPTAINERENV_LD_PRELOAD");
    list = list ? list : getenv("SINGULARITYENV_LD_PRELOAD");
    list = list || cleans_environment(command) ? list : getenv("LD_PRELOAD");
    strvec_split(&all, list ? list : "", ": ");
    for (size_t i = 0; i < all.count; i++)
        if (!str_starts_with(path_name(all.items[i]), "librunner-"))
            strvec_add(preloads, all.items[i]);
}

/* What a script around the engine wrote to the host's folder of that name would be misnamed. */
static bool can_be_told_apart(const container_mount *mount) {
    AUTO_FREE char *namesake = path_canonical(mount->inside);
    AUTO_STRVEC names = {0};
    if (!mount->outside[1] || !mount->inside[1])
        return false;
    return getsid(0) == getpid() || str_equal(namesake, mount->outside) || !file_exists(namesake) ||
           (file_list(namesake, &names, NULL) && !names.count);
}

/* Tells the observer's readers what the paths inside mean. False if it cannot. */
static bool record_mounts(const container_command *command) {
    AUTO_MOUNTS mounts = mounts_of(command);
    AUTO_BUFFER records = {0};
    const char *stem = getenv(OBSERVER_VARIABLE);
    for (const container_mount *m = mounts.items; m != mounts.items + mounts.count; m++) {
        if (can_be_told_apart(m))
            observe_format_mount(&records, m->inside, m->outside, clock_now());
        else if (!m->read_only && !str_equal(m->inside, m->outside))
            return false;
    }
    if (!stem)
        return false;
    AUTO_FREE char *path = str_format("%s" OBSERVER_WRITES, stem);
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_APPEND, 0, NULL);
    return fd >= 0 && disk_write(fd, path, buffer_text(&records), records.length, NULL);
}

/* Records with paths that mean other files outside would be worse than none. An observer that is
 * dropped notes for itself that the trainer went unseen. */
static void carry_libraries(const container_command *command, bool can_bind, strvec *added,
                            strvec *warnings) {
    AUTO_STRVEC preloads = {0};
    AUTO_STRVEC env = {0};
    bool had_any = is_preloaded(MEMCAP_LIBRARY) || is_preloaded(OBSERVER_LIBRARY);
    list_users_preloads(command, &preloads);
    setenv(OBSERVER_INSIDE, "1", 1);
    pass(OBSERVER_INSIDE, "", false, &env);
    if (is_preloaded(MEMCAP_LIBRARY) && can_bind &&
        apptainer_can_load(command, NULL, MEMCAP_LIBRARY))
        bind_library(MEMCAP_LIBRARY, added, &preloads);
    else if (is_preloaded(MEMCAP_LIBRARY))
        strvec_add(warnings,
                   "gpu.memory is not enforced, as this image cannot load " MEMCAP_LIBRARY);
    container_drop_preload(MEMCAP_LIBRARY);
    if (is_preloaded(OBSERVER_LIBRARY) && can_bind &&
        apptainer_can_load(command, NULL, OBSERVER_LIBRARY) && record_mounts(command))
        bind_library(OBSERVER_LIBRARY, added, &preloads);
    else
        container_drop_preload(OBSERVER_LIBRARY);
    AUTO_FREE char *list = strvec_join(&preloads, ":");
    if (had_any)
        pass("LD_PRELOAD", list, false, &env);
    export_all(&env);
}

/* `list` is the value of --env, such as "A=1,CUDA_VISIBLE_DEVICES=0,1". */
static bool keeps_within(const char *list, const char *name, const char *mask) {
    AUTO_STRVEC words = {0};
    AUTO_STRVEC given = {0};
    AUTO_FREE char *assignment = str_format("%s=", name);
    strvec_split(&words, list, ",\"");
    strvec_split(&given, mask, ",");
    bool is_of_mask = false;
    for (size_t i = 0; i < words.count; i++) {
        const char *first = str_after(words.items[i], assignment);
        const char *card = first ? first : words.items[i];
        is_of_mask = first || (is_of_mask && !strchr(card, '='));
        if (is_of_mask && *card && *card != '-' && !strvec_contains(&given, card))
            return false;
    }
    return true;
}

bool apptainer_check(const container_command *command, const strvec *masks, errinfo *err) {
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++) {
        const char *name = gpu_vendor_of(id)->mask_variables[0];
        const char *mask = strvec_lookup(masks, name);
        for (size_t i = 0; mask && i < command->options.count; i++) {
            const char *list = str_after(command->options.items[i], "env=");
            if (list && !keeps_within(list, name, mask))
                return error_usage(err,
                                   "with --env %s the container would see GPUs that are not the "
                                   "run's; leave it out, and choose them with gpu.devices",
                                   name);
        }
    }
    return true;
}

/* --env-file beats the engine's variables, and --env beats both. */
static void outrank_env_file(strvec *added) {
    for (gpu_vendor_id id = 0; id < GPU_VENDOR_COUNT; id++) {
        const char *name = gpu_vendor_of(id)->mask_variables[0];
        if (getenv(name))
            strvec_addf(added, "--env=%s=%s", name, getenv(name));
    }
}

static void add_folders(const container_command *given, strvec *argv) {
    AUTO_STRVEC words = {0};
    AUTO_STRVEC added = {0};
    AUTO_STRVEC folders = {0};
    AUTO_STRVEC origins = {0};
    mounts_take_own_code(given, &words);
    AUTO_CONTAINER command = container_parse(&words);
    bool is_contained = container_has_flag(&command, "contain") ||
                        container_has_flag(&command, "containall") ||
                        container_has_flag(&command, "compat");
    AUTO_FREE char *here = is_contained ? NULL : path_canonical(".");
    mounts_list_origins(&command, here, &origins);
    for (size_t i = 0; i < origins.count; i++)
        add_bind(origins.items[i], NULL, &added);
    container_list_folders(&folders);
    for (size_t i = 0; i < folders.count; i++)
        if (!mounts_cover(&command, folders.items[i]) && !mounts_lists(&origins, folders.items[i]))
            add_bind(folders.items[i], NULL, &added);
    container_insert(&command, &added, argv);
}

void apptainer_prepare(const container_command *given, strvec *argv, strvec *warnings) {
    AUTO_STRVEC words = {0};
    AUTO_STRVEC added = {0};
    /* Neither of these can be given a mount point that it lacks. */
    bool can_bind = !container_has_flag(given, "writable") &&
                    !str_starts_with(given->argv->items[given->image], "instance://");
    if (can_bind)
        add_folders(given, &words);
    else
        strvec_extend(&words, given->argv);
    AUTO_CONTAINER command = container_parse(&words);
    if (strvec_lookup(&command.options, "env-file"))
        outrank_env_file(&added);
    carry_libraries(&command, can_bind, &added, warnings);
    apptainer_pass_variables(!container_has_flag(&command, "no-eval") &&
                             !container_has_flag(&command, "compat"));
    container_insert(&command, &added, argv);
}
