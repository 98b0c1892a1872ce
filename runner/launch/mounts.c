#include "launch/mounts.h"

#include "base/str.h"
#include "base/workspace.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>

static void add_mount(const char *from, const char *to, bool read_only, container_mounts *mounts) {
    AUTO_FREE char *source = path_absolute(from ? from : "", NULL);
    *ARRAY_ADD(mounts->items, mounts->count) =
        (container_mount){path_canonical(source), path_absolute(to ? to : source, "/"), read_only};
}

/* FROM[:TO[:OPTIONS]] */
static void read_bind(const char *text, container_mounts *mounts) {
    AUTO_STRVEC parts = {0};
    strvec_split(&parts, text, ":");
    if (parts.count)
        add_mount(parts.items[0], parts.items[1],
                  parts.count > 2 && str_starts_with(parts.items[2], "ro"), mounts);
}

static const char *any_field(const strvec *fields, const char *a, const char *b, const char *c) {
    const char *value = strvec_lookup(fields, a);
    value = value ? value : strvec_lookup(fields, b);
    return value ? value : strvec_lookup(fields, c);
}

static void read_mount(const char *text, container_mounts *mounts) {
    AUTO_STRVEC fields = {0};
    strvec_split(&fields, text, ",");
    const char *source = any_field(&fields, "src", "source", "from");
    add_mount(source ? source : "/dev/null", any_field(&fields, "dst", "destination", "target"),
              strvec_contains(&fields, "ro") || strvec_contains(&fields, "readonly"), mounts);
}

container_mounts mounts_of(const container_command *command) {
    static const char *const variables[] = {"APPTAINER_BIND", "APPTAINER_BINDPATH",
                                            "SINGULARITY_BIND", "SINGULARITY_BINDPATH"};
    container_mounts mounts = {0};
    AUTO_STRVEC binds = {0};
    for (size_t i = 0; command->engine == ENGINE_APPTAINER && i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            strvec_split(&binds, getenv(variables[i]), ",");
    for (size_t i = 0; i < command->options.count; i++) {
        const char *option = command->options.items[i];
        const char *value = strchr(option, '=') + 1;
        if (str_starts_with(option, "bind=") || str_starts_with(option, "home="))
            strvec_split(&binds, value, ",");
        else if (str_starts_with(option, "volume="))
            strvec_add(&binds, value);
        else if (str_starts_with(option, "mount="))
            read_mount(value, &mounts);
    }
    for (size_t i = 0; i < binds.count; i++)
        read_bind(binds.items[i], &mounts);
    return mounts;
}

void mounts_free(container_mounts *mounts) {
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->items[i].outside);
        free(mounts->items[i].inside);
    }
    free(mounts->items);
    *mounts = (container_mounts){0};
}

bool mounts_cover(const container_command *command, const char *inside) {
    AUTO_MOUNTS mounts = mounts_of(command);
    for (size_t i = 0; i < mounts.count; i++)
        if (str_equal(mounts.items[i].inside, inside))
            return true;
    return false;
}

/* The part of a path in this run's mirror that is its path in the project; else NULL. */
static const char *origin_of(const char *path) {
    static const char *const shelves[] = {WORKSPACE_FROZEN, WORKSPACE_OWN};
    const char *id = getenv("RUNNER_RUN_ID");
    for (size_t i = 0; id && i < COUNT_OF(shelves); i++) {
        AUTO_FREE char *mark = str_format("/%s/%s/", shelves[i], id);
        const char *found = strstr(path, mark);
        if (found)
            return found + strlen(mark) - 1;
    }
    return NULL;
}

/* The mirror's copy of a folder at or below the working one; else NULL. */
static char *place_in_mirror(const char *folder) {
    AUTO_FREE char *here = path_canonical(".");
    AUTO_FREE char *real = path_canonical(folder);
    const char *work = origin_of(here);
    if (!work || origin_of(real) || !path_below(real, work))
        return NULL;
    AUTO_FREE char *place = str_format("%.*s%s", (int)(work - here), here, real);
    AUTO_FREE char *reached = path_canonical(place);
    return file_is_dir(place) && str_equal(place, reached) ? TAKE(place) : NULL;
}

/* `item` is FROM:TO[:OPTIONS], or a field of --mount. */
static bool lead_to_mirror(const container_command *command, char **item, bool is_field) {
    bool is_source = str_starts_with(*item, "src=") || str_starts_with(*item, "source=");
    const char *start = is_field && is_source ? strchr(*item, '=') + 1 : *item;
    AUTO_FREE char *from = str_ndup(start, is_field ? strlen(start) : strcspn(start, ":"));
    AUTO_FREE char *place =
        *from == '/' && !mounts_cover(command, from) ? place_in_mirror(from) : NULL;
    if (!place || strpbrk(place, ":,"))
        return false;
    AUTO_FREE char *led =
        str_format("%.*s%s%s", (int)(start - *item), *item, place, start + strlen(from));
    str_replace(item, led);
    return true;
}

void mounts_take_own_code(const container_command *command, strvec *words) {
    strvec_extend(words, command->argv);
    for (size_t i = 0; i < command->options.count; i++) {
        const char *option = command->options.items[i];
        bool has_fields = str_starts_with(option, "mount="), changed = false;
        AUTO_STRVEC items = {0};
        if (has_fields || str_starts_with(option, "bind=") || str_starts_with(option, "volume="))
            strvec_split(&items, strchr(option, '=') + 1, ",");
        for (size_t k = 0; k < items.count; k++)
            changed |= lead_to_mirror(command, &items.items[k], has_fields);
        AUTO_FREE char *value = strvec_join(&items, ",");
        if (changed)
            container_respell(command, i, value, words);
    }
}

bool mounts_lists(const strvec *binds, const char *folder) {
    for (size_t i = 0; i < binds->count; i++)
        if (str_starts_with(binds->items[i], folder) && binds->items[i][strlen(folder)] == ':')
            return true;
    return false;
}

static void add_origin(const container_command *command, const char *mounted, bool read_only,
                       strvec *binds) {
    const char *origin = origin_of(mounted);
    if (origin && file_is_dir(origin) && !strpbrk(origin, ":,") && !mounts_cover(command, origin) &&
        !mounts_lists(binds, origin))
        strvec_addf(binds, "%s:%s%s", origin, origin, read_only ? ":ro" : "");
}

void mounts_list_origins(const container_command *command, const char *also, strvec *binds) {
    AUTO_MOUNTS mounts = mounts_of(command);
    for (size_t i = 0; i < mounts.count; i++)
        add_origin(command, mounts.items[i].outside, mounts.items[i].read_only, binds);
    if (also)
        add_origin(command, also, false, binds);
}
