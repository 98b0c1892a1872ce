#include "status/energy_totals.h"

#include "base/str.h"
#include "energy/samples.h"
#include "keeper/sampler.h"

void run_energy_add_totals(const run *r, const run_attempt *attempt, energy_totals *totals) {
    AUTO_STRVEC paths = {0};
    sampler_list(r->dir, attempt, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        samples_totals file;
        if (!samples_read_totals(paths.items[i], &file))
            continue;
        if (file.joules.value > 0)
            energy_add(&totals->joules, file.joules);
        energy_raise(&totals->gpu_memory_bytes, file.gpu_memory_bytes);
        if (*file.idle) {
            STR_COPY(totals->idle, file.idle);
            totals->idle_seconds = file.seconds;
        }
    }
}

void run_energy_put_totals(const energy_totals *totals, run_summary *summary) {
    summary->joules = totals->joules;
    summary->peak_gpu_bytes =
        (opt_int){totals->gpu_memory_bytes.known, (int64_t)totals->gpu_memory_bytes.value};
}

void run_energy_summarise(const run *r, run_summary *summary) {
    energy_totals totals = {0};
    for (size_t i = 0; i < r->state.attempt_count; i++)
        run_energy_add_totals(r, &r->state.attempts[i], &totals);
    run_energy_put_totals(&totals, summary);
}
