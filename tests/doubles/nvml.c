/* Stands in for libnvidia-ml.so.1. The JSON file named by NVML_DOUBLE describes the machine and is
 * read again whenever it is replaced; tests/support/gpus.py writes it. A figure that the file
 * leaves out is "not supported". Built with OLD_DRIVER, it has only what a driver of 2016 had. */
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { OK, INVALID = 2, UNSUPPORTED, NO_PERMISSION, NOT_FOUND = 6, TOO_SMALL, LOST = 15 };
enum { SWITCH = -1, INSTANCES = 9 };

/* 1 + card * INSTANCES for a card, with 1 + N added for its Nth MIG instance. */
typedef uintptr_t handle;

typedef struct {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
} pci_info;

static json_t *machine(void) {
    static json_t *loaded;
    static struct stat seen;
    struct stat now;
    const char *path = getenv("NVML_DOUBLE");
    if (path && stat(path, &now) == 0 &&
        (now.st_ino != seen.st_ino || now.st_mtim.tv_nsec != seen.st_mtim.tv_nsec)) {
        json_decref(loaded);
        loaded = json_load_file(path, 0, NULL);
        seen = now;
    }
    return loaded;
}

static int64_t number(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static bool has_fault(const json_t *object, const char *fault) {
    const char *own = json_string_value(json_object_get(object, "fault"));
    return own && strcmp(own, fault) == 0;
}

static void hang_if_asked(const json_t *object) {
    while (has_fault(object, "hang"))
        pause();
}

static size_t card_of(handle h) {
    return (h - 1) / INSTANCES;
}

static json_t *device(handle h) {
    json_t *card = json_array_get(json_object_get(machine(), "gpus"), card_of(h));
    size_t instance = (h - 1) % INSTANCES;
    return instance ? json_array_get(json_object_get(card, "mig"), instance - 1) : card;
}

static int fetch(handle h, const char *key, json_t **value) {
    json_t *gpu = device(h);
    hang_if_asked(gpu);
    *value = json_object_get(gpu, key);
    return has_fault(gpu, "lost") ? LOST : *value && !json_is_null(*value) ? OK : UNSUPPORTED;
}

static int fetch_text(handle h, const char *key, char *text, unsigned size) {
    json_t *value;
    int code = fetch(h, key, &value);
    if (code == OK)
        snprintf(text, size, "%s", json_string_value(value));
    return code;
}

static int fetch_scaled(handle h, const char *key, double scale, unsigned *result) {
    json_t *value;
    int code = fetch(h, key, &value);
    if (code == OK)
        *result = (unsigned)(json_number_value(value) * scale);
    return code;
}

static int fetch_item(handle h, const char *key, size_t index, int *result) {
    json_t *list;
    int code = fetch(h, key, &list);
    *result = (int)json_integer_value(json_array_get(list, index));
    return code != OK ? code : index < json_array_size(list) ? OK : INVALID;
}

int nvmlInit_v2(void) {
    hang_if_asked(machine());
    return (int)number(machine(), "init_error");
}

int nvmlSystemGetDriverVersion(char *text, unsigned size) {
    snprintf(text, size, "%s", json_string_value(json_object_get(machine(), "driver")));
    return OK;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = (unsigned)json_array_size(json_object_get(machine(), "gpus"));
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *h) {
    *h = 1 + (handle)index * INSTANCES;
    return !device(*h) ? INVALID : has_fault(device(*h), "forbidden") ? NO_PERMISSION : OK;
}

int nvmlDeviceGetUUID(handle h, char *text, unsigned size) {
    return fetch_text(h, "uuid", text, size);
}

int nvmlDeviceGetName(handle h, char *text, unsigned size) {
    return fetch_text(h, "name", text, size);
}

int nvmlDeviceGetComputeMode(handle h, unsigned *mode) {
    return fetch_scaled(h, "compute_mode", 1, mode);
}

int nvmlDeviceGetPowerUsage(handle h, unsigned *milliwatts) {
    return fetch_scaled(h, "watts", 1000, milliwatts);
}

int nvmlDeviceGetTemperature(handle h, int sensor, unsigned *celsius) {
    return sensor ? INVALID : fetch_scaled(h, "celsius", 1, celsius);
}

int nvmlDeviceGetUtilizationRates(handle h, unsigned rates[2]) {
    rates[1] = 0;
    return fetch_scaled(h, "utilization", 1, rates);
}

/* Total, free and used; as in the real call, used includes the driver's reserve. */
int nvmlDeviceGetMemoryInfo(handle h, int64_t memory[3]) {
    json_t *total;
    int code = fetch(h, "memory", &total);
    memory[0] = json_integer_value(total);
    json_t *gpu = device(h);
    json_t *processes = json_object_get(gpu, "processes");
    memory[2] = number(gpu, "reserved") + number(gpu, "hidden_memory");
    for (size_t i = 0; i < json_array_size(processes); i++)
        memory[2] += number(json_array_get(processes, i), "memory");
    memory[1] = memory[0] - memory[2];
    return code == OK ? (int)number(gpu, "memory_error") : code;
}

static int list_processes(handle h, bool graphics, size_t words, unsigned *count, int64_t *out) {
    json_t *processes;
    int code = fetch(h, "processes", &processes);
    unsigned room = *count;
    *count = 0;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        json_t *process = json_array_get(processes, i);
        const json_t *draws = json_object_get(process, "graphics");
        bool listed = json_is_string(draws) || json_is_true(draws) == graphics;
        if (!listed || (*count)++ >= room)
            continue;
        json_t *memory = json_object_get(process, "memory");
        *(unsigned *)out = (unsigned)number(process, "pid");
        out[1] = json_is_integer(memory) ? json_integer_value(memory) : -1;
        out += words;
    }
    return *count > room ? TOO_SMALL : code;
}

