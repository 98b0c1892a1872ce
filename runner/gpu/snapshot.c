#include "gpu/snapshot.h"

#include "base/str.h"
#include "os/proc.h"

#include <stdio.h>
#include <string.h>

void gpu_snapshot_free(gpu_snapshot *snapshot) {
    free(snapshot->devices);
    free(snapshot->processes);
    free(snapshot->links);
    *snapshot = (gpu_snapshot){0};
}

const gpu_device *gpu_find(const gpu_snapshot *snapshot, const char *uuid) {
    for (size_t i = 0; *uuid && i < snapshot->device_count; i++)
        if (str_equal(snapshot->devices[i].uuid, uuid))
            return &snapshot->devices[i];
    return NULL;
}

const gpu_device *gpu_card(const gpu_snapshot *snapshot, int index) {
    for (size_t i = 0; i < snapshot->device_count; i++)
        if (snapshot->devices[i].index == index)
            return &snapshot->devices[i];
    return NULL;
}

gpu_link gpu_link_between(const gpu_snapshot *snapshot, int a, int b) {
    size_t cards = snapshot->card_count;
    if (!snapshot->links || (size_t)a >= cards || (size_t)b >= cards)
        return (gpu_link){0};
    return snapshot->links[(size_t)a * cards + (size_t)b];
}

uint64_t gpu_hanging_cards(const gpu_snapshot *snapshot) {
    uint64_t cards = 0;
    for (size_t i = 0; i < snapshot->device_count; i++)
        if (snapshot->devices[i].health == GPU_HANGING)
            cards |= (uint64_t)1 << snapshot->devices[i].index;
    return cards;
}

void gpu_snapshot_inherit_links(gpu_snapshot *later, gpu_snapshot *earlier) {
    if (later->links || later->card_count != earlier->card_count)
        return;
    later->links = TAKE(earlier->links);
    for (size_t i = 0; i < later->device_count; i++) {
        gpu_device *device = &later->devices[i];
        const gpu_device *card = gpu_card(earlier, device->index);
        if (card) {
            device->cpus = card->cpus;
            device->memory_errors = card->memory_errors;
            STR_COPY(device->bus_id, card->bus_id);
        }
    }
}

short_text gpu_label(const gpu_device *device) {
    short_text label;
    if (device->is_instance)
        snprintf(label.text, sizeof label.text, "%d:%d", device->index, device->instance);
    else
        snprintf(label.text, sizeof label.text, "%d", device->index);
    return label;
}

const char *gpu_health_name(gpu_health health) {
    static const char *const names[] = {
        [GPU_HEALTHY] = "healthy",     [GPU_SPLIT] = "mig",       [GPU_LOST] = "lost",
        [GPU_FORBIDDEN] = "forbidden", [GPU_HANGING] = "hanging",
    };
    return names[health];
}

short_text gpu_link_name(gpu_link link) {
    /* nvidia-smi has no word of its own for two GPUs on one board. */
    static const char *const paths[] = {
        [GPU_PATH_UNKNOWN] = "?", [GPU_PATH_SYS] = "SYS", [GPU_PATH_NODE] = "NODE",
        [GPU_PATH_PHB] = "PHB",   [GPU_PATH_PXB] = "PXB", [GPU_PATH_PIX] = "PIX",
        [GPU_PATH_BOARD] = "PIX",
    };
    short_text name;
    if (!link.direct_links)
        STR_COPY(name.text, paths[link.path]);
    else if (link.fabric == GPU_AMD)
        STR_COPY(name.text, "XGMI");
    else
        snprintf(name.text, sizeof name.text, "NV%d", link.direct_links);
    return name;
}

static void copy_between(const buffer *text, const char *before, const char *after,
                         gpu_process *process) {
    const char *end = buffer_text(text) + text->length;
    for (const char *at = buffer_text(text);
         (at = memmem(at, (size_t)(end - at), before, strlen(before)));) {
        at += strlen(before);
        size_t length = strcspn(at, "/\n ");
        if (length < sizeof process->run && str_starts_with(at + length, after))
            str_copy(process->run, length + 1, at);
    }
}

/* A container descends from its engine. Anyone can see that it has a run's folder mounted. Its
 * variables are closed to other users, and reading them waits for a process that is stuck. */
