/* Where the runs are kept. */
#include "base/str.h"
#include "os/path.h"
#include "store/store.h"

char *store_home(void) {
    const char *chosen = getenv("RUNNER_HOME");
    if (!str_is_empty(chosen))
        return path_absolute(chosen, NULL);
    AUTO_FREE char *state = path_xdg("XDG_STATE_HOME", ".local/state");
    return path_join(state, "runner");
}

void store_use_home_of(const char *run_dir) {
    AUTO_FREE char *runs = path_parent(run_dir);
    AUTO_FREE char *home = path_parent(runs);
    AUTO_FREE char *current = store_home();
    if (!str_equal(home, current))
        setenv("RUNNER_HOME", home, 1);
}
