/* How NVIDIA's cards are wired. They come first, so their indices are NVML's. */
#include "gpu/nvidia/nvidia.h"
#include "gpu/nvidia/nvml.h"
#include "gpu/sheet.h"

#include <limits.h>
#include <stdio.h>

enum { NVLINK_LIMIT = 36 };

typedef struct {
    nvml_device handle;
    bool answers;
    nvml_pci pci;
    bool has_pci;
    int switch_links;
} card_wiring;

static gpu_cpus read_cpus(const nvml_api *api, nvml_device handle) {
    enum { WORD_BITS = sizeof(unsigned long) * CHAR_BIT, WORDS = GPU_CPU_LIMIT / WORD_BITS };
    unsigned long words[WORDS] = {0};
    gpu_cpus cpus = {0};
    if (NVML_CALL(api, cpu_affinity, handle, WORDS, words) == NVML_OK)
        for (size_t i = 0; i < WORDS; i++)
            cpus.words[i * WORD_BITS / 64] |= (uint64_t)words[i] << i * WORD_BITS % 64;
    return cpus;
}

static void locate(const nvml_api *api, gpu_sheet *sheet, card_wiring *cards) {
    for (size_t i = 0; i < sheet->found.device_count; i++) {
        gpu_device *device = &sheet->devices[i];
        card_wiring *card = &cards[device->index];
        sheet->steps++;
        if (device->is_instance) {
            device->cpus = device[-1].cpus;
            continue;
        }
        card->answers = device->vendor == GPU_NVIDIA &&
                        (device->health == GPU_HEALTHY || device->health == GPU_SPLIT) &&
                        NVML_CALL(api, by_index, (unsigned)device->index, &card->handle) == NVML_OK;
        if (!card->answers)
            continue;
        card->has_pci = NVML_CALL(api, pci, card->handle, &card->pci) == NVML_OK;
        if (card->has_pci)
            snprintf(device->bus_id, sizeof device->bus_id, "%04x:%02x:%02x.0", card->pci.domain,
                     card->pci.bus, card->pci.device);
        /* A lone card has the whole host to itself, and this call is a slow one. */
        if (sheet->found.card_count > 1)
            device->cpus = read_cpus(api, card->handle);
    }
}

static bool is_at(const card_wiring *card, const nvml_pci *address) {
    return card->has_pci && card->pci.domain == address->domain && card->pci.bus == address->bus &&
           card->pci.device == address->device;
}

static bool leads_to_switch(const nvml_api *api, nvml_device handle, unsigned link,
                            const nvml_pci *remote) {
    enum { TYPE_SWITCH = 2, VENDOR_NVIDIA = 0x10de };
    int type = 0;
    if (NVML_CALL(api, nvlink_remote_type, handle, link, &type) == NVML_OK)
        return type == TYPE_SWITCH;
    /* Drivers without that call knew two models of switch. */
    unsigned model = remote->device_id >> 16;
    return (remote->device_id & 0xffff) == VENDOR_NVIDIA && (model == 0x1ac2 || model == 0x1af1);
}

static void count_nvlinks(const nvml_api *api, gpu_sheet *sheet, card_wiring *cards, size_t from) {
    size_t count = sheet->found.card_count;
    nvml_device handle = cards[from].handle;
    for (unsigned link = 0; link < NVLINK_LIMIT; link++) {
        int active = 0;
        nvml_pci remote = {0};
        if (NVML_CALL(api, nvlink_state, handle, link, &active) != NVML_OK || !active)
            continue;
        bool located = NVML_CALL(api, nvlink_remote, handle, link, &remote) == NVML_OK;
        if (leads_to_switch(api, handle, link, &remote))
            cards[from].switch_links++;
        else
            for (size_t to = from + 1; located && to < count; to++)
                sheet->links[from * count + to].direct_links += is_at(&cards[to], &remote);
    }
}

static gpu_path read_path(const nvml_api *api, nvml_device a, nvml_device b) {
    int level = 0;
    if (NVML_CALL(api, common_ancestor, a, b, &level) != NVML_OK || level < 0 || level > 50)
        return GPU_PATH_UNKNOWN;
    return (gpu_path)(GPU_PATH_BOARD - level / 10);
}

static gpu_peer read_peer(const nvml_api *api, nvml_device from, nvml_device to) {
    enum { CAPABILITY_READ = 0, LAST_REASON = 5 };
    int status = 0;
    if (NVML_CALL(api, peer_status, from, to, CAPABILITY_READ, &status) != NVML_OK || status < 0 ||
        status > LAST_REASON)
        return GPU_PEER_UNKNOWN;
    return (gpu_peer)(GPU_PEER_OK + status);
}

static void read_pair(const nvml_api *api, const card_wiring *a, const card_wiring *b,
                      gpu_link *link) {
    link->direct_links += a->switch_links < b->switch_links ? a->switch_links : b->switch_links;
    link->path = read_path(api, a->handle, b->handle);
    link->peer = read_peer(api, a->handle, b->handle);
    if (link->peer == GPU_PEER_OK)
        link->peer = read_peer(api, b->handle, a->handle);
}

void nvidia_read_links(gpu_sheet *sheet, unsigned first) {
    const nvml_api *api = nvml_calls();
    size_t count = sheet->found.card_count;
    card_wiring cards[GPU_CARD_LIMIT] = {0};
    locate(api, sheet, cards);
    for (size_t a = first; count > 1 && a < count; a++) {
        sheet->steps++;
        if (cards[a].answers)
            count_nvlinks(api, sheet, cards, a);
    }
    for (size_t a = first; a < count; a++)
        for (size_t b = a + 1; cards[a].answers && b < count; b++) {
            sheet->steps++;
            if (cards[b].answers)
                read_pair(api, &cards[a], &cards[b], &sheet->links[a * count + b]);
            sheet->links[b * count + a] = sheet->links[a * count + b];
        }
}