static void find_run(gpu_process *process, char state) {
    enum { LIMIT = 1 << 20 };
    AUTO_BUFFER mounts = {0};
    AUTO_BUFFER variables = {0};
    proc_read_file(process->pid, "mountinfo", LIMIT, &mounts);
    copy_between(&mounts, "/runs/", "/attempts/", process);
    if (!*process->run && state != 'D' &&
        proc_read_file(process->pid, "environ", LIMIT, &variables) &&
        memmem(buffer_text(&variables), variables.length,
               "RUNNER_GPU_UUIDS=", strlen("RUNNER_GPU_UUIDS=")))
        copy_between(&variables, "RUNNER_RUN_ID=", "", process);
}

void gpu_process_identify(gpu_process *process) {
    proc_info info;
    process->visible = proc_user(process->pid, &process->user) && proc_inspect(process->pid, &info);
    if (!process->visible)
        return;
    STR_COPY(process->name, info.name);
    /* Only for one that a driver has listed. */
    if (process->memory.known)
        find_run(process, info.state);
    for (size_t i = 0; i < COUNT_OF(process->ancestors) && info.parent > 0; i++) {
        process->ancestors[i] = info.parent;
        if (!proc_inspect(info.parent, &info))
            break;
    }
}

bool gpu_process_computes(const gpu_process *process) {
    /* These keep a compute context without working. The kernel cuts names to 15 bytes. */
    static const char *const bystanders[] = {
        "Xorg", "Xwayland", "gnome-shell", "kwin_wayland", "gnome-remote-de", "nvidia-cuda-mps",
        NULL};
    return !process->graphics && !str_is_one_of(process->name, bystanders);
}

bool gpu_process_descends_from(const gpu_process *process, pid_t ancestor) {
    for (size_t i = 0; i < COUNT_OF(process->ancestors) && process->ancestors[i]; i++)
        if (process->ancestors[i] == ancestor)
            return true;
    return process->visible && process->pid == ancestor;
}

bool gpu_memory_is_occupied(const gpu_device *device) {
    /* The driver's own share grows with the card: about 480 MiB on one of 80 GiB. */
    int64_t allowance = ((int64_t)1 << 30) + device->memory_total.value / 128;
    return !device->memory_is_shared && device->memory_used.known &&
           device->memory_used.value > allowance;
}

int64_t gpu_memory_taken(const gpu_snapshot *snapshot, size_t position) {
    const gpu_device *device = &snapshot->devices[position];
    if (!device->memory_is_shared)
        return device->memory_used.value;
    int64_t taken = 0;
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (snapshot->processes[i].device == position &&
            __builtin_add_overflow(taken, snapshot->processes[i].memory.value, &taken))
            return INT64_MAX;
    return taken;
}

bool gpu_is_suspect(const gpu_device *device) {
    return device->faults > 0 || device->memory_errors.value > 0;
}

size_t gpu_count_cards(const gpu_snapshot *snapshot, gpu_vendor_id vendor) {
    size_t count = 0;
    for (size_t i = 0; i < snapshot->device_count; i++)
        count += snapshot->devices[i].vendor == vendor && !snapshot->devices[i].is_instance;
    return count;
}

static bool has_cpu(const gpu_cpus *cpus, size_t cpu) {
    return cpu < GPU_CPU_LIMIT && (cpus->words[cpu / 64] >> cpu % 64 & 1);
}

void gpu_cpus_format(const gpu_cpus *cpus, buffer *out) {
    const char *separator = "";
    for (size_t cpu = 0; cpu < GPU_CPU_LIMIT; cpu++) {
        if (!has_cpu(cpus, cpu))
            continue;
        size_t first = cpu;
        while (has_cpu(cpus, cpu + 1))
            cpu++;
        buffer_addf(out, "%s%zu", separator, first);
        if (cpu > first)
            buffer_addf(out, "-%zu", cpu);
        separator = ",";
    }
}

bool gpu_cpus_parse(const char *text, gpu_cpus *cpus) {
    gpu_cpus found = {0};
    while (char_is_digit(*text)) {
        char *end = NULL;
        unsigned long first = strtoul(text, &end, 10);
        unsigned long last = first;
        if (*end == '-' && char_is_digit(end[1]))
            last = strtoul(end + 1, &end, 10);
        if (last < first || last >= GPU_CPU_LIMIT)
            return false;
        for (unsigned long cpu = first; cpu <= last; cpu++)
            found.words[cpu / 64] |= (uint64_t)1 << cpu % 64;
        if (!*end) {
            *cpus = found;
            return true;
        }
        if (*end != ',')
            return false;
        text = end + 1;
    }
    return false;
}
