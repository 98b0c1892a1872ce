/* A file that a trainer wrote, tested for scores under each kind of name. */
#include "history/score_file_test.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/path.h"

#include <stdint.h>

static char *root;

static void remove_root(void) {
    disk_remove_tree(root, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"a.csv", "a.jsonl", "a.txt"};
    if (!root) {
        root = str_format("%s/scores.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        if (!mkdtemp(root) || atexit(remove_root) != 0)
            abort();
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = path_join(root, names[i]);
        if (!disk_write_file(path, data, size, DISK_PRIVATE, DISK_CACHED, NULL) ||
            score_file_test(path) == SCORE_FILE_EVENTS)
            abort();
    }
    return 0;
}
