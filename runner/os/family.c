#include "os/family.h"

#include <signal.h>
#include <sys/prctl.h>
#include <time.h>

/* Moves a process from `rest` into the family; the last of `rest` takes its place. */
static void take(proc_list *family, proc_list *rest, size_t index) {
    *ARRAY_ADD(family->items, family->count) = rest->items[index];
    rest->items[index] = rest->items[--rest->count];
}

static void take_descendants(proc_list *family, proc_list *rest) {
    for (size_t parent = 0; parent < family->count; parent++)
        for (size_t i = rest->count; i-- > 0;)
            if (rest->items[i].parent == family->items[parent].pid)
                take(family, rest, i);
}

proc_list family_collect(family_test is_founder, const void *context) {
    AUTO_PROC_LIST rest = proc_list_all();
    proc_list family = {0};
    for (size_t i = rest.count; i-- > 0;)
        if (is_founder(context, &rest.items[i]))
            take(&family, &rest, i);
    take_descendants(&family, &rest);
    return family;
}

double family_cpu_seconds(const proc_info *member) {
    clockid_t clock = 0;
    struct timespec used = {0};
    if (clock_getcpuclockid(member->pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

void family_adopt_orphans(bool adopt) {
    prctl(PR_SET_CHILD_SUBREAPER, (unsigned long)adopt);
}

void family_die_with_parent(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

void family_outlive_parent(void) {
    prctl(PR_SET_PDEATHSIG, 0);
}
