#include "launch/container.h"

#include "base/str.h"
#include "helpers/observer/record.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>
#include <unistd.h>

enum { SCRIPT_LIMIT = 64 << 10 };

const char *const container_programs[] = {"apptainer", "singularity", "docker", "podman", NULL};

container_engine container_engine_named(const char *program) {
    for (size_t i = 0; container_programs[i]; i++)
        if (str_equal(path_name(program), container_programs[i]))
            return i < 2 ? ENGINE_APPTAINER : ENGINE_DOCKER;
    return ENGINE_NONE;
}

/* Most of Apptainer's options are flags and most of Docker's take a value, so each has a list of
 * the exceptions. An option that is misjudged hides the image, and nothing worse. */
typedef struct {
    const char *const *verbs;
    const char *const *exceptions;
    bool exceptions_take_values;
    const char *const *short_names; /* the letter, then the long name */
} grammar;

static const grammar grammars[] = {
    [ENGINE_APPTAINER] =
        {
            (const char *const[]){"exec", "run", NULL},
            (const char *const[]){"add-caps",
                                  "app",
                                  "apply-cgroups",
                                  "authfile",
                                  "bind",
                                  "blkio-weight",
                                  "blkio-weight-device",
                                  "cdi-dirs",
                                  "config",
                                  "cpu-shares",
                                  "cpus",
                                  "cpuset-cpus",
                                  "cpuset-mems",
                                  "cwd",
                                  "device",
                                  "dns",
                                  "docker-host",
                                  "drop-caps",
                                  "env",
                                  "env-file",
                                  "fusemount",
                                  "home",
                                  "hostname",
                                  "memory",
                                  "memory-reservation",
                                  "memory-swap",
                                  "mount",
                                  "netns-path",
                                  "network",
                                  "network-args",
                                  "no-mount",
                                  "overlay",
                                  "pem-path",
                                  "pids-limit",
                                  "pwd",
                                  "scratch",
                                  "security",
                                  "workdir",
                                  NULL},
            true,
            (const char *const[]){"Bbind", "Ccontainall", "Hhome", "Sscratch", "Wworkdir",
                                  "ccontain", "ecleanenv", "ooverlay", "wwritable", NULL},
        },
    [ENGINE_DOCKER] =
        {
            (const char *const[]){"run", NULL},
            (const char *const[]){"debug",
                                  "detach",
                                  "disable-content-trust",
                                  "env-host",
                                  "help",
                                  "http-proxy",
                                  "init",
                                  "interactive",
                                  "no-healthcheck",
                                  "no-hostname",
                                  "no-hosts",
                                  "noout",
                                  "oom-kill-disable",
                                  "passwd",
                                  "privileged",
                                  "publish-all",
                                  "quiet",
                                  "read-only",
                                  "read-only-tmpfs",
                                  "remote",
                                  "replace",
                                  "rm",
                                  "rmi",
                                  "rootfs",
                                  "sig-proxy",
                                  "syslog",
                                  "tls",
                                  "tls-verify",
                                  "tlsverify",
                                  "transient-store",
                                  "tty",
                                  "unsetenv-all",
                                  "use-api-socket",
                                  NULL},
            false,
            (const char *const[]){"Ddebug", "Ppublish-all", "ddetach", "eenv", "iinteractive",
                                  "qquiet", "rremote", "ttty", "vvolume", NULL},
        },
};

static bool takes_value(const grammar *g, const char *name) {
    return str_is_one_of(name, g->exceptions) == g->exceptions_take_values;
}

/* `attached` is the value within the same word, if any. Returns the place of the last word used. */
static size_t add_option(container_command *c, size_t at, const char *name, const char *attached) {
    bool follows = !attached && takes_value(&grammars[c->engine], name) && at + 1 < c->argv->count;
    size_t count = c->options.count;
    *ARRAY_ADD(c->places, count) = at + follows;
    strvec_addf(&c->options, "%s=%s", name,
                follows    ? c->argv->items[at + 1]
                : attached ? attached
                           : "");
    return at + follows;
}

static size_t read_letters(container_command *c, size_t at) {
    const grammar *g = &grammars[c->engine];
    for (const char *letter = c->argv->items[at] + 1; *letter; letter++) {
        const char *name = (char[]){*letter, '\0'};
        for (const char *const *row = g->short_names; *row; row++)
            name = **row == *letter ? *row + 1 : name;
        if (letter[1] == '=' || (letter[1] && takes_value(g, name)))
            return add_option(c, at, name, letter + 1 + (letter[1] == '='));
        if (!letter[1])
            return add_option(c, at, name, NULL);
        add_option(c, at, name, "");
    }
    return at;
}

