#include "profile/profile.h"

#include "base/str.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

const char *const time_kind_names[TIME_KINDS] = {"startup", "training", "validation", "saving"};

enum { FEWEST_SECONDS = 4, FEWEST_SAVES = 3 };
/* Percentages. Behind a slow loader a ResNet-50 keeps 5% of the multiprocessors busy; large matrix
 * products keep over 90% busy, with 76% on float32 or 88% on tensor cores. The kernels of a small
 * transformer fill half of them. */
enum {
    MUCH_SAVING = 20,
    MUCH_SHARED = 20,
    MUCH_SLOWED = 25,
    WIDE_LOAD_GAP = 30,
    WIDE_CLOCK_GAP = 20,
    BUSY_ENOUGH = 75,
    SMALL_KERNELS = 65,   /* of the multiprocessors, while any kernel runs */
    TINY_KERNELS = 40,    /* the same, so few that even a busy GPU is mostly empty */
    TOO_FEW_LAUNCHES = 3, /* a host that does nothing but launch keeps a GPU busier than this */
    MUCH_FP32 = 20,
    NO_TENSOR = 2,
};
/* Cores. A process that waits for the GPU spins, so one that rests waits for something else. */
static const double WORKING = 0.7;

void profile_free(run_profile *p) {
    free(p->spans);
    free(p->nodes);
    *p = (run_profile){0};
}

bool profile_has_finding(const run_profile *p) {
    return p->verdict && !str_equal(p->verdict, "healthy");
}

PRINTF_LIKE(4, 5)
static bool conclude(run_profile *p, const char *verdict, const char *advice, const char *evidence,
                     ...) {
    va_list args;
    va_start(args, evidence);
    vsnprintf(p->evidence, sizeof p->evidence, evidence, args);
    va_end(args);
    STR_COPY(p->advice, advice);
    p->verdict = verdict;
    return true;
}

/* One figure over all of the run's GPUs. */
typedef struct {
    opt_real mean;
    double lowest, highest;
    short_text lowest_on, highest_on;
} spread;

static short_text name_gpu(const run_profile *p, const profile_node *node,
                           const activity_gpu *gpu) {
    short_text name;
    snprintf(name.text, sizeof name.text, "%.*s%sGPU %d", p->node_count > 1 ? 14 : 0, node->host,
             p->node_count > 1 ? " " : "", (int)(gpu->index % 1000));
    return name;
}

static spread spread_of(const run_profile *p, activity_gpu_figure figure) {
    spread found = {.lowest = INFINITY, .highest = -INFINITY};
    activity_mean all = {0};
    for (const profile_node *node = p->nodes; node != p->nodes + p->node_count; node++) {
        for (size_t i = 0; i < node->mean.gpu_count; i++) {
            opt_real value = activity_value(node->mean.gpus[i].figures[figure]);
            short_text name = name_gpu(p, node, &node->mean.gpus[i]);
            activity_add(&all, value, 1);
            if (value.known && value.value < found.lowest)
                found.lowest = value.value, found.lowest_on = name;
            if (value.known && value.value > found.highest)
                found.highest = value.value, found.highest_on = name;
        }
    }
    found.mean = activity_value(all);
    return found;
}

static double cpu_mean(const run_profile *p, activity_cpu_figure figure) {
    activity_mean all = {0};
    for (size_t i = 0; i < p->node_count; i++)
        activity_add(&all, activity_value(p->nodes[i].mean.cpu[figure]), 1);
    return activity_value(all).value;
}

static bool saves_too_much(run_profile *p) {
    double saving = p->seconds[TIME_SAVING].value;
    double all = saving + p->seconds[TIME_TRAINING].value + p->seconds[TIME_VALIDATION].value;
    if (p->saves < FEWEST_SAVES || saving < 1 || 100 * saving < MUCH_SAVING * all)
        return false;
    return conclude(p, "save_bound", "Save less often.",
                    "Saving takes %.0f%% of the time: %" PRId64 " saves of %.2g s each.",
                    100 * saving / all, p->saves, saving / (double)p->saves);
}

static bool lacks_evidence(run_profile *p) {
    spread busy = spread_of(p, GPU_BUSY), shared = spread_of(p, GPU_SHARED);
    if (!p->wants_gpus)
        return conclude(p, NULL, NULL, "It runs on the CPU, so only its time is accounted for.");
    if (!busy.mean.known || p->nodes[0].mean.seconds < FEWEST_SECONDS)
        return conclude(p, NULL, NULL,
                        "Its GPUs have been sampled over less than %d s of training.",
                        FEWEST_SECONDS);
    if (shared.highest >= MUCH_SHARED)
        return conclude(p, NULL, NULL, "Others use %s too, so its counters are not this run's own.",
                        shared.highest_on.text);
    return busy.lowest <= 0 &&
           conclude(p, NULL, "Check that the trainer uses each GPU that it is given.",
                    "%s has shown no work at all.", busy.lowest_on.text);
}

static bool is_throttled(run_profile *p) {
    spread slowed = spread_of(p, GPU_SLOWED);
    return slowed.highest >= MUCH_SLOWED &&
           conclude(p, "throttled",
                    "Use another GPU, and have this one's cooling and power supply checked.",
                    "Heat or the power brake slows %s down %.0f%% of the time.",
                    slowed.highest_on.text, slowed.highest);
}

