#include "launch/observer.h"

#include "helpers/observer/record.h"
#include "launch/preload.h"
#include "launch/setup.h"
#include "os/disk.h"
#include "os/file.h"

#include <fcntl.h>
#include <string.h>

/* So that a trainer that fills the disk does not end its own record. */
enum { RESERVED_BYTES = 64 << 10 };

static char *stem_of(const char *log) {
    return str_ndup(log, strlen(log) - strlen(OBSERVER_LOG));
}

static bool make_record(const char *stem, const char *ending, int64_t reserved, errinfo *err) {
    AUTO_FREE char *path = str_format("%s%s", stem, ending);
    AUTO_CLOSE int fd = disk_open(path, O_WRONLY | O_CREAT, DISK_PRIVATE, err);
    if (fd >= 0 && reserved)
        disk_reserve(fd, 0, reserved);
    return fd >= 0;
}

bool observer_make_records(const attempt_spec *spec, const char *log, errinfo *err) {
    AUTO_FREE char *stem = stem_of(log);
    return !spec->observe || (make_record(stem, OBSERVER_WRITES, RESERVED_BYTES, err) &&
                              make_record(stem, OBSERVER_READS, 0, err));
}

void observer_apply(const attempt_spec *spec, const char *log, strvec *env) {
    AUTO_FREE char *stem = stem_of(log);
    AUTO_FREE char *entry = spec->observe ? preload_entry(OBSERVER_LIBRARY, env, NULL) : NULL;
    if (!entry) {
        /* An inherited value would be another run's. */
        strvec_add(env, OBSERVER_VARIABLE);
        return;
    }
    strvec_assign(env, OBSERVER_VARIABLE, stem);
    /* What trainer.setup writes is not the trainer's, and it may set LD_PRELOAD anew. */
    if (spec->setup)
        strvec_assign(env, SETUP_LATE_PRELOAD, entry);
    else
        preload_extend(env, "LD_PRELOAD", entry);
    /* For a sanitized program with default options of its own, which hide the observer's. */
    preload_extend(env, "ASAN_OPTIONS", "verify_asan_link_order=0");
}