int nvmlDeviceGetComputeRunningProcesses(handle h, unsigned *count, int64_t *out) {
    return list_processes(h, false, 2, count, out);
}

int nvmlDeviceGetGraphicsRunningProcesses(handle h, unsigned *count, int64_t *out) {
    return list_processes(h, true, 2, count, out);
}

int nvmlDeviceGetPciInfo_v2(handle h, pci_info *pci) {
    *pci = (pci_info){.domain = 0xfe00, .bus = (unsigned)card_of(h) + 1};
    return OK;
}

int nvmlDeviceGetCpuAffinity(handle h, unsigned words, unsigned long *mask) {
    enum { BITS = 8 * sizeof *mask };
    json_t *cpus;
    int code = fetch(h, "cpus", &cpus);
    memset(mask, 0, words * sizeof *mask);
    for (size_t i = 0; i < json_array_size(cpus); i++) {
        size_t cpu = (size_t)json_integer_value(json_array_get(cpus, i));
        if (cpu / BITS < words)
            mask[cpu / BITS] |= 1UL << cpu % BITS;
    }
    return code;
}

int nvmlDeviceGetTopologyCommonAncestor(handle a, handle b, int *level) {
    return fetch_item(a, "ancestors", card_of(b), level);
}

#ifndef OLD_DRIVER
const char *nvmlErrorString(int code) {
    return code == LOST ? "GPU is lost" : "Unknown Error";
}

int nvmlDeviceGetHandleByUUID(const char *uuid, handle *h) {
    size_t cards = json_array_size(json_object_get(machine(), "gpus"));
    for (*h = 1; *h <= cards * INSTANCES; ++*h) {
        const char *own = json_string_value(json_object_get(device(*h), "uuid"));
        if (own && strcmp(own, uuid) == 0)
            return has_fault(device(*h), "forbidden") ? NO_PERMISSION : OK;
    }
    return NOT_FOUND;
}

/* A version, then total, reserved, free and used. */
int nvmlDeviceGetMemoryInfo_v2(handle h, int64_t memory[5]) {
    int64_t plain[3];
    int code = nvmlDeviceGetMemoryInfo(h, plain);
    memory[1] = plain[0];
    memory[2] = number(device(h), "reserved");
    memory[3] = plain[1];
    memory[4] = plain[2] - memory[2];
    return *(uint32_t *)memory == 0x02000028 ? code : INVALID;
}

