#include "os/targets.h"

#include "base/str.h"
#include "os/path.h"
#include "os/signals.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool catches(const proc_info *process, int signal_number) {
    return signal_number > 0 && signal_number < 64 && (process->caught >> (signal_number - 1) & 1);
}

/* A bash with an EXIT trap catches every fatal signal, only to die of it. VTALRM, which no script
 * traps, gives that away; then the script's own text has to tell. */
static bool shell_traps(const proc_info *shell, int signal_number) {
    return catches(shell, signal_number) &&
           (!catches(shell, SIGVTALRM) ||
            proc_script_mentions(shell->pid, signals_name(signal_number)));
}

bool targets_handles(const proc_info *process, int signal_number) {
    return proc_is_shell(process->pid) ? shell_traps(process, signal_number)
                                       : catches(process, signal_number);
}

bool targets_dies_of(const proc_info *process, int signal_number) {
    bool ignores =
        signal_number > 0 && signal_number < 64 && (process->ignored >> (signal_number - 1) & 1);
    return !ignores && !targets_handles(process, signal_number);
}

/* Whether `inner` runs the command with which the words of an outer one end. The kernel puts a
 * shell in front of a script. */
static bool runs_end_of(const strvec *outer, const proc_info *inner) {
    AUTO_STRVEC words = {0};
    proc_arguments(inner->pid, &words);
    size_t first = words.count > 1 && *words.items[1] != '-' && proc_is_shell(inner->pid);
    size_t count = words.count - first;
    if (inner->is_copy || !count || count >= outer->count)
        return false;
    char *const *end = outer->items + outer->count - count;
    for (size_t i = 1; i < count; i++)
        if (!str_equal(words.items[first + i], end[i]))
            return false;
    return str_equal(path_name(words.items[first]), path_name(end[0]));
}

static bool has_started(const proc_list *family, const proc_info *parent, const strvec *command) {
    for (const proc_info *p = family->items; p < family->items + family->count; p++)
        if (p->parent == parent->pid &&
            (runs_end_of(command, p) || has_started(family, p, command)))
            return true;
    return false;
}

/* Apptainer's and Singularity's own. They pass every signal on, but only to a shell that may
 * stand before the trainer. */
static bool starts_a_container(const proc_info *process) {
    AUTO_STRVEC words = {0};
    if (!str_starts_with(process->name, "starter"))
        return str_equal(process->name, "appinit") || str_equal(process->name, "sinit");
    proc_arguments(process->pid, &words);
    return words.count && strstr(words.items[0], " runtime parent");
}

/* Such as squashfuse, which holds the container's files. */
static bool serves_a_container(const proc_info *process, const proc_info *parent) {
    return starts_a_container(parent) &&
           (strstr(process->name, "fuse") || str_starts_with(process->name, "faked") ||
            str_equal(process->name, "gocryptfs"));
}

/* As in `conda run python train.py`, where `python train.py` is found below it. */
static bool runs_its_arguments(const proc_list *family, const proc_info *process) {
    AUTO_STRVEC command = {0};
    proc_arguments(process->pid, &command);
    return starts_a_container(process) ||
           (!proc_is_shell(process->pid) && has_started(family, process, &command));
}

/* As below `script -c`. When such a process ends, all that it has started is hung up on. */
static bool leads_a_terminal(const proc_info *process) {
    return process->has_terminal && process->session == process->pid;
}

static bool captures_only_child(const proc_list *family, const proc_info *process) {
    const proc_info *child = NULL;
    for (const proc_info *p = family->items; p < family->items + family->count; p++) {
        if (p->parent == process->pid && (child || p->is_copy))
            return false;
        child = p->parent == process->pid ? p : child;
    }
    AUTO_FREE char *own = proc_pipe_at(process->pid, STDOUT_FILENO);
    AUTO_FREE char *childs = child ? proc_pipe_at(child->pid, STDOUT_FILENO) : NULL;
    return childs ? !str_equal(own, childs) : child && leads_a_terminal(child);
}

static const proc_info *parent_of(const proc_list *family, const proc_info *process) {
    for (const proc_info *p = family->items; p < family->items + family->count; p++)
        if (p->pid == process->parent)
            return p;
    return NULL;
}

