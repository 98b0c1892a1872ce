/* How AMD's cards are wired, from the links of KFD's nodes. */
#include "base/str.h"
#include "gpu/amd/amd.h"
#include "gpu/amd/topology.h"
#include "gpu/sheet.h"
#include "os/file.h"
#include "os/path.h"

enum { TYPE_XGMI = 11, FLAG_NO_PEER_DMA = 16 };
/* A link's worth of bandwidth in MB/s, and how many the inside of a card is reckoned as. */
enum { XGMI_BANDWIDTH = 50000, LINKS_WITHIN_CARD = 16 };

/* What one GPU's files say of its ways to the others, by their place in the topology. */
typedef struct {
    gpu_link to[GPU_CARD_LIMIT];
    opt_int cpu; /* the nearest node that is no GPU */
    uint64_t cpu_weight;
} wiring;

static void add_link(const amd_topology *topology, const buffer *text, wiring *found) {
    uint64_t target = amd_property(text, "node_to");
    for (size_t i = 0; i < topology->count; i++) {
        if ((uint64_t)topology->nodes[i].node != target)
            continue;
        gpu_link *link = &found->to[i];
        link->peer =
            amd_property(text, "flags") & FLAG_NO_PEER_DMA ? GPU_PEER_UNSUPPORTED : GPU_PEER_OK;
        /* A way through other cards of the group has no bandwidth of its own, and still counts. */
        uint64_t links = 1 + amd_property(text, "max_bandwidth") / XGMI_BANDWIDTH;
        if (amd_property(text, "type") == TYPE_XGMI)
            link->direct_links = links < LINKS_WITHIN_CARD ? (int)links : LINKS_WITHIN_CARD - 1;
        return;
    }
    AUTO_FREE char *folder =
        str_format("%s/../%llu", topology->nodes[0].folder, (unsigned long long)target);
    AUTO_BUFFER node = {0};
    uint64_t weight = amd_property(text, "weight");
    if ((!found->cpu.known || weight < found->cpu_weight) && amd_read_properties(folder, &node) &&
        !amd_property(&node, "simd_count")) {
        found->cpu = known_int((int64_t)(target & INT32_MAX));
        found->cpu_weight = weight;
    }
}

static void read_wiring(const amd_topology *topology, const amd_node *node, wiring *found) {
    static const char *const kinds[] = {"p2p_links", "io_links"};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        AUTO_FREE char *parent = path_join(node->folder, kinds[kind]);
        AUTO_STRVEC names = {0};
        file_list(parent, &names, NULL);
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *folder = path_join(parent, names.items[i]);
            AUTO_BUFFER text = {0};
            if (amd_read_properties(folder, &text))
                add_link(topology, &text, found);
        }
    }
}

static gpu_link join(const amd_topology *topology, const wiring *all, size_t a, size_t b) {
    const amd_node *nodes = topology->nodes;
    gpu_link link = all[a].to[b];
    link.fabric = GPU_AMD;
    if (link.peer == GPU_PEER_OK)
        link.peer = all[b].to[a].peer;
    if (!link.peer && nodes[a].lists_peers)
        link.peer = GPU_PEER_UNSUPPORTED;
    if (all[a].cpu.known && all[b].cpu.known)
        link.path = all[a].cpu.value == all[b].cpu.value ? GPU_PATH_NODE : GPU_PATH_SYS;
    if (nodes[a].is_partition && str_equal(nodes[a].bus_id, nodes[b].bus_id)) {
        link.path = GPU_PATH_BOARD;
        link.direct_links = LINKS_WITHIN_CARD;
    }
    return link;
}

void amd_read_links(gpu_sheet *sheet, unsigned first) {
    const amd_topology *topology = amd_topology_here();
    size_t cards = sheet->found.card_count;
    size_t count = topology->count < cards - first ? topology->count : cards - first;
    if (!topology->has_kfd)
        return;
    AUTO_FREE wiring *all = mem_alloc(count, sizeof *all);
    for (size_t a = 0; a < count; a++) {
        sheet->steps++;
        read_wiring(topology, &topology->nodes[a], &all[a]);
    }
    for (size_t a = 0; a < count; a++)
        for (size_t b = a + 1; b < count; b++)
            sheet->links[(first + a) * cards + first + b] =
                sheet->links[(first + b) * cards + first + a] = join(topology, all, a, b);
    for (size_t i = 0; cards > 1 && i < sheet->found.device_count; i++) {
        gpu_device *device = &sheet->devices[i];
        if (device->vendor != GPU_AMD)
            continue;
        AUTO_FREE char *cpus =
            amd_read_word(topology->nodes[(unsigned)device->index - first].pci, "local_cpulist");
        if (cpus)
            gpu_cpus_parse(cpus, &device->cpus);
    }
}