int nvmlDeviceGetComputeRunningProcesses_v2(handle h, unsigned *count, int64_t *out) {
    return list_processes(h, false, 3, count, out);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(handle h, unsigned *count, int64_t *out) {
    return list_processes(h, true, 3, count, out);
}

/* The first drivers of the 535 series had a fourth word in each entry. */
static size_t words_of_v3(void) {
    return strncmp(json_string_value(json_object_get(machine(), "driver")), "535.54", 6) ? 3 : 4;
}

int nvmlDeviceGetComputeRunningProcesses_v3(handle h, unsigned *count, int64_t *out) {
    return list_processes(h, false, words_of_v3(), count, out);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(handle h, unsigned *count, int64_t *out) {
    return list_processes(h, true, words_of_v3(), count, out);
}

int nvmlDeviceGetNumaNodeId(handle h, unsigned *node) {
    return fetch_scaled(h, "numa_node", 1, node);
}

int nvmlDeviceGetDriverModel_v2(handle h, unsigned *current, unsigned *pending) {
    *pending = 0;
    return fetch_scaled(h, "driver_model", 1, current);
}

int nvmlDeviceGetTotalEccErrors(handle h, int kind, int counter, uint64_t *errors) {
    unsigned count = 0;
    int code = fetch_scaled(h, "ecc_errors", 1, &count);
    *errors = kind == 1 && counter == 0 ? count : 0;
    return code;
}

int nvmlDeviceGetClockInfo(handle h, int kind, unsigned *megahertz) {
    return kind == 1 ? fetch_scaled(h, "clock", 1, megahertz) : UNSUPPORTED;
}

int nvmlDeviceGetCurrentClocksEventReasons(handle h, unsigned long long *events) {
    unsigned bits = 0;
    int code = fetch_scaled(h, "clock_events", 1, &bits);
    *events = bits;
    return code;
}

int nvmlGpmSampleAlloc(handle **sample) {
    static handle samples[64];
    static size_t used;
    *sample = &samples[used++ % 64];
    return OK;
}

/* "gpm" maps each metric's number to its value. */
int nvmlGpmSampleGet(handle h, handle *sample) {
    json_t *metrics;
    *sample = h;
    return fetch(h, "gpm", &metrics);
}

typedef struct {
    unsigned version, count;
    handle *earlier, *later;
    struct {
        unsigned id;
        int code;
        double value;
        char *words[3];
    } metrics[];
} gpm_query;

int nvmlGpmMetricsGet(gpm_query *query) {
    json_t *metrics;
    if (query->version != 1 || query->earlier == query->later || *query->earlier != *query->later)
        return INVALID;
    int code = fetch(*query->later, "gpm", &metrics);
    for (unsigned i = 0; i < query->count; i++) {
        char key[16];
        snprintf(key, sizeof key, "%u", query->metrics[i].id);
        query->metrics[i].code = json_object_get(metrics, key) ? OK : UNSUPPORTED;
        query->metrics[i].value = json_number_value(json_object_get(metrics, key));
    }
    return code;
}

/* A version, the sensor and the reading. */
int nvmlDeviceGetTemperatureV(handle h, unsigned fields[3]) {
    return fields[0] == 0x0100000c ? nvmlDeviceGetTemperature(h, (int)fields[1], &fields[2])
                                   : INVALID;
}

int nvmlDeviceGetComputeInstanceId(handle h, unsigned *id) {
    return fetch_scaled(h, "compute_instance", 1, id);
}

int nvmlDeviceGetTotalEnergyConsumption(handle h, uint64_t *millijoules) {
    json_t *start;
    struct timespec now;
    int code = fetch(h, "energy_mj", &start);
    double total = json_number_value(start);
    json_t *gpu = device(h);
    clock_gettime(CLOCK_MONOTONIC, &now);
    double seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9 -
                     json_number_value(json_object_get(gpu, "energy_since"));
    total += 1000 * seconds * json_number_value(json_object_get(gpu, "watts"));
    uint64_t wrap = (uint64_t)number(gpu, "energy_wrap");
    *millijoules = wrap ? (uint64_t)total % wrap : (uint64_t)total;
    return code;
}

int nvmlDeviceGetP2PStatus(handle a, handle b, int capability, int *status) {
    return capability ? UNSUPPORTED : fetch_item(a, "p2p", card_of(b), status);
}

int nvmlDeviceGetNvLinkState(handle h, unsigned link, int *active) {
    int remote;
    *active = 1;
    return fetch_item(h, "nvlinks", link, &remote);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(handle h, unsigned link, pci_info *pci) {
    int remote;
    int code = fetch_item(h, "nvlinks", link, &remote);
    if (code != OK || remote == SWITCH)
        return UNSUPPORTED;
    return nvmlDeviceGetPciInfo_v2(1 + (handle)remote * INSTANCES, pci);
}

int nvmlDeviceGetNvLinkRemoteDeviceType(handle h, unsigned link, int *type) {
    int code = fetch_item(h, "nvlinks", link, type);
    *type = *type == SWITCH ? 2 : 0;
    return code;
}

int nvmlDeviceGetMigMode(handle h, unsigned *current, unsigned *pending) {
    json_t *instances;
    *current = *pending = 1;
    return fetch(h, "mig", &instances);
}

int nvmlDeviceGetMaxMigDeviceCount(handle h, unsigned *count) {
    *count = INSTANCES - 1;
    return device(h) ? OK : INVALID;
}

int nvmlDeviceGetMigDeviceHandleByIndex(handle card, unsigned index, handle *h) {
    *h = card + 1 + index;
    return device(*h) ? OK : NOT_FOUND;
}

int nvmlDeviceGetGpuInstanceId(handle h, unsigned *id) {
    return fetch_scaled(h, "gpu_instance", 1, id);
}
#endif
