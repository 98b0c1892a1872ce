#include "gpu/peer.h"

#include "base/str.h"
#include "gpu/pci.h"
#include "gpu/vendor.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    const gpu_device *a, *b;
    gpu_link link;
    pci_pair pci;
} card_pair;

static const char *reason_of(gpu_peer peer) {
    static const char *const reasons[] = {
        [GPU_PEER_NO_CHIPSET] = "chipset not supported",
        [GPU_PEER_NO_GPU] = "GPU not supported",
        [GPU_PEER_NO_TOPOLOGY] = "I/O hub topology not supported",
        [GPU_PEER_DISABLED] = "disabled by a registry key",
        [GPU_PEER_UNSUPPORTED] = "not supported",
    };
    return reasons[peer];
}

/* The switches that the driver trusts to pass traffic between GPUs. */
static bool is_listed_switch(pci_id id) {
    enum { PLX = 0x10b5, MICROSEMI = 0x11f8, MELLANOX = 0x15b3, NVIDIA = 0x10de };
    unsigned family = id.device >> 8;
    return (id.vendor == PLX && (family == 0x87 || family == 0x97)) ||
           (id.vendor == MICROSEMI && (family == 0x85 || family == 0x40)) ||
           (id.vendor == MELLANOX && id.device == 0x1976) || id.vendor == NVIDIA;
}

static bool is_switched_off(const card_pair *p) {
    return p->link.peer == GPU_PEER_DISABLED;
}

static bool is_split(const card_pair *p) {
    return p->a->health == GPU_SPLIT || p->b->health == GPU_SPLIT;
}

static bool chips_differ(const card_pair *p) {
    return p->pci.ends[0].device != p->pci.ends[1].device || !str_equal(p->a->name, p->b->name);
}

static bool is_consumer_card(const card_pair *p) {
    return strstr(p->a->name, "GeForce RTX") || strstr(p->a->name, "TITAN RTX");
}

static bool model_lacks_it(const card_pair *p) {
    return p->link.peer == GPU_PEER_NO_GPU;
}

static bool hubs_differ(const card_pair *p) {
    return p->link.peer == GPU_PEER_NO_TOPOLOGY || p->link.path == GPU_PATH_SYS;
}

static bool shares_switch(const card_pair *p) {
    return p->link.path >= GPU_PATH_PXB;
}

static bool switch_is_unlisted(const card_pair *p) {
    return shares_switch(p) && p->pci.shared_switch.vendor &&
           !is_listed_switch(p->pci.shared_switch);
}

static bool iommu_translates(const card_pair *p) {
    return p->pci.iommu_translates;
}

static bool acs_isolates(const card_pair *p) {
    return shares_switch(p) && p->pci.separate_groups;
}

#define ACS_CURE                                                                                   \
    "as root, look for ReqRedir+ under ACSCtl in `lspci -vvv`, and turn ACS off in the firmware"
#define IOMMU_CURE "boot with iommu=pt, or turn the IOMMU (VT-d, AMD-Vi) off in the firmware"

/* The first that applies is taken; the last applies always. */
static const struct {
    bool (*applies)(const card_pair *);
    const char *cause, *cure;
} CAUSES[] = {
    {is_switched_off, "a driver option turns peer access off",
     "take it out of NVreg_RegistryDwords in /etc/modprobe.d and reload the driver"},
    {is_split, "a card in MIG mode has no peer access",
     "turn MIG off with `nvidia-smi -i N -mig 0`, as root"},
    {chips_differ, "the two are different chips", "keep each run to cards of one model"},
    {is_consumer_card, "GeForce RTX cards have no peer access over PCIe",
     "fit an NVLink bridge to 20 and 30 series cards that take one; later ones have no cure"},
    {model_lacks_it, "this model of GPU has no peer access", "none; copies go through host memory"},
    {hubs_differ, "they hang off different CPU sockets or I/O hubs, and share no NVLink",
     "keep each run to one side, or move the cards to slots of one socket"},
    {switch_is_unlisted, "the driver does not know the PCIe switch that they share",
     "try a newer driver, or keep each run to pairs that have peer access"},
    {iommu_translates, "the IOMMU translates their addresses", IOMMU_CURE},
    {acs_isolates, "ACS on their switch sends traffic through the CPU (their IOMMU groups differ)",
     ACS_CURE},
    {shares_switch,
     "the driver does not know the PCIe switch that they share, or ACS on it redirects traffic",
     "try a newer driver; " ACS_CURE},
    {NULL, "the driver does not trust the host bridge between them",
     "try a newer driver, or put the cards under one PCIe switch"},
};

static void add_fault(gpu_peer_report *report, const card_pair *pair) {
    size_t row = 0;
    while (CAUSES[row].applies && !CAUSES[row].applies(pair))
        row++;
    gpu_peer_fault found = {.reason = reason_of(pair->link.peer), .cure = CAUSES[row].cure};
    STR_COPY(found.cause, CAUSES[row].cause);
    if (CAUSES[row].applies == switch_is_unlisted)
        snprintf(found.cause, sizeof found.cause, "%s (%04x:%04x)", CAUSES[row].cause,
                 pair->pci.shared_switch.vendor, pair->pci.shared_switch.device);
    const gpu_vendor *vendor = gpu_vendor_of(pair->a->vendor);
    if (vendor->peer_cause) {
        STR_COPY(found.cause, vendor->peer_cause);
        found.cure = vendor->peer_cure;
    }
    size_t i = 0;
    while (i < report->fault_count && !(report->faults[i].reason == found.reason &&
                                        str_equal(report->faults[i].cause, found.cause)))
        i++;
    if (i == report->fault_count)
        *ARRAY_ADD(report->faults, report->fault_count) = found;
    int *indices = *ARRAY_ADD(report->faults[i].pairs, report->faults[i].pair_count);
    indices[0] = pair->a->index;
    indices[1] = pair->b->index;
}

gpu_peer_report gpu_peer_diagnose(const gpu_snapshot *snapshot, const char *pci_devices) {
    enum { PCIE_PEER_LIMIT = 8 };
    gpu_peer_report report = {0};
    bool translated = false;
    bool crowded = false;
    for (int a = 0; a < (int)snapshot->card_count; a++) {
        int pcie_peers = 0;
        for (int b = a + 1; b < (int)snapshot->card_count; b++) {
            card_pair pair = {gpu_card(snapshot, a), gpu_card(snapshot, b),
                              .link = gpu_link_between(snapshot, a, b)};
            if (!pair.link.peer || (pair.link.peer == GPU_PEER_OK && pair.link.direct_links))
                continue;
            pair.pci = pci_inspect_pair(pci_devices, pair.a->bus_id, pair.b->bus_id);
            if (pair.link.peer != GPU_PEER_OK) {
                add_fault(&report, &pair);
                continue;
            }
            translated |= pair.pci.iommu_translates;
            crowded |= gpu_vendor_of(pair.a->vendor)->has_cuda && ++pcie_peers > PCIE_PEER_LIMIT;
        }
    }
    if (translated)
        strvec_add(&report.cautions, "the IOMMU translates addresses, which on bare metal can make "
                                     "peer copies over PCIe hang or go astray: " IOMMU_CURE);
    if (crowded)
        strvec_add(&report.cautions, "without NVSwitch a GPU can have eight peers at a time: keep "
                                     "each run to nine GPUs or fewer");
    return report;
}

void gpu_peer_report_free(gpu_peer_report *report) {
    for (size_t i = 0; i < report->fault_count; i++)
        free(report->faults[i].pairs);
    free(report->faults);
    strvec_free(&report->cautions);
    *report = (gpu_peer_report){0};
}
