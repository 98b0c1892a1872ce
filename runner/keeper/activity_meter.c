#include "keeper/activity_meter.h"

#include "base/str.h"
#include "os/clock.h"
#include "os/family.h"

#include <math.h>
#include <time.h>

enum { COST_DIVISOR = 400, ROWS_SO_FAR = 400, NEVER_DUE = 3600 };
static const double SHORTEST_PERIOD = 1;

static bool is_root(const void *context, const proc_info *process) {
    const gpu_meter *gpus = context;
    for (size_t i = 0; i < gpus->root_count; i++)
        if (process->pid == gpus->roots[i])
            return true;
    return false;
}

static double seconds_used_since(const proc_list *before, const proc_info *process) {
    for (size_t i = 0; i < before->count; i++)
        if (before->items[i].pid == process->pid && before->items[i].start == process->start)
            return process->cpu_seconds - before->items[i].cpu_seconds;
    return process->cpu_seconds;
}

/* PyTorch names its workers, however they are started. Other loaders fork theirs from the trainer,
 * unlike the idle pools that a compiler keeps. */
static bool is_loader_worker(const proc_info *process) {
    return str_equal(process->name, "pt_data_worker") ||
           (process->is_copy && process->cpu_seconds >= 0.1 && !proc_is_shell(process->pid) &&
            !str_starts_with(process->name, "runner"));
}

static void sample_processes(activity_meter *meter, double seconds) {
    proc_list now = family_collect(is_root, meter->gpus);
    double trainer = 0, all = 0, workers = 0, worker_cores = 0, waiting = 0, trainers_waiting = 0;
    for (const proc_info *process = now.items; process != now.items + now.count; process++) {
        double cores = seconds_used_since(&meter->before, process) / seconds;
        all += cores;
        if (is_loader_worker(process)) {
            workers++;
            worker_cores += cores;
            waiting += process->state == 'D';
        } else {
            trainer = fmax(trainer, cores);
            trainers_waiting += process->state == 'D';
        }
    }
    const double figures[CPU_FIGURES] = {
        [CPU_TRAINER] = trainer,
        [CPU_WORKERS] = workers,
        [CPU_WORKER_CORES] = worker_cores,
        [CPU_DISK_WAIT] = workers > 0 ? waiting / workers : fmin(trainers_waiting, 1),
        [CPU_IDLE] = fmax((double)proc_cpu_count() - all, 0),
    };
    for (size_t i = 0; i < CPU_FIGURES; i++)
        activity_add(&meter->open.cpu[i], known_real(figures[i]), seconds);
    proc_list_free(&meter->before);
    meter->before = now;
}

static opt_real percent_if(opt_int flag) {
    return (opt_real){flag.known, flag.value ? 100 : 0};
}

static void sample_gpu(activity_meter *meter, size_t position, double seconds) {
    bool is_shared = false;
    const gpu_device *card = gpu_meter_card(meter->gpus, position, &is_shared);
    gpu_activity read = gpu_sample_activity(card, &meter->counters[position]);
    const opt_real figures[GPU_FIGURES] = {
        [GPU_BUSY] = read.busy,
        [GPU_SM] = read.sm,
        [GPU_TENSOR] = read.tensor,
        [GPU_FP32] = read.fp32,
        [GPU_BANDWIDTH] = read.bandwidth,
        [GPU_CLOCK] = read.clock_mhz,
        [GPU_SLOWED] = percent_if(read.slowed),
        [GPU_SHARED] = percent_if(known_int(is_shared)),
    };
    activity_gpu *gpu = &meter->open.gpus[position];
    gpu->index = card->index;
    for (size_t i = 0; i < GPU_FIGURES; i++)
        activity_add(&gpu->figures[i], figures[i], seconds);
}

static void sample(activity_meter *meter, double seconds) {
    clock_t began = clock();
    size_t count = meter->gpus->scope.gpus.count;
    meter->open.gpu_count = count < ACTIVITY_MAX_GPUS ? count : ACTIVITY_MAX_GPUS;
    for (size_t i = 0; i < meter->open.gpu_count; i++)
        sample_gpu(meter, i, seconds);
    sample_processes(meter, seconds);
    meter->open.end = clock_now();
    meter->open.seconds += seconds;
    meter->sampled = clock_steady();
    double cost = (double)(clock() - began) / CLOCKS_PER_SEC;
    meter->due = meter->sampled + fmax(cost * COST_DIVISOR, SHORTEST_PERIOD);
}

void activity_meter_start(activity_meter *meter, const gpu_meter *gpus, const char *path) {
    *meter = (activity_meter){.gpus = gpus, .started = clock_steady()};
    if (!gpus->scope.gpus.count || !journal_create(&meter->rows, path, NULL))
        return;
    sample(meter, SHORTEST_PERIOD);
    meter->open = (activity_row){0};
    meter->due = meter->sampled + SHORTEST_PERIOD;
}

double activity_meter_delay(const activity_meter *meter) {
    return meter->rows.path ? meter->due - clock_steady() : NEVER_DUE;
}

void activity_meter_step(activity_meter *meter, bool is_paused, bool is_last) {
    bool is_due = activity_meter_delay(meter) <= 0 && !is_last;
    activity_row earlier = meter->open;
    if (is_due)
        sample(meter, clock_steady() - meter->sampled);
    if (is_paused)
        meter->open = earlier;
    bool is_full = meter->open.seconds >= (clock_steady() - meter->started) / ROWS_SO_FAR;
    if (meter->open.seconds <= 0 || !(is_full || is_paused || is_last))
        return;
    AUTO_JSON *record = activity_to_record(&meter->open);
    journal_append(&meter->rows, record, false, NULL);
    meter->open = (activity_row){0};
}
