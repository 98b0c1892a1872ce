#include "cli/home_notice.h"

#include "cli/output.h"
#include "os/clock.h"
#include "os/outage.h"
#include "os/volume.h"
#include "store/store.h"

#include <poll.h>

enum { INTERVAL_SECONDS = 2, PATIENCE_MS = 2000 };

static json_t *ask(void *home) {
    AUTO_FREE char *volume = outage_volume_at(home);
    volume_check(home, volume, NULL);
    return NULL;
}

static json_t *watch_home(void *home) {
    for (worker asking = {0};;) {
        clock_sleep(INTERVAL_SECONDS);
        if (!worker_start(&asking, ask, home, NULL))
            return NULL;
        if (poll(&(struct pollfd){asking.fd, POLLIN, 0}, 1, PATIENCE_MS) == 0)
            output_notice("waiting: the file server of %s does not answer", (const char *)home);
        for (json_t *nothing = NULL; !worker_collect(&asking, &nothing);)
            poll(&(struct pollfd){asking.fd, POLLIN, 0}, 1, -1);
    }
}

void home_notice_start(worker *w) {
    AUTO_FREE char *home = store_home();
    /* Without following links, which could hang already. */
    AUTO_FREE char *volume = outage_volume_at(home);
    if (!volume_is_local(volume))
        worker_start(w, watch_home, home, NULL);
}