/* Returns the place of the first word that is no option. */
static size_t read_options(container_command *c, size_t at) {
    for (; at < c->argv->count && *c->argv->items[at] == '-'; at++) {
        const char *word = str_after(c->argv->items[at], "--");
        if (word && !*word)
            return at + 1;
        const char *equals = word ? strchr(word, '=') : NULL;
        AUTO_FREE char *name = word ? str_ndup(word, strcspn(word, "=")) : NULL;
        at = word ? add_option(c, at, name, equals ? equals + 1 : NULL) : read_letters(c, at);
    }
    return at;
}

void container_command_free(container_command *command) {
    strvec_free(&command->options);
    mem_release(&command->places);
}

container_command container_parse(const strvec *argv) {
    for (size_t at = 0; at < argv->count; at++) {
        container_command c = {container_engine_named(argv->items[at]), argv, .program = at};
        if (!c.engine)
            continue;
        c.verb = read_options(&c, at + 1);
        container_command_free(&c);
        c.verb += c.verb < argv->count && str_equal(argv->items[c.verb], "container");
        if (c.verb < argv->count && str_is_one_of(argv->items[c.verb], grammars[c.engine].verbs) &&
            (c.image = read_options(&c, c.verb + 1)) < argv->count)
            return c;
        container_command_free(&c);
    }
    return (container_command){.argv = argv};
}

bool container_has_flag(const container_command *command, const char *name) {
    const char *value = strvec_lookup(&command->options, name);
    return value && !str_equal(value, "false") && !str_equal(value, "0");
}

static void add_mount(const char *from, const char *to, bool read_only, strvec *mounts) {
    AUTO_FREE char *source = path_absolute(from ? from : "", NULL);
    AUTO_FREE char *target = path_absolute(to ? to : source, "/");
    strvec_add(mounts, target);
    strvec_add(mounts, read_only ? target : source);
}

