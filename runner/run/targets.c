#include "run/targets.h"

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

void targets_for_save(const proc_list *family, const proc_info *root, int signal_number,
                      proc_list *targets) {
    size_t before = targets->count;
    if (proc_is_shell(root->pid) || !catches(root, signal_number))
        for (size_t i = 0; i < family->count; i++)
            if (family->items[i].parent == root->pid)
                targets_for_save(family, &family->items[i], signal_number, targets);
    if (targets->count == before && targets_handles(root, signal_number))
        *ARRAY_ADD(targets->items, targets->count) = *root;
}
