/* What AMD's cards are, what they hold and who computes on them. */
#include "base/str.h"
#include "gpu/amd/amd.h"
#include "gpu/amd/topology.h"
#include "gpu/sheet.h"
#include "os/file.h"
#include "os/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define KFD_PROCESSES "/sys/class/kfd/kfd/proc"

enum { PROCESS_LIMIT = 1024 };

void amd_open(unsigned asks, gpu_driver *driver) {
    if (!(asks & GPU_ASK_SENSORS) && !file_exists("/sys/class/kfd"))
        return;
    const amd_topology *topology = amd_topology_here();
    if (!topology->count || !(topology->has_kfd || asks & GPU_ASK_SENSORS))
        return;
    bool opens = false;
    for (size_t i = 0; i < topology->count; i++)
        opens |= topology->nodes[i].mask_number >= 0;
    /* As in a container that was given none, which still sees the host's sysfs. */
    if (!opens || (access("/dev/kfd", R_OK | W_OK) != 0 && errno != ENOENT)) {
        STR_COPY(driver->trouble, "the AMD GPUs are closed to this user, who needs /dev/kfd and "
                                  "/dev/dri/renderD*, usually through the group `render`");
        return;
    }
    AUTO_FREE char *version = file_read_word("/sys/module/amdgpu/version");
    STR_COPY(driver->version, version);
    driver->cards = (unsigned)topology->count;
}

static const amd_node *node_of(const gpu_device *device) {
    const amd_topology *topology = amd_topology_here();
    for (size_t i = 0; i < topology->count; i++)
        if (str_equal(topology->nodes[i].uuid, device->uuid))
            return &topology->nodes[i];
    return NULL;
}

static bool has_queue_on(const char *process, int64_t gpu_id) {
    AUTO_FREE char *parent = path_join(process, "queues");
    AUTO_STRVEC queues = {0};
    file_list(parent, &queues, NULL);
    for (size_t i = 0; i < queues.count; i++) {
        AUTO_FREE char *queue = path_join(parent, queues.items[i]);
        if (amd_read_number(queue, "gpuid").value == gpu_id)
            return true;
    }
    return false;
}

/* A process has a file for every card that it knows of, so only memory or a queue shows use. */
size_t amd_processes(const gpu_device *device, gpu_process *found, size_t limit) {
    const amd_node *node = node_of(device);
    AUTO_STRVEC pids = {0};
    size_t count = 0;
    if (!node || !node->gpu_id.value || !file_list(KFD_PROCESSES, &pids, NULL))
        return 0;
    strvec_sort_natural(&pids);
    AUTO_FREE char *file = str_format("vram_%" PRId64, node->gpu_id.value);
    for (size_t i = 0; i < pids.count && count < limit && count < PROCESS_LIMIT; i++) {
        AUTO_FREE char *process = path_join(KFD_PROCESSES, pids.items[i]);
        opt_int memory = amd_read_number(process, file);
        int64_t pid = 0;
        if (number_parse_int(pids.items[i], &pid) && pid > 0 && pid <= INT32_MAX &&
            (memory.value > 0 || has_queue_on(process, node->gpu_id.value)))
            found[count++] = (gpu_process){.pid = (pid_t)pid, .memory = memory};
    }
    return count;
}

/* The card's own figure covers all of its partitions. */
static opt_int memory_in_use(const gpu_device *device, const amd_node *node) {
    if (!node->is_partition)
        return amd_read_number(node->pci, "mem_info_vram_used");
    if (!node->gpu_id.value || access(KFD_PROCESSES, R_OK) != 0)
        return (opt_int){0};
    AUTO_FREE gpu_process *processes = mem_alloc(PROCESS_LIMIT, sizeof *processes);
    int64_t sum = 0;
    for (size_t count = amd_processes(device, processes, PROCESS_LIMIT); count--;)
        if (__builtin_add_overflow(sum, processes[count].memory.value, &sum))
            return (opt_int){0};
    return known_int(sum);
}

static opt_real read_watts(const amd_node *node) {
    opt_int micro = amd_read_number(node->hwmon, "power1_average");
    micro = micro.known ? micro : amd_read_number(node->hwmon, "power1_input");
    return (opt_real){micro.known, (double)micro.value / 1e6};
}

/* The MI300 has no sensor at the chip's edge, only at its hottest spot. */
static opt_int read_celsius(const amd_node *node) {
    opt_int milli = amd_read_number(node->hwmon, "temp1_input");
    milli = milli.known ? milli : amd_read_number(node->hwmon, "temp2_input");
    return (opt_int){milli.known, milli.value / 1000};
}

