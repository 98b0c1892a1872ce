/* This process's name and processors. */
#include "os/proc.h"

#include <sched.h>
#include <sys/prctl.h>

/* With a smaller set than the kernel's own, which is at most this, asking for it fails. */
enum { CPU_LIMIT = 8192 };

typedef struct {
    cpu_set_t parts[CPU_LIMIT / CPU_SETSIZE];
} cpu_mask;

void proc_set_name(const char *name) {
    prctl(PR_SET_NAME, name);
}

/* Empty if it cannot be told. */
static cpu_mask allowed_cpus(void) {
    cpu_mask allowed = {0};
    sched_getaffinity(0, sizeof allowed, allowed.parts);
    return allowed;
}

size_t proc_cpu_count(void) {
    cpu_mask allowed = allowed_cpus();
    int count = CPU_COUNT_S(sizeof allowed, allowed.parts);
    return count > 0 ? (size_t)count : 1;
}

void proc_allowed_cpus(uint64_t *words, size_t word_count) {
    cpu_mask allowed = allowed_cpus();
    for (size_t i = 0; i < word_count; i++) {
        words[i] = 0;
        for (size_t bit = 0; bit < 64; bit++)
            if (CPU_ISSET_S(i * 64 + bit, sizeof allowed, allowed.parts))
                words[i] |= (uint64_t)1 << bit;
    }
}

void proc_bind_cpus(const uint64_t *words, size_t word_count) {
    cpu_mask allowed = allowed_cpus();
    cpu_mask wanted = {0};
    for (size_t cpu = 0; cpu < word_count * 64; cpu++)
        if (words[cpu / 64] >> cpu % 64 & 1 && CPU_ISSET_S(cpu, sizeof allowed, allowed.parts))
            CPU_SET_S(cpu, sizeof wanted, wanted.parts);
    if (CPU_COUNT_S(sizeof wanted, wanted.parts) > 0)
        sched_setaffinity(0, sizeof wanted, wanted.parts);
}
