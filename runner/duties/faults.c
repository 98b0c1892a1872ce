/* The duty that notes which card an attempt failed on, and has the restart take another. */
#include "reserve/faults.h"
#include "base/str.h"
#include "failure/diagnose.h"
#include "gpu/list.h"
#include "gpu/survey.h"
#include "supervisor/duty.h"

#include <string.h>

typedef struct {
    gpu_survey survey;
    gpu_snapshot snapshot;
} fault_watch;

static void *open_watch(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(fault_watch));
}

/* The driver writes a card's address with or without its domain and function, in either case. */
static bool is_named_in(const gpu_device *device, const char *evidence) {
    const char *bus = strchr(device->bus_id, ':');
    AUTO_FREE char *address = bus ? str_ndup(bus, strcspn(bus, ".")) : NULL;
    return evidence &&
           (strstr(evidence, device->uuid) || (address && strcasestr(evidence, address)));
}

/* A card that has fallen off the bus tells no UUID any more. */
static bool is_to_blame(const gpu_snapshot *snapshot, const placement_gpu *gpu,
                        const char *evidence) {
    const gpu_device *device = gpu_find(snapshot, gpu->uuid);
    return !device || device->health != GPU_HEALTHY || device->memory_errors.value > 0 ||
           is_named_in(device, evidence);
}

static const placement_node *node_that_failed(const supervisor *sup, const run_attempt *attempt) {
    rank_position at = {0};
    attempt_verdict(supervisor_report(sup), &at);
    size_t node = at.node / attempt_keepers_per_node(attempt);
    return &attempt->where.nodes[node < attempt->where.node_count ? node : 0];
}

/* Where nothing points to one of the attempt's cards, all of them are suspects. */
static void record_faults(supervisor *sup, const gpu_snapshot *snapshot,
                          const run_attempt *attempt) {
    const placement_node *node = node_that_failed(sup, attempt);
    size_t blamed = 0;
    for (size_t i = 0; i < node->gpu_count; i++)
        blamed += is_to_blame(snapshot, &node->gpus[i], attempt->evidence);
    for (size_t i = 0; i < node->gpu_count; i++) {
        gpu_fault fault = {node->host,
                           node->gpus[i].uuid,
                           supervisor_run(sup)->id,
                           attempt->number,
                           diagnose_cause_named(attempt->cause)->summary,
                           blamed == 1 || node->gpu_count == 1};
        errinfo err;
        if ((!blamed || is_to_blame(snapshot, &node->gpus[i], attempt->evidence)) &&
            !faults_record(&fault, &err))
            supervisor_note(sup, NOTE_WARNING, "cannot note the failed GPU: %s", err.text);
    }
}

static bool may_use_others(const supervisor *sup, const gpu_snapshot *snapshot) {
    const ticket *own =
        supervisor_reservation(sup) ? reserve_own_ticket(supervisor_reservation(sup)) : NULL;
    for (size_t i = 0; own && i < own->allowed.count; i++) {
        const gpu_device *device = gpu_find(snapshot, own->allowed.items[i]);
        if (device && device->health == GPU_HEALTHY && !strvec_contains(&own->held, device->uuid))
            return true;
    }
    /* After a pause the ticket allows only what it holds. */
    return own && own->ordered && own->allowed.count == own->held.count &&
           snapshot->device_count > own->held.count &&
           !settings_is_given(supervisor_settings(sup), "gpu.devices");
}

static bool settle(void *self, supervisor *sup) {
    fault_watch *watch = self;
    const run_attempt *attempt = run_state_last_attempt(supervisor_state(sup));
    if (!faults_are_meant_by(attempt->cause) || !attempt->where.node_count)
        return true;
    if (!gpu_survey_is_busy(&watch->survey))
        gpu_survey_start(&watch->survey, (gpu_question){.asks = GPU_ASK_LINKS | GPU_ASK_ERRORS});
    if (!gpu_survey_renew(&watch->survey, &watch->snapshot))
        return false;
    record_faults(sup, &watch->snapshot, attempt);
    if (may_use_others(sup, &watch->snapshot))
        supervisor_unplace(sup);
    return true;
}

static void close_watch(void *self, supervisor *sup) {
    fault_watch *watch = self;
    (void)sup;
    gpu_survey_cancel(&watch->survey);
    gpu_snapshot_free(&watch->snapshot);
    free(watch);
}

const duty duty_faults = {.open = open_watch, .settle = settle, .close = close_watch};