gpu_sample amd_sample(const gpu_device *device, unsigned fields) {
    const amd_node *node = node_of(device);
    gpu_sample sample = {0};
    if (!node)
        return sample;
    if (fields & GPU_SAMPLE_POWER)
        sample.watts = read_watts(node);
    if (fields & GPU_SAMPLE_UTILIZATION && !node->is_partition)
        sample.utilization = amd_read_number(node->pci, "gpu_busy_percent");
    if (fields & GPU_SAMPLE_MEMORY) {
        sample.memory_used = memory_in_use(device, node);
        sample.memory_total = node->memory.known || node->is_partition
                                  ? node->memory
                                  : amd_read_number(node->pci, "mem_info_vram_total");
    }
    if (fields & GPU_SAMPLE_TEMPERATURE)
        sample.celsius = read_celsius(node);
    return sample;
}

/* Only some cards tell their product's name. */
static void read_name(const amd_node *node, gpu_device *card) {
    static const struct {
        uint64_t device_id;
        const char *model;
    } instinct[] = {
        {0x738c, "MI100"},  {0x7408, "MI250X"}, {0x740c, "MI250X/MI250"}, {0x740f, "MI210"},
        {0x74a0, "MI300A"}, {0x74a1, "MI300X"}, {0x74a2, "MI308X"},       {0x74a5, "MI325X"},
    };
    AUTO_FREE char *name = amd_read_word(node->pci, "product_name");
    for (size_t i = 0; str_is_empty(name) && i < COUNT_OF(instinct); i++)
        if (instinct[i].device_id == node->device_id) {
            free(name);
            name = str_format("AMD Instinct %s", instinct[i].model);
        }
    unsigned gfx = (unsigned)node->gfx_version;
    if (!str_is_empty(name))
        STR_COPY(card->name, name);
    else if (gfx)
        snprintf(card->name, sizeof card->name, "AMD gfx%u%x%x", gfx / 10000, gfx / 100 % 100,
                 gfx % 100);
    else
        STR_COPY(card->name, "AMD GPU");
}

/* The file has a line "ue: N" for uncorrected errors. */
static opt_int count_memory_errors(const amd_node *node) {
    AUTO_FREE char *counts = amd_read_word(node->pci, "ras/umc_err_count");
    const char *count = counts ? str_after(counts, "ue: ") : NULL;
    return count && char_is_digit(*count) ? known_int(strtoll(count, NULL, 10)) : (opt_int){0};
}

static void identify(const amd_node *node, unsigned number, gpu_device *card) {
    STR_COPY(card->uuid, node->uuid);
    STR_COPY(card->bus_id, node->bus_id);
    card->mask_number = node->mask_number;
    card->unopenable = node->mask_number < 0;
    card->is_partition = node->is_partition;
    for (const amd_node *earlier = node; node->is_partition && number--; card->board--)
        if (!str_equal((--earlier)->bus_id, node->bus_id))
            break;
}

void amd_read_card(gpu_sheet *sheet, gpu_device *card, unsigned number) {
    const amd_node *node = &amd_topology_here()->nodes[number];
    identify(node, number, card);
    if (card->health == GPU_HANGING)
        return;
    read_name(node, card);
    /* Only a processor has a north bridge. */
    AUTO_FREE char *second_rail = amd_read_word(node->hwmon, "in1_label");
    card->is_integrated = node->has_cpu || str_equal(second_rail, "vddnb");
    card->memory_is_shared = card->is_integrated;
    if (card->unopenable) {
        card->health = GPU_FORBIDDEN;
        return;
    }
    unsigned asks = sheet->question.asks;
    gpu_sample now =
        amd_sample(card, GPU_SAMPLE_MEMORY | (asks & GPU_ASK_LOAD ? GPU_SAMPLE_UTILIZATION : 0));
    card->memory_total = now.memory_total;
    card->memory_used = now.memory_used;
    card->utilization = now.utilization;
    if (asks & GPU_ASK_ERRORS)
        card->memory_errors = count_memory_errors(node);
    size_t *total = &sheet->found.process_count;
    size_t count = amd_processes(card, sheet->processes + *total, PROBE_PROCESS_LIMIT - *total);
    while (count--)
        sheet->processes[(*total)++].device = (size_t)(card - sheet->devices);
}
