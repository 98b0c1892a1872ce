/* Everything that a scheduler prints or leaves in a job's environment. */
#include "sched/parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = str_ndup((const char *)data, size);
    sched_job jobs[] = {{.ref = {.id = "12", .tag = "a-1.00"}}, {.ref = {.tag = "b-1.00"}}};
    AUTO(sched_roster_free) sched_roster roster = sched_roster_of(jobs, COUNT_OF(jobs));
    AUTO_STRVEC found = {0};
    AUTO_STRVEC ids = {0};
    sched_ref ref = {0};
    strvec_add(&ids, "12");

    pbs_parse_absent(text, &roster, &found);
    pbs_parse_jobs(text, &roster);
    slurm_parse_queue(text, &roster);
    slurm_parse_account(text, &roster);
    slurm_parse_ending(text, 0);
    slurm_parse_energy(text, &ids);
    slurm_parse_hosts(text, &found, NULL);
    sched_parse_time(text);
    sched_cause_in_output(text);
    sched_keys_at_fault(text);
    sched_blame_in(text);
    slurm_parse_preemption(text);
    /* An id goes on to a command line, where it must not pass for an option. */
    if ((sched_parse_submitted(text, &ref) && ref.id[0] == '-') || jobs[1].ref.id[0] == '-')
        abort();
    return 0;
}