/* Whether its end may be that of a terminal or a container, and so of all that runs in it. */
static bool holds_up_the_trainer(const proc_list *family, const proc_info *process) {
    for (const proc_info *p = process; p; p = parent_of(family, p))
        if (leads_a_terminal(p) || starts_a_container(p) || proc_inner_pid(p->pid) == 1)
            return true;
    return false;
}

static bool any_handles(const proc_list *family, const proc_info *root, int signal_number) {
    for (const proc_info *p = family->items; p < family->items + family->count; p++)
        if (p->parent == root->pid && any_handles(family, p, signal_number))
            return true;
    return targets_handles(root, signal_number);
}

/* One that would only die of the signal loses nothing by getting it later. */
static bool is_wrapper(const proc_list *family, const proc_info *process, int signal_number) {
    if (proc_is_shell(process->pid))
        return !shell_traps(process, signal_number) &&
               any_handles(family, process, signal_number) && holds_up_the_trainer(family, process);
    return runs_its_arguments(family, process) ||
           (!catches(process, signal_number) && captures_only_child(family, process));
}

static bool is_fed(const proc_list *family, const proc_info *reader, const char *pipe) {
    for (const proc_info *p = family->items; p < family->items + family->count; p++) {
        AUTO_FREE char *output = proc_pipe_at(p->pid, STDOUT_FILENO);
        AUTO_FREE char *errors = proc_pipe_at(p->pid, STDERR_FILENO);
        if (p != reader && (str_equal(output, pipe) || str_equal(errors, pipe)))
            return true;
    }
    return false;
}

/* It ends with its input; ended earlier, it would kill the trainer by SIGPIPE in mid-save. */
static bool is_output_filter(const proc_list *family, const proc_info *process, int signal_number) {
    static const char *const filters[] = {"tee", "cat", "grep", "sed", "awk",    "mawk", "gawk",
                                          "ts",  "tr",  "cut",  "pv",  "logger", "gzip", NULL};
    AUTO_FREE char *input = proc_pipe_at(process->pid, STDIN_FILENO);
    return input && (str_is_one_of(process->name, filters) ||
                     (signal_number && !any_handles(family, process, signal_number) &&
                      is_fed(family, process, input)));
}

bool targets_for_stop(const proc_list *family, const proc_info *root, int signal_number,
                      proc_list *targets) {
    if (is_output_filter(family, root, signal_number))
        return true;
    bool wraps = signal_number && is_wrapper(family, root, signal_number);
    if (!wraps)
        *ARRAY_ADD(targets->items, targets->count) = *root;
    bool spared = wraps;
    if (wraps || proc_is_shell(root->pid))
        for (const proc_info *p = family->items; p < family->items + family->count; p++)
            if (p->parent == root->pid && !serves_a_container(p, root))
                spared |= targets_for_stop(family, p, signal_number, targets);
    return spared;
}

/* A shell's child has the shell's handlers until it gets round to dropping them, and would swallow
 * the signal. */
static bool may_only_have_inherited(const proc_info *child, const proc_info *parent,
                                    int signal_number) {
    enum { SETTLED_SECONDS = 5 };
    return parent && child->is_copy && catches(parent, signal_number) &&
           catches(child, SIGVTALRM) == catches(parent, SIGVTALRM) &&
           proc_age(child) < SETTLED_SECONDS;
}

static void add_savers(const proc_list *family, const proc_info *root, const proc_info *parent,
                       int signal_number, proc_list *targets) {
    /* These take USR1 for themselves: to print more, or to start more at once. */
    static const char *const starters[] = {"make", "gmake", "xargs", NULL};
    size_t before = targets->count;
    /* One that passes every signal on would kill a trainer that has no handler. */
    bool wraps = catches(root, signal_number) &&
                 (str_is_one_of(root->name, starters) || runs_its_arguments(family, root));
    if (wraps || proc_is_shell(root->pid) || !catches(root, signal_number))
        for (size_t i = 0; i < family->count; i++)
            if (family->items[i].parent == root->pid &&
                !serves_a_container(&family->items[i], root))
                add_savers(family, &family->items[i], root, signal_number, targets);
    if (targets->count == before && !wraps &&
        !may_only_have_inherited(root, parent, signal_number) &&
        targets_handles(root, signal_number))
        *ARRAY_ADD(targets->items, targets->count) = *root;
}

void targets_for_save(const proc_list *family, const proc_info *root, int signal_number,
                      proc_list *targets) {
    add_savers(family, root, NULL, signal_number, targets);
}
