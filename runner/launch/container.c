#include "launch/container.h"

#include "base/str.h"
#include "helpers/observer/record.h"
#include "os/file.h"
#include "os/path.h"

#include <string.h>
#include <unistd.h>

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
                                  "arch",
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
                                  "data",
                                  "device",
                                  "dns",
                                  "docker-host",
                                  "docker-password",
                                  "docker-username",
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
                                  "platform",
                                  "pwd",
                                  "runscript-timeout",
                                  "scratch",
                                  "security",
                                  "tmpdir",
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

void container_respell(const container_command *command, size_t option, const char *value,
                       strvec *words) {
    char **word = &words->items[command->places[option]];
    size_t replaced = strlen(strchr(command->options.items[option], '=') + 1);
    AUTO_FREE char *whole = str_format("%.*s%s", (int)(strlen(*word) - replaced), *word, value);
    str_replace(word, whole);
}

void container_insert(const container_command *command, const strvec *added, strvec *argv) {
    for (size_t i = command->program; i < command->argv->count; i++) {
        strvec_add(argv, command->argv->items[i]);
        if (i == command->verb)
            strvec_extend(argv, added);
    }
}

bool container_is_under_sudo(const container_command *command) {
    for (size_t i = 0; i < command->program; i++)
        if (str_equal(path_name(command->argv->items[i]), "sudo"))
            return true;
    return false;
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
