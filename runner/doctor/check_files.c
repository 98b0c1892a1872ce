#include "doctor/check.h"

#include "base/str.h"
#include "base/units.h"
#include "base/version.h"
#include "config/settings.h"
#include "helpers/observer/record.h"
#include "launch/memcap.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/path.h"
#include "queue/queue.h"
#include "store/store.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FULL_BYTES = 16 << 20, LOW_BYTES = 1 << 30 };

void doctor_check_installation(doctor_report *report) {
    AUTO_FREE char *self = path_self();
    AUTO_FREE char *classifier = path_bundled("runner-classifier");
    AUTO_FREE char *memcap = path_bundled(MEMCAP_LIBRARY);
    AUTO_FREE char *observer = path_bundled(OBSERVER_LIBRARY);
    const char *cure = "build runner again, and keep the files that come with it together";
    if (!classifier)
        doctor_add(report, "install", DOCTOR_WARNING, cure,
                   "runner-classifier is missing, so the example configs cannot run");
    if (!memcap)
        doctor_add(report, "install", DOCTOR_WARNING, cure,
                   MEMCAP_LIBRARY " is missing, so gpu.memory cannot be enforced");
    if (!observer)
        doctor_add(report, "install", DOCTOR_WARNING, cure,
                   OBSERVER_LIBRARY " is missing, so runner cannot tell which files a run wrote");
    if (classifier && memcap && observer)
        doctor_add(report, "install", DOCTOR_OK, NULL, "runner " RUNNER_VERSION " at %s", self);
}

void doctor_check_defaults(doctor_report *report) {
    AUTO_STRVEC warnings = {0};
    errinfo err;
    AUTO_SETTINGS *defaults = settings_load(&(settings_sources){0}, &warnings, &err);
    if (!defaults)
        doctor_add(report, "defaults", DOCTOR_PROBLEM, "correct that file: every run here reads it",
                   "%s", err.text);
    for (size_t i = 0; i < warnings.count; i++)
        doctor_add(report, "defaults", DOCTOR_NOTE, NULL, "%s", warnings.items[i]);
}

/* NULL if all is well, or the folder is yet to be made. */
static const char *flaw_of_lock_folder(void) {
    struct stat info;
    if (stat(queue_folder(), &info) != 0)
        return NULL;
    if ((info.st_mode & S_IRWXG) != S_IRWXG && (info.st_mode & S_IRWXO) != S_IRWXO)
        return "other users cannot reserve GPUs";
    return info.st_mode & S_ISVTX ? NULL : "users can remove each other's reservations";
}

void doctor_check_locks(doctor_report *report) {
    const char *flaw = flaw_of_lock_folder();
    errinfo err;
    if (!queue_check(&err)) {
        char *hint = strchr(err.text, '\n');
        if (hint)
            *hint++ = '\0';
        doctor_add(report, "locks", DOCTOR_PROBLEM,
                   hint ? hint : "make it a folder with mode 1777, or set RUNNER_LOCK_DIR", "%s",
                   err.text);
    } else if (disk_free_bytes(queue_folder()) == 0) {
        doctor_add(report, "locks", DOCTOR_PROBLEM,
                   "make room there, or have all users set RUNNER_LOCK_DIR to another local folder",
                   "the disk of %s is full, so no GPU can be reserved", queue_folder());
    } else if (flaw) {
        doctor_add(report, "locks", DOCTOR_WARNING, "have its owner run `chmod 1777` on it",
                   "%s in %s", flaw, queue_folder());
    } else if (!str_is_empty(getenv("RUNNER_LOCK_DIR"))) {
        doctor_add(report, "locks", DOCTOR_NOTE, NULL,
                   "GPUs are reserved in %s, so only among those with the same RUNNER_LOCK_DIR",
                   queue_folder());
    } else {
        doctor_add(report, "locks", DOCTOR_OK, NULL, "GPUs are reserved in %s", queue_folder());
    }
}

/* The folder itself, or the one in which it would be made. 0 or an errno. */
static int why_unwritable(const char *folder) {
    if (!file_exists(folder)) {
        AUTO_FREE char *parent = path_parent(folder);
        return why_unwritable(parent);
    }
    if (!file_is_dir(folder))
        return ENOTDIR;
    return access(folder, W_OK | X_OK) == 0 ? 0 : errno;
}

static void check_space(doctor_report *report, const char *folder, const char *purpose,
                        doctor_level worst, const char *cure) {
    AUTO_FREE char *shown = path_for_display(folder);
    int cause = why_unwritable(folder);
    int64_t bytes = disk_free_bytes(folder);
    doctor_level level = bytes < FULL_BYTES  ? worst
                         : bytes < LOW_BYTES ? DOCTOR_WARNING
                                             : DOCTOR_OK;
    if (cause)
        doctor_add(report, "disk", worst, cure, "cannot write %s in %s: %s", purpose, shown,
                   strerror(cause));
    else if (bytes < 0)
        doctor_add(report, "disk", DOCTOR_NOTE, NULL, "the free space in %s is unknown", shown);
    else
        doctor_add(report, "disk", level, level == DOCTOR_OK ? NULL : cure, "%s free for %s in %s",
                   units_bytes(bytes).text, purpose, shown);
}

void doctor_check_disks(doctor_report *report) {
    AUTO_FREE char *home = store_home();
    AUTO_FREE char *models = path_absolute("models", NULL);
    check_space(report, home, "runs and logs", DOCTOR_PROBLEM,
                "make room (`runner rm` forgets old runs), or set RUNNER_HOME to another folder");
    check_space(report, models, "checkpoints", DOCTOR_WARNING,
                "set checkpoint.dir to another folder, or limit them with checkpoint.keep");
    check_space(report, "/dev/shm", "data loaders' shared memory", DOCTOR_WARNING,
                "enlarge it; for a container, with --shm-size");
}