/* Ranks that wait in a collective look busy, so the figures do not say which one is waited for. */
static bool has_straggler(run_profile *p) {
    spread busy = spread_of(p, GPU_BUSY), clock = spread_of(p, GPU_CLOCK);
    if (busy.highest - busy.lowest >= WIDE_LOAD_GAP)
        return conclude(
            p, "straggler", "Give every rank the same amount of data and other work.",
            "The ranks wait for one of them: %s is busy %.0f%% of the time, and %s %.0f%%.",
            busy.lowest_on.text, busy.lowest, busy.highest_on.text, busy.highest);
    return busy.lowest >= BUSY_ENOUGH && clock.mean.known &&
           100 * (clock.highest - clock.lowest) >= WIDE_CLOCK_GAP * clock.highest &&
           conclude(p, "straggler", "Leave the slow GPU out, with gpu.devices.",
                    "The ranks wait for %s, which runs at %.0f MHz where %s runs at %.0f.",
                    clock.lowest_on.text, clock.lowest, clock.highest_on.text, clock.highest);
}

static bool blame_input(run_profile *p, double waiting) {
    double workers = round(cpu_mean(p, CPU_WORKERS)), idle = floor(cpu_mean(p, CPU_IDLE));
    bool are_busy = cpu_mean(p, CPU_WORKER_CORES) >= WORKING * workers;
    AUTO_FREE char *lead = str_format("The GPU waits for data %.0f%% of the time", waiting);
    if (cpu_mean(p, CPU_DISK_WAIT) >= 0.5)
        return conclude(p, "input_bound", "Copy the data to a local disk.",
                        "%s: its loader mostly waits for the disk.", lead);
    if (workers < 1)
        return conclude(p, "input_bound", "Load the data in worker processes.",
                        "%s, and there is no loader worker.", lead);
    if (idle < 1)
        return conclude(p, "input_bound",
                        "Give the run more cores, or prepare the data beforehand.",
                        "%s: its %.0f loader workers leave no core idle.", lead, workers);
    return conclude(p, "input_bound", "Use more workers.",
                    "%s: its %.0f loader worker%s, and %.0f cores are idle.", lead, workers,
                    workers == 1 ? (are_busy ? " is busy" : " mostly waits")
                                 : (are_busy ? "s are all busy" : "s mostly wait"),
                    idle);
}

static bool waits_for_the_host(run_profile *p) {
    double busy = spread_of(p, GPU_BUSY).mean.value, workers = round(cpu_mean(p, CPU_WORKERS));
    opt_real sm = spread_of(p, GPU_SM).mean;
    double small = busy < BUSY_ENOUGH ? SMALL_KERNELS : TINY_KERNELS;
    bool kernels_are_small = sm.known && 100 * sm.value < small * busy;
    bool workers_keep_up = workers >= 1 && cpu_mean(p, CPU_WORKER_CORES) < WORKING * workers;
    if (busy >= BUSY_ENOUGH && !kernels_are_small)
        return false;
    bool launches = cpu_mean(p, CPU_TRAINER) >= WORKING && busy >= TOO_FEW_LAUNCHES;
    if (busy < BUSY_ENOUGH &&
        (!launches || (!kernels_are_small && !workers_keep_up && (sm.known || workers >= 1))))
        return blame_input(p, 100 - busy);
    if (!kernels_are_small && !workers_keep_up)
        return conclude(
            p, NULL, NULL,
            "The GPU waits for the trainer's own process %.0f%% of the time; without the "
            "GPU's counters, loading data cannot be told from launching small kernels.",
            100 - busy);
    return conclude(p, "launch_bound",
                    workers < 1 && busy < BUSY_ENOUGH
                        ? "Use a larger batch, or CUDA graphs; if the trainer also decodes its "
                          "data, move that to workers."
                        : "Use a larger batch, or CUDA graphs.",
                    "The kernels are too small to fill the GPU: it is busy %.0f%% of the time, "
                    "while the trainer uses %.1f cores to launch them.",
                    busy, cpu_mean(p, CPU_TRAINER));
}

static bool leaves_tensor_cores_idle(run_profile *p) {
    opt_real tensor = spread_of(p, GPU_TENSOR).mean, fp32 = spread_of(p, GPU_FP32).mean;
    return tensor.known && tensor.value < NO_TENSOR && fp32.value >= MUCH_FP32 &&
           conclude(
               p, "no_tensor_cores", "Train in bfloat16, or allow TF32.",
               "The GPU computes in float32 %.0f%% of the time, and on its tensor cores %.0f%%.",
               fp32.value, tensor.value);
}

void profile_judge(run_profile *p) {
    if (saves_too_much(p) || lacks_evidence(p) || is_throttled(p) || has_straggler(p) ||
        waits_for_the_host(p) || leaves_tensor_cores_idle(p))
        return;
    conclude(p, "healthy", NULL, "The GPU is busy %.0f%% of the training time.",
             spread_of(p, GPU_BUSY).mean.value);
}
