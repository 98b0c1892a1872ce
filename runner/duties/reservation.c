/* The duty that looks after a run's reservation, and warns when the trainer strays beyond it or
 * leaves part of it unused. */
#include "gpu/mask.h"
#include "gpu/survey.h"
#include "os/clock.h"
#include "run/containers.h"
#include "supervisor/duty.h"

#include <math.h>

enum { FIRST_LOOK = 1, LONGEST_INTERVAL = 60 };

typedef struct {
    gpu_survey survey;
    gpu_snapshot snapshot;
    int64_t attempt;
    double since, due; /* clock_steady */
    gpu_list used;     /* where this attempt's trainer has been seen computing */
    bool stray_noted;
} usage_watch;

static void *open_watch(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(usage_watch));
}

static gpu_list given_gpus(const gpu_snapshot *snapshot, const supervisor *sup) {
    const placement_node *node = &supervisor_state(sup)->where.nodes[0];
    gpu_list given = {0};
    for (size_t i = 0; i < node->gpu_count; i++) {
        const gpu_device *device = gpu_find(snapshot, node->gpus[i].uuid);
        if (device)
            gpu_list_add(&given, (size_t)(device - snapshot->devices));
    }
    return given;
}

static gpu_list without(const gpu_list *list, const gpu_list *unwanted) {
    gpu_list rest = {0};
    for (size_t i = 0; i < list->count; i++)
        if (!gpu_list_has(unwanted, list->at[i]))
            gpu_list_add(&rest, list->at[i]);
    return rest;
}

/* Returns whether there is any point in looking again during this attempt. */
static bool take_in_sample(usage_watch *watch, supervisor *sup) {
    const gpu_snapshot *snapshot = &watch->snapshot;
    AUTO_CONTAINERS containers = containers_of_attempt(supervisor_run(sup));
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const gpu_process *process = &snapshot->processes[i];
        bool own = gpu_process_descends_from(process, supervisor_report(sup)->nodes[0].keeper.pid);
        for (size_t k = 0; k < containers.count; k++)
            own |= containers.items[k].first.pid &&
                   gpu_process_descends_from(process, containers.items[k].first.pid);
        if (own && !process->graphics)
            gpu_list_add(&watch->used, process->device);
    }
    gpu_list given = given_gpus(snapshot, sup);
    gpu_list strayed = without(&watch->used, &given);
    if (strayed.count && !watch->stray_noted) {
        AUTO_BUFFER names = {0};
        gpu_list_describe(snapshot, &strayed, &names);
        supervisor_note(sup, NOTE_ATTENTION,
                        "the trainer uses %s, which it was not given; it must not set "
                        "CUDA_VISIBLE_DEVICES itself (ask with gpu.count and gpu.devices)",
                        names.data);
        watch->stray_noted = true;
    }
    return snapshot->driver == GPU_DRIVER_BROKEN ||
           (snapshot->device_count > given.count && !watch->stray_noted) ||
           (given.count > 1 && without(&given, &watch->used).count);
}

static void tick(void *self, supervisor *sup) {
    usage_watch *watch = self;
    double now = clock_steady();
    if (supervisor_reservation(sup))
        reserve_tend(supervisor_reservation(sup));
    if (supervisor_phase_of(sup) != PHASE_RUN || !supervisor_report(sup)->node_count ||
        !supervisor_state(sup)->where.nodes[0].mask) {
        gpu_survey_cancel(&watch->survey);
        return;
    }
    int64_t attempt = run_state_last_attempt(supervisor_state(sup))->number;
    if (attempt != watch->attempt) {
        watch->attempt = attempt;
        watch->used.count = 0;
        watch->stray_noted = false;
        watch->since = now;
        watch->due = now + FIRST_LOOK;
    }
    if (now >= watch->due) {
        watch->due = INFINITY;
        gpu_survey_start(&watch->survey,
                         (gpu_question){.known_hanging = gpu_hanging_cards(&watch->snapshot)});
    }
    /* Trainers take their GPUs early on, so the checks grow rarer. */
    if (gpu_survey_renew(&watch->survey, &watch->snapshot) && take_in_sample(watch, sup))
        watch->due = now + fmin((now - watch->since) / 2, LONGEST_INTERVAL);
}

/* A trainer that was seen on none of its GPUs may only be hidden, as in a container, and one that
 * failed may not have got as far as the others. */
static bool note_unused_gpus(void *self, supervisor *sup) {
    usage_watch *watch = self;
    const run_attempt *attempt = run_state_last_attempt(supervisor_state(sup));
    if (!watch->used.count || attempt->number != watch->attempt ||
        (attempt->exit_code.value && attempt->motive != STOP_ASKED))
        return true;
    gpu_list given = given_gpus(&watch->snapshot, sup);
    gpu_list unused = without(&given, &watch->used);
    if (unused.count && unused.count < given.count) {
        AUTO_BUFFER names = {0};
        gpu_list_describe(&watch->snapshot, &unused, &names);
        supervisor_note(sup, NOTE_WARNING,
                        "the trainer was never seen on %s; to leave none idle, lower gpu.count, or "
                        "set trainer.launcher = ranks if it expects one process per GPU",
                        names.data);
    }
    return true;
}

static void close_watch(void *self, supervisor *sup) {
    usage_watch *watch = self;
    (void)sup;
    gpu_survey_cancel(&watch->survey);
    gpu_snapshot_free(&watch->snapshot);
    free(watch);
}

const duty duty_reservation = {
    .open = open_watch, .tick = tick, .settle = note_unused_gpus, .close = close_watch};
