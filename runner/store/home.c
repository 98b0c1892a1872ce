/* Where the runs are kept. */
#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"
#include "os/proc.h"
#include "os/volume.h"
#include "store/store.h"

#include <string.h>
#include <zlib.h>

static struct { char *home, *volume; } guarded;

static char *default_home(void) {
    AUTO_FREE char *state = path_xdg("XDG_STATE_HOME", ".local/state");
    return path_join(state, "runner");
}

char *store_home(void) {
    const char *chosen = getenv("RUNNER_HOME");
    return str_is_empty(chosen) ? default_home() : path_absolute(chosen, NULL);
}

void store_use_home_of(const char *run_dir) {
    AUTO_FREE char *runs = path_parent(run_dir);
    AUTO_FREE char *home = path_parent(runs);
    AUTO_FREE char *current = store_home();
    if (!str_equal(home, current))
        setenv("RUNNER_HOME", home, 1);
}

bool store_guard_home_of(const char *run_dir, errinfo *err) {
    AUTO_FREE char *runs = path_parent(run_dir);
    AUTO_FREE char *home = path_parent(runs);
    if (str_equal(home, guarded.home))
        return true;
    AUTO_FREE char *volume = volume_of(run_dir);
    if (!file_exists(run_dir))
        return error_system(err, "cannot read %s", run_dir);
    outage_guard(home, volume);
    str_replace(&guarded.home, home);
    str_replace(&guarded.volume, volume);
    return true;
}

const char *store_volume(void) {
    return guarded.volume;
}

/* One path can be on different volumes on the hosts that share a state folder. */
static char *memo_path(const char *home) {
    AUTO_FREE char *state = default_home();
    AUTO_FREE char *key = str_format("%s:%s", proc_host_name(), home);
    return str_format("%s/volumes/%08lx", state, crc32(0, (const Bytef *)key, (uInt)strlen(key)));
}

void store_remember_home(void) {
    AUTO_FREE char *home = store_home();
    AUTO_FREE char *path = memo_path(home);
    AUTO_FREE char *dir = path_parent(path);
    AUTO_FREE char *volume = volume_of(home);
    AUTO_FREE char *own = volume_of(dir);
    AUTO_FREE char *known = file_read_word(path);
    if (volume && !str_equal(volume, known ? known : own) &&
        disk_make_dirs(dir, DISK_PRIVATE_DIR, NULL))
        disk_write_file(path, volume, strlen(volume), DISK_PRIVATE, DISK_CACHED, NULL);
}

bool store_check_home(errinfo *err) {
    AUTO_FREE char *home = store_home();
    AUTO_FREE char *runs = path_join(home, "runs");
    AUTO_CLOSE int fd = file_open(runs, NULL);
    if (fd >= 0 || errno == ENOTDIR)
        return true;
    if (errno != ENOENT && errno != ENOMEDIUM)
        return error_system(err, "cannot read the runs in %s", home);
    AUTO_FREE char *path = memo_path(home);
    AUTO_FREE char *volume = guarded.volume ? str_dup(guarded.volume) : file_read_word(path);
    volume_visit visit;
    return (volume_visit_begin(&visit, home, volume, err) && volume_visit_end(&visit, err)) ||
           error_hint(err, "Its runs go on. If it is gone for good, `mkdir -p %s` starts anew.",
                      runs);
}
