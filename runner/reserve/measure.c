#include "reserve/measure.h"

#include "base/str.h"
#include "gpu/vendor.h"
#include "os/path.h"
#include "os/spawn.h"
#include "reserve/holders.h"
#include "reserve/reserve.h"

#include <poll.h>
#include <string.h>

enum { START_SECONDS = 120, ROUTE_SECONDS = 10, POLL_MILLISECONDS = 100 };

/* A process can use a MIG instance only on its own, so one is taken only if no card is free. */
static bool find_free(strvec *uuids, errinfo *err) {
    AUTO_CENSUS census = census_take((gpu_question){0});
    const gpu_snapshot *snapshot = &census.snapshot;
    if (snapshot->driver != GPU_DRIVER_OK)
        return error_fail(err, "no GPU to measure: %s", snapshot->trouble);
    const gpu_vendor *vendor = gpu_vendor_of(snapshot->devices[0].vendor);
    if (!vendor->has_cuda)
        return error_fail(err, "the probe needs CUDA, so it cannot measure %s GPUs", vendor->name);
    AUTO_MASKS masks = gpu_masks_inherited();
    gpu_list visible = gpu_mask_visible(snapshot, &masks);
    const gpu_device *instance = NULL;
    for (size_t i = 0; i < visible.count; i++) {
        const gpu_device *device = &snapshot->devices[visible.at[i]];
        if (!gpu_vendor_of(device->vendor)->has_cuda ||
            !str_equal(census_state(&census, visible.at[i]), "free"))
            continue;
        if (device->is_instance)
            instance = instance ? instance : device;
        else
            strvec_add(uuids, device->uuid);
    }
    if (!uuids->count && instance)
        strvec_add(uuids, instance->uuid);
    return uuids->count ||
           error_fail(err, "no GPU is free to measure; `runner gpus` shows who holds them");
}

static reservation *join_queue(const strvec *uuids, errinfo *err) {
    AUTO_FREE char *devices = strvec_join(uuids, ",");
    AUTO_STRVEC assignments = {0};
    AUTO_STRVEC warnings = {0};
    strvec_addf(&assignments, "gpu.devices=%s", devices);
    strvec_add(&assignments, "gpu.whenBusy=fail");
    strvec_add(&assignments, "gpu.p2p=prefer");
    AUTO_SETTINGS *s =
        settings_load(&(settings_sources){.assignments = &assignments}, &warnings, err);
    return s ? reserve_join(s, "gpus-measure", known_int((int64_t)uuids->count)) : NULL;
}

static reserve_answer await_answer(reservation *r) {
    for (;;) {
        reserve_answer answer = reserve_poll(r);
        if (answer.verdict != RESERVE_WAITING)
            return answer;
        reserve_answer_free(&answer);
        poll(&(struct pollfd){.fd = reserve_wake_fd(r), .events = POLLIN}, 1, POLL_MILLISECONDS);
    }
}

static bool read_end(const json_t *end, const placement_node *node, int64_t *index) {
    size_t position = (size_t)json_integer_value(end);
    bool is_gpu = json_is_integer(end) && position < node->gpu_count;
    *index = is_gpu ? node->gpus[position].index : MEASURE_HOST;
    return is_gpu || str_equal(json_string_value(end), "host");
}

static bool read_routes(const buffer *output, const placement_node *node, measurement *result) {
    AUTO_JSON *routes = jsonx_parse(buffer_text(output), output->length, NULL);
    for (size_t i = 0; i < json_array_size(routes); i++) {
        json_t *from = NULL, *to = NULL;
        int direct = 0, verified = 0;
        measure_route *route = ARRAY_ADD(result->routes, result->count);
        if (json_unpack(json_array_get(routes, i), "{s:o,s:o,s:b,s:b,s:F,s:F}", "from", &from, "to",
                        &to, "direct", &direct, "verified", &verified, "bytes_per_s",
                        &route->bytes_per_second, "latency_s", &route->latency) != 0 ||
            !read_end(from, node, &route->from) || !read_end(to, node, &route->to))
            return false;
        route->direct = direct;
        route->verified = verified;
    }
    return result->count > 0;
}

static bool run_probe(const char *probe, const placement_node *node, measurement *result,
                      errinfo *err) {
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_SPAWN_RESULT ran = {0};
    strvec_add(&argv, probe);
    for (size_t i = 0; i < node->gpu_count; i++)
        strvec_addf(&argv, "%zu", i);
    strvec_assign(&env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    placement_assign_mask(node, &env);
    size_t timeout = START_SECONDS + ROUTE_SECONDS * node->gpu_count * (node->gpu_count + 1);
    if (!spawn_capture(&(spawn_options){.argv = &argv, .env = &env}, NULL, (double)timeout, &ran,
                       err))
        return error_wrap(err, "the CUDA probe did not finish");
    if (ran.status != 0) {
        const char *said = buffer_text(&ran.errors);
        error_fail(err, "the CUDA probe exited with %d: %.*s", ran.status, (int)strcspn(said, "\n"),
                   said);
        return error_hint(err, "`runner doctor` may know why");
    }
    return read_routes(&ran.output, node, result) ||
           error_fail(err, "cannot read the answer of %s; build or install runner again", probe);
}

bool measure_free_gpus(measurement *result, errinfo *err) {
    AUTO_STRVEC uuids = {0};
    if (!find_free(&uuids, err))
        return false;
    AUTO_FREE char *probe = path_bundled("runner-probe");
    if (!probe)
        return error_fail(err, "runner-probe is missing; build runner again with nvcc on PATH");
    AUTO(reserve_release) reservation *held = join_queue(&uuids, err);
    if (!held)
        return false;
    AUTO(reserve_answer_free) reserve_answer answer = await_answer(held);
    if (answer.verdict != RESERVE_GRANTED || !placement_gpu_total(&answer.where))
        return error_fail(err, "the free GPUs could not be reserved: %s", answer.why);
    return run_probe(probe, &answer.where.nodes[0], result, err);
}

bool measure_check(const measurement *result, errinfo *err) {
    for (size_t i = 0; i < result->count; i++) {
        if (result->routes[i].verified)
            continue;
        error_fail(err, "copies arrived with wrong bytes, so training here can go wrong unnoticed");
        return error_hint(err, "between GPUs the usual cause is the IOMMU or PCIe ACS; see "
                               "`runner gpus --topo`, and until then set NCCL_P2P_DISABLE=1");
    }
    return true;
}

void measure_free(measurement *result) {
    free(result->routes);
    *result = (measurement){0};
}