/* FROM[:TO[:OPTIONS]] */
static void read_bind(const char *text, strvec *mounts) {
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

static void read_mount(const char *text, strvec *mounts) {
    AUTO_STRVEC fields = {0};
    strvec_split(&fields, text, ",");
    add_mount(any_field(&fields, "src", "source", "from"),
              any_field(&fields, "dst", "destination", "target"),
              strvec_contains(&fields, "ro") || strvec_contains(&fields, "readonly"), mounts);
}

/* Pairs of a path inside and the one outside that writes to it reach. */
static strvec list_mounts(const container_command *c) {
    static const char *const variables[] = {"APPTAINER_BIND", "APPTAINER_BINDPATH",
                                            "SINGULARITY_BIND", "SINGULARITY_BINDPATH"};
    strvec mounts = {0};
    AUTO_STRVEC binds = {0};
    for (size_t i = 0; c->engine == ENGINE_APPTAINER && i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            strvec_split(&binds, getenv(variables[i]), ",");
    for (size_t i = 0; i < c->options.count; i++) {
        const char *option = c->options.items[i];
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

bool container_mounts_at(const container_command *command, const char *path) {
    AUTO_STRVEC mounts = list_mounts(command);
    for (size_t i = 0; i < mounts.count; i += 2)
        if (str_equal(mounts.items[i], path))
            return true;
    return false;
}

bool container_moves_paths(const container_command *command) {
    AUTO_STRVEC mounts = list_mounts(command);
    for (size_t i = 0; i < mounts.count; i += 2) {
        AUTO_FREE char *inside = path_canonical(mounts.items[i]);
        AUTO_FREE char *outside = path_canonical(mounts.items[i + 1]);
        if (!str_equal(inside, outside))
            return true;
    }
    return strvec_lookup(&command->options, "workdir") && command->engine == ENGINE_APPTAINER;
}

void container_insert(const container_command *command, const strvec *added, strvec *argv) {
    for (size_t i = command->program; i < command->argv->count; i++) {
        strvec_add(argv, command->argv->items[i]);
        if (i == command->verb)
            strvec_extend(argv, added);
    }
}

static bool names_an_engine(const char *text) {
    for (const char *const *name = container_programs; *name; name++)
        for (const char *at = text; (at = strstr(at, *name)); at++)
            if ((at == text || !char_is_letter(at[-1])) && strchr(" \t\"'", at[strlen(*name)]))
                return true;
    return false;
}

static bool is_shell(const char *program) {
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh", NULL};
    return str_is_one_of(path_name(program), shells);
}

/* An image that is run directly starts with a line that names run-singularity. */
static bool script_names_an_engine(const char *file, bool needs_shebang) {
    AUTO_BUFFER text = {0};
    struct stat info;
    if (!file || stat(file, &info) != 0 || !S_ISREG(info.st_mode) ||
        !file_read_range(file, 0, SCRIPT_LIMIT, &text, NULL))
        return false;
    AUTO_FREE char *line = str_ndup(buffer_text(&text), strcspn(buffer_text(&text), "\n"));
    if (needs_shebang && (!str_starts_with(line, "#!") || strstr(line, "python")))
        return false;
    return strstr(line, "run-singularity") || names_an_engine(buffer_text(&text));
}

static bool is_in_script(const strvec *argv, const char *dir, const char *path) {
    if (!is_shell(argv->items[0])) {
        AUTO_FREE char *program = path_find_program(argv->items[0], path, dir);
        return script_names_an_engine(program, true);
    }
    size_t at = 1;
    while (at < argv->count && *argv->items[at] == '-')
        at++;
    AUTO_FREE char *script = at < argv->count ? path_absolute(argv->items[at], dir) : NULL;
    return script && (file_exists(script) ? script_names_an_engine(script, false)
                                          : names_an_engine(argv->items[at]));
}

bool container_is_under_sudo(const container_command *command) {
    for (size_t i = 0; i < command->program; i++)
        if (str_equal(path_name(command->argv->items[i]), "sudo"))
            return true;
    return false;
}

bool container_is_involved(const strvec *argv, const char *dir, const char *path) {
    AUTO_CONTAINER command = container_parse(argv);
    return command.engine ? !container_is_under_sudo(&command) : is_in_script(argv, dir, path);
}

void container_wrap(const strvec *argv, strvec *wrapped) {
    AUTO_CONTAINER command = container_parse(argv);
    for (size_t i = 0; i < argv->count; i++) {
        if (i == command.program) {
            strvec_adopt(wrapped, path_self());
            strvec_split(wrapped, "__container --", " ");
        }
        strvec_add(wrapped, argv->items[i]);
    }
}

void container_list_variables(strvec *names) {
    /* These describe the host's files and cards, and the container has its own. */
    static const char *const of_the_host[] = {
        "PATH", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "LD_PRELOAD", "LD_LIBRARY_PATH",
        "HOME", CONTAINER_VARIABLES,    OBSERVER_INSIDE,        NULL};
    AUTO_STRVEC asked = {0};
    strvec_split(&asked, getenv(CONTAINER_VARIABLES) ? getenv(CONTAINER_VARIABLES) : "", " ");
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = str_ndup(*variable, strcspn(*variable, "="));
        if ((str_starts_with(name, "RUNNER_") || strvec_contains(&asked, name)) &&
            !str_is_one_of(name, of_the_host))
            strvec_add(names, name);
    }
}

static void add_folder(const char *path, strvec *folders) {
    for (size_t i = 0; i < folders->count; i++)
        if (path_below(path, folders->items[i]))
            return;
    /* Neither engine has a way to write these in the short form of a mount. */
    if (file_is_dir(path) && !strpbrk(path, ":,") && !str_equal(path, "/"))
        strvec_add(folders, path);
}

static void add_parent(const char *variable, strvec *folders) {
    const char *path = getenv(variable);
    AUTO_FREE char *target = path ? path_canonical(path) : NULL;
    AUTO_FREE char *parent = path ? path_parent(path) : NULL;
    AUTO_FREE char *targets_parent = path ? path_parent(target) : NULL;
    if (path) {
        add_folder(parent, folders);
        add_folder(targets_parent, folders);
    }
}

void container_list_folders(strvec *folders) {
    const char *checkpoints = getenv("RUNNER_CHECKPOINT_DIR");
    if (checkpoints)
        add_folder(checkpoints, folders);
    add_parent("RUNNER_CONFIG", folders);
    add_parent("RUNNER_RESUME_FROM", folders);
}

void container_drop_preload(const char *library) {
    AUTO_STRVEC entries = {0};
    AUTO_STRVEC kept = {0};
    strvec_split(&entries, getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "", ": ");
    for (size_t i = 0; i < entries.count; i++)
        if (!str_equal(path_name(entries.items[i]), library))
            strvec_add(&kept, entries.items[i]);
    AUTO_FREE char *list = strvec_join(&kept, ":");
    if (kept.count)
        setenv("LD_PRELOAD", list, 1);
    else
        unsetenv("LD_PRELOAD");
}
