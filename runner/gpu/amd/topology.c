#include "gpu/amd/topology.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PROPERTIES_LIMIT = 16 << 10, SCAN_TRIES = 3 };

bool amd_read_properties(const char *folder, buffer *text) {
    AUTO_FREE char *path = path_join(folder, "properties");
    return file_read(path, PROPERTIES_LIMIT, text, NULL);
}

static const char *find_property(const buffer *text, const char *name) {
    for (const char *line = buffer_text(text); *line; line += strspn(line, "\n")) {
        const char *rest = str_after(line, name);
        if (rest && *rest == ' ' && char_is_digit(rest[1]))
            return rest + 1;
        line += strcspn(line, "\n");
    }
    return NULL;
}

uint64_t amd_property(const buffer *text, const char *name) {
    const char *value = find_property(text, name);
    return value ? strtoull(value, NULL, 10) : 0;
}

char *amd_read_word(const char *folder, const char *name) {
    AUTO_FREE char *path = folder ? path_join(folder, name) : NULL;
    return path ? file_read_word(path) : NULL;
}

opt_int amd_read_number(const char *folder, const char *name) {
    AUTO_FREE char *word = amd_read_word(folder, name);
    int64_t value = 0;
    return word && number_parse_int(word, &value) && value >= 0 ? known_int(value) : (opt_int){0};
}

static void list_paths(const char *folder, strvec *paths) {
    AUTO_STRVEC names = {0};
    file_list(folder, &names, NULL);
    strvec_sort_natural(&names);
    for (size_t i = 0; i < names.count; i++)
        strvec_adopt(paths, path_join(folder, names.items[i]));
}

/* The sensors' folders of all cards, each followed by its card's PCI folder. */
static void list_sensors(const char *root, strvec *pairs) {
    AUTO_FREE char *class = str_format("%s/sys/class/hwmon", root);
    AUTO_STRVEC folders = {0};
    list_paths(class, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *driver = amd_read_word(folders.items[i], "name");
        if (!str_equal(driver, "amdgpu"))
            continue;
        AUTO_FREE char *link = path_join(folders.items[i], "device");
        strvec_add(pairs, folders.items[i]);
        strvec_adopt(pairs, path_canonical(link));
    }
}

static char *find_sensors(const amd_node *node, const strvec *pairs) {
    for (size_t i = 0; i < pairs->count; i += 2)
        if (str_equal(path_name(pairs->items[i + 1]), node->bus_id))
            return str_dup(pairs->items[i]);
    AUTO_FREE char *own = path_join(node->pci, "hwmon");
    AUTO_STRVEC folders = {0};
    list_paths(own, &folders);
    return folders.count ? str_dup(folders.items[0]) : NULL;
}

static opt_int read_memory(const char *folder, const buffer *properties) {
    AUTO_FREE char *bank = path_join(folder, "mem_banks/0");
    AUTO_BUFFER text = {0};
    uint64_t bytes = amd_read_properties(bank, &text) ? amd_property(&text, "size_in_bytes")
                                                      : amd_property(properties, "local_mem_size");
    return bytes && bytes <= INT64_MAX ? known_int((int64_t)bytes) : (opt_int){0};
}

/* ROCm's own name for the first partition, and so for a whole card. */
static void name_node(amd_node *node) {
    int length = node->serial
                     ? snprintf(node->uuid, sizeof node->uuid, "GPU-%016" PRIx64, node->serial)
                     : snprintf(node->uuid, sizeof node->uuid, "GPU-pci-%s", node->bus_id);
    if (node->function)
        snprintf(node->uuid + length, sizeof node->uuid - (size_t)length, "-%u", node->function);
}

/* Only a card's first partition has a render node that leads to its PCI folder. */
static char *find_pci_folder(const char *root, const amd_node *node, uint64_t render) {
    AUTO_FREE char *by_bus = str_format("%s/sys/bus/pci/devices/%s", root, node->bus_id);
    AUTO_FREE char *by_render =
        str_format("%s/sys/class/drm/renderD%" PRIu64 "/device", root, render);
    return (node->function || !file_is_dir(by_render)) && file_is_dir(by_bus) ? TAKE(by_bus)
                                                                              : TAKE(by_render);
}

/* Returns whether this user may open it. access() heeds a device cgroup, and wakes no card. */
static bool read_node(const char *root, const char *folder, const buffer *text, amd_node *node) {
    uint64_t location = amd_property(text, "location_id");
    uint64_t render = amd_property(text, "drm_render_minor");
    *node = (amd_node){
        .folder = str_dup(folder),
        .gpu_id = amd_read_number(folder, "gpu_id"),
        .serial = amd_property(text, "unique_id"),
        .device_id = amd_property(text, "device_id"),
        .gfx_version = amd_property(text, "gfx_target_version"),
        .function = location & 7,
        .memory = read_memory(folder, text),
        .has_cpu = amd_property(text, "cpu_cores_count") > 0,
        .lists_peers = find_property(text, "p2p_links_count") != NULL,
    };
    number_parse_int(path_name(folder), &node->node);
    snprintf(node->bus_id, sizeof node->bus_id, "%04x:%02x:%02x.0",
             (unsigned)amd_property(text, "domain"), (unsigned)(location >> 8 & 0xff),
             (unsigned)(location >> 3 & 0x1f));
    name_node(node);
    node->pci = find_pci_folder(root, node, render);
    AUTO_FREE char *device = str_format("%s/dev/dri/renderD%" PRIu64, root, render);
    return access(device, R_OK | W_OK) == 0;
}

