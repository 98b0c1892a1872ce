/* Records the versions of the trainer's packages in each attempt's folder, for `diff`. */
#include "launch/packages.h"
#include "base/str.h"
#include "launch/setup.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "store/store.h"
#include "supervisor/duty.h"

typedef struct {
    int64_t attempt; /* the last one that needs nothing more */
} recorder;

static void *open_duty(supervisor *sup) {
    (void)sup;
    return mem_alloc(1, sizeof(recorder));
}

static void record(const attempt_spec *spec, const char *search_path, const char *path) {
    AUTO_STRVEC folders = {0};
    AUTO_BUFFER text = {0};
    packages_find_folders(spec, search_path, &folders);
    if (!folders.count)
        return;
    /* A way through the attempt's mirror will not outlast it. */
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *real = path_canonical(folders.items[i]);
        str_replace(&folders.items[i], real);
    }
    AUTO_JSON *stored = json_object();
    jsonx_set(stored, "folders", jsonx_texts(&folders));
    jsonx_set(stored, "packages", packages_list(&folders));
    jsonx_dump(&text, stored);
    disk_write_file(path, text.data, text.length, DISK_PRIVATE, DISK_CACHED, NULL);
}

/* With trainer.setup it waits for the PATH that the set-up leaves. */
static void tick(void *self, supervisor *sup) {
    recorder *r = self;
    const run_attempt *last = run_state_last_attempt(supervisor_state(sup));
    if (!last || r->attempt == last->number)
        return;
    const char *run_dir = supervisor_run(sup)->dir;
    AUTO_FREE char *attempt_dir = store_attempt_dir(run_dir, last->number);
    AUTO_FREE char *node_dir = store_node_dir(run_dir, last->number, 0);
    AUTO_FREE char *report = path_join(node_dir, SETUP_PATH_REPORT);
    AUTO_FREE char *path = path_join(attempt_dir, "packages.json");
    AUTO_FREE char *left = file_read_word(report);
    bool awaits_setup =
        settings_text(supervisor_resolved(sup), "trainer.setup") && !(left && *left);
    if (awaits_setup && !last->ended.known)
        return;
    r->attempt = last->number;
    AUTO_SPEC spec = {0};
    if (awaits_setup || last->decided || file_exists(path) ||
        !run_read_spec(run_dir, last->number, &spec, NULL))
        return;
    const char *given = left ? left : strvec_lookup(&spec.env, "PATH");
    record(&spec, given ? given : getenv("PATH"), path);
}

static bool settle(void *self, supervisor *sup) {
    tick(self, sup);
    return true;
}

const duty duty_packages = {.open = open_duty, .tick = tick, .settle = settle, .close = duty_free};
