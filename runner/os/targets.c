#include "os/targets.h"

#include "base/str.h"
#include "os/signals.h"

#include <signal.h>

/* It ends with its input; ended earlier, it would kill the trainer by SIGPIPE in mid-save. */
static bool is_output_filter(const proc_info *process) {
    static const char *const filters[] = {"tee", "cat", "grep", "sed", "awk",    "mawk", "gawk",
                                          "ts",  "tr",  "cut",  "pv",  "logger", "gzip", NULL};
    return str_is_one_of(process->name, filters) && proc_reads_from_pipe(process->pid);
}

void targets_for_stop(const proc_list *family, const proc_info *root, proc_list *targets) {
    if (is_output_filter(root))
        return;
    *ARRAY_ADD(targets->items, targets->count) = *root;
    if (!proc_is_shell(root->pid))
        return;
    for (size_t i = 0; i < family->count; i++)
        if (family->items[i].parent == root->pid)
            targets_for_stop(family, &family->items[i], targets);
}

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
    size_t before = targets->count;
    if (proc_is_shell(root->pid) || !catches(root, signal_number))
        for (size_t i = 0; i < family->count; i++)
            if (family->items[i].parent == root->pid)
                add_savers(family, &family->items[i], root, signal_number, targets);
    if (targets->count == before && !may_only_have_inherited(root, parent, signal_number) &&
        targets_handles(root, signal_number))
        *ARRAY_ADD(targets->items, targets->count) = *root;
}

void targets_for_save(const proc_list *family, const proc_info *root, int signal_number,
                      proc_list *targets) {
    add_savers(family, root, NULL, signal_number, targets);
}