/* A device cgroup makes the files of the nodes that it closes unreadable. ROCm skips those too. */
static void read_kfd_nodes(const char *root, const char *kfd, amd_topology *topology) {
    AUTO_FREE char *parent = path_join(kfd, "nodes");
    AUTO_STRVEC folders = {0};
    int usable = 0;
    list_paths(parent, &folders);
    topology->has_kfd = folders.count > 0;
    for (size_t i = 0; i < folders.count && topology->count < GPU_CARD_LIMIT; i++) {
        AUTO_BUFFER text = {0};
        if (!amd_read_properties(folders.items[i], &text) || !amd_property(&text, "simd_count"))
            continue;
        amd_node *node = &topology->nodes[topology->count++];
        bool opens = read_node(root, folders.items[i], &text, node);
        node->mask_number = opens ? usable++ : -1;
    }
}

static void read_sensor_nodes(const strvec *pairs, amd_topology *topology) {
    for (size_t i = 0; i < pairs->count && topology->count < GPU_CARD_LIMIT; i += 2) {
        amd_node *node = &topology->nodes[topology->count++];
        *node = (amd_node){.pci = str_dup(pairs->items[i + 1]), .node = (int64_t)i};
        AUTO_FREE char *serial = amd_read_word(node->pci, "unique_id");
        node->serial = serial ? strtoull(serial, NULL, 16) : 0;
        STR_COPY(node->bus_id, path_name(node->pci));
        name_node(node);
    }
}

static int by_address(const void *left, const void *right) {
    const amd_node *a = left;
    const amd_node *b = right;
    int order = strcmp(a->bus_id, b->bus_id);
    order = order ? order : (int)a->function - (int)b->function;
    return order ? order : (a->node > b->node) - (a->node < b->node);
}

static bool are_siblings(const amd_node *a, const amd_node *b) {
    return a->serial == b->serial && str_equal(a->bus_id, b->bus_id);
}

/* Reservations go by UUID, so two nodes must never have the same, whatever their files say. */
static void keep_unique(amd_topology *topology, size_t i) {
    amd_node *node = &topology->nodes[i];
    size_t length = strlen(node->uuid);
    for (size_t k = 0; k < i; k++)
        if (str_equal(topology->nodes[k].uuid, node->uuid))
            snprintf(node->uuid + length, sizeof node->uuid - length, "-n%" PRId64, node->node);
}

static bool is_partition(const amd_topology *topology, size_t i) {
    const amd_node *node = &topology->nodes[i];
    const amd_node *next = i + 1 < topology->count ? node + 1 : NULL;
    AUTO_FREE char *mode = amd_read_word(node->pci, "current_compute_partition");
    return node->function || (i && are_siblings(node, node - 1)) ||
           (next && are_siblings(node, next)) ||
           (mode && str_ends_with(mode, "PX") && !str_equal(mode, "SPX"));
}

void amd_topology_read(const char *root, amd_topology *topology) {
    AUTO_FREE char *kfd = str_format("%s/sys/class/kfd/kfd/topology", root);
    *topology = (amd_topology){0};
    /* The nodes are numbered anew when a card is partitioned. */
    for (int try = 0; try < SCAN_TRIES; try++) {
        opt_int generation = amd_read_number(kfd, "generation_id");
        amd_topology_free(topology);
        read_kfd_nodes(root, kfd, topology);
        if (amd_read_number(kfd, "generation_id").value == generation.value)
            break;
    }
    AUTO_STRVEC sensors = {0};
    list_sensors(root, &sensors);
    if (!topology->has_kfd)
        read_sensor_nodes(&sensors, topology);
    qsort(topology->nodes, topology->count, sizeof *topology->nodes, by_address);
    for (size_t i = 0; i < topology->count; i++) {
        amd_node *node = &topology->nodes[i];
        keep_unique(topology, i);
        node->hwmon = find_sensors(node, &sensors);
        node->is_partition = is_partition(topology, i);
        node->mask_number = topology->has_kfd ? node->mask_number : (int)i;
    }
}

void amd_topology_free(amd_topology *topology) {
    for (size_t i = 0; i < topology->count; i++) {
        free(topology->nodes[i].folder);
        free(topology->nodes[i].pci);
        free(topology->nodes[i].hwmon);
    }
    topology->count = 0;
}

const amd_topology *amd_topology_here(void) {
    static amd_topology *here;
    if (!here) {
        here = mem_alloc(1, sizeof *here);
        amd_topology_read("", here);
    }
    return here;
}
