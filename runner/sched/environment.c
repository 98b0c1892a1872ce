/* What login shells do to a scheduler's users: they alone put its commands on PATH, and PBS runs
 * each job in one, which replaces the search paths that the job was submitted with. */
#include "sched/ops.h"

#include "base/str.h"
#include "os/path.h"

#include <string.h>
#include <unistd.h>

#define CARRIED "RUNNER_SUBMITTED_"
#define ANSWER_MARK "runner-login:"

static void append_to_path(const char *folders) {
    AUTO_STRVEC path = {0};
    AUTO_STRVEC more = {0};
    strvec_split(&path, getenv("PATH") ? getenv("PATH") : "", ":");
    strvec_split(&more, folders, ":");
    for (size_t i = 0; i < more.count; i++)
        if (!strvec_contains(&path, more.items[i]))
            strvec_add(&path, more.items[i]);
    AUTO_FREE char *joined = strvec_join(&path, ":");
    setenv("PATH", joined, 1);
}

static bool is_on_path(const char *command) {
    AUTO_FREE char *found = path_find_program(command, getenv("PATH"), ".");
    return found != NULL;
}

/* The user's own, if it speaks the language of the question below. */
static const char *login_shell(void) {
    const char *shell = getenv("SHELL");
    bool fits = shell && str_is_one_of(path_name(shell),
                                       (const char *const[]){"bash", "zsh", "ksh", "sh", NULL});
    return fits ? shell : "/bin/sh";
}

static void ask_login_shell(const char *command) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC lines = {0};
    AUTO_SPAWN_RESULT answer = {0};
    strvec_add(&argv, login_shell());
    strvec_split(&argv, "-l -c", " ");
    strvec_addf(&argv,
                "conf=${PBS_CONF_FILE:-/etc/pbs.conf}; [ -r \"$conf\" ] && . \"$conf\"; "
                "PATH=$PATH${PBS_EXEC:+:$PBS_EXEC/bin}; printf '\\n" ANSWER_MARK "%%s\\n' "
                "\"program=$(command -v %s)\" \"conf=$SLURM_CONF\"",
                command);
    spawn_capture(&(spawn_options){.argv = &argv}, NULL, SCHED_QUERY_TIMEOUT, &answer, NULL);
    strvec_split(&lines, buffer_text(&answer.output), "\n");
    const char *program = strvec_lookup(&lines, ANSWER_MARK "program");
    const char *conf = strvec_lookup(&lines, ANSWER_MARK "conf");
    if (!program || *program != '/')
        return;
    AUTO_FREE char *folder = path_parent(program);
    append_to_path(folder);
    if (!str_is_empty(conf))
        setenv("SLURM_CONF", conf, 0);
}

bool sched_find_commands(const sched_ops *ops) {
    static const char *asked_for;
    const char *command = ops->submit_command;
    if (is_on_path(command))
        return true;
    if (!str_equal(asked_for, command))
        ask_login_shell(command);
    asked_for = command;
    return is_on_path(command);
}

/* What a profile may set, and what says which programs and libraries a trainer finds. */
static bool chooses_software(const char *name) {
    static const char *const STARTS[] = {"CONDA_",    "VIRTUAL_ENV",  "PYTHON",    "LOADEDMODULES",
                                         "_LMFILES_", "_ModuleTable", "CUDA_HOME", "JAVA_HOME"};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (str_starts_with(name, STARTS[i]))
            return true;
    return str_ends_with(name, "PATH");
}

static bool can_be_carried(const char *name) {
    for (const char *c = name; *c; c++)
        if (!char_is_letter(*c) && !char_is_digit(*c) && *c != '_')
            return false;
    return *name && !str_starts_with(name, CARRIED);
}

/* As in a URL, and after a colon, since qsub -v takes no empty value. */
static char *encode(const char *value) {
    buffer out = {0};
    buffer_add_char(&out, ':');
    for (const char *c = value; *c; c++) {
        if (char_is_letter(*c) || char_is_digit(*c) || strchr("/:._-", *c))
            buffer_add_char(&out, *c);
        else
            buffer_addf(&out, "%%%02x", (unsigned char)*c);
    }
    return buffer_take(&out);
}

static char *decode(const char *text) {
    buffer out = {0};
    for (const char *c = text + (*text == ':'); *c; c++) {
        bool escaped = c[0] == '%' && c[1] && c[2];
        buffer_add_char(&out, (char)(escaped ? strtol((char[]){c[1], c[2], 0}, NULL, 16) : *c));
        c += escaped ? 2 : 0;
    }
    return buffer_take(&out);
}

void sched_carry_environment(bool everything, strvec *env) {
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = str_ndup(*variable, strcspn(*variable, "="));
        const char *value = getenv(name);
        bool is_wanted = (everything || chooses_software(name)) && !strvec_contains(env, name);
        if (!value || !is_wanted || !can_be_carried(name))
            continue;
        AUTO_FREE char *encoded = encode(value);
        strvec_addf(env, CARRIED "%s=%s", name, encoded);
    }
}

void sched_restore_environment(void) {
    AUTO_FREE char *nodes_path = str_dup(getenv("PATH"));
    AUTO_STRVEC carried = {0};
    for (char **variable = environ; *variable; variable++)
        if (str_starts_with(*variable, CARRIED))
            strvec_add(&carried, *variable);
    for (size_t i = 0; i < carried.count; i++) {
        char *encoded = carried.items[i];
        const char *carrier = strsep(&encoded, "=");
        const char *name = carrier + strlen(CARRIED);
        AUTO_FREE char *value = decode(encoded ? encoded : "");
        unsetenv(carrier);
        setenv(name, value, chooses_software(name));
    }
    if (carried.count && nodes_path)
        append_to_path(nodes_path);
}
