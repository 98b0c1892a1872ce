/* AMD's topology files. The input is their contents, divided by "|". Whatever they hold, no two
 * GPUs get the same UUID. */
#include "base/str.h"
#include "gpu/amd/topology.h"
#include "os/disk.h"
#include "os/path.h"

#include <string.h>

#define NODES "sys/class/kfd/kfd/topology/nodes/"

static const char *const names[] = {NODES "1/properties", NODES "2/properties",
                                    NODES "2/mem_banks/0/properties", NODES "2/gpu_id"};
static char *root;

static void remove_root(void) {
    disk_remove_tree(root, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!root) {
        root = str_format("%s/kfd.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        if (!mkdtemp(root) || atexit(remove_root) != 0)
            abort();
    }
    AUTO_FREE char *text = str_format("%.*s||||", (int)size, (const char *)data);
    char *rest = text;
    for (size_t i = 0; i < COUNT_OF(names) && rest; i++) {
        const char *content = strsep(&rest, "|");
        AUTO_FREE char *path = path_join(root, names[i]);
        AUTO_FREE char *folder = path_parent(path);
        disk_make_dirs(folder, DISK_PRIVATE_DIR, NULL);
        disk_write_file(path, content, strlen(content), DISK_PRIVATE, DISK_CACHED, NULL);
    }
    AUTO_FREE amd_topology *topology = mem_alloc(1, sizeof *topology);
    amd_topology_read(root, topology);
    if (topology->count == 2 && str_equal(topology->nodes[0].uuid, topology->nodes[1].uuid))
        abort();
    amd_topology_free(topology);
    return 0;
}
