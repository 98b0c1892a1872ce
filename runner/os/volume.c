#include "os/volume.h"

#include "base/str.h"
#include "os/disk.h"
#include "os/file.h"
#include "os/outage.h"
#include "os/path.h"

#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

char *volume_of(const char *path) {
    AUTO_FREE char *canonical = path_canonical(path);
    return outage_volume_at(canonical);
}

bool volume_is_local(const char *volume) {
    static const char *const types[] = {"ext2",     "ext3",    "ext4",  "xfs",   "btrfs",
                                        "zfs",      "f2fs",    "tmpfs", "ramfs", "rootfs",
                                        "bcachefs", "overlay", NULL};
    AUTO_FREE char *type = volume ? str_ndup(volume, strcspn(volume, " ")) : NULL;
    return !type || str_is_one_of(type, types);
}

bool volume_invents_inodes(const char *path) {
    static const char *const types[] = {"fuse", "fuseblk", "virtiofs", "cifs", "smb3",
                                        "9p",   "vfat",    "exfat",    NULL};
    AUTO_FREE char *volume = volume_of(path);
    AUTO_FREE char *type = volume ? str_ndup(volume, strcspn(volume, ". ")) : NULL;
    return type && str_is_one_of(type, types);
}

static const char *mount_point(const char *volume) {
    const char *space = volume ? strchr(volume, ' ') : NULL;
    return space ? space + 1 : "/";
}

/* The root's type changes from one container to the next. */
static int64_t mount_id(const char *volume) {
    return str_equal(mount_point(volume), "/") ? 0 : outage_mount_id(volume);
}

bool volume_is_permanent(const char *volume) {
    return volume_is_local(volume) && str_equal(mount_point(volume), "/");
}

/* Entering it is what makes an automounter mount it. */
static int enter(const char *volume) {
    return open(mount_point(volume), O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool volume_is_mounted(const char *volume) {
    AUTO_CLOSE int pin = enter(volume);
    (void)pin;
    return mount_id(volume) >= 0;
}

static bool report_unmounted(const char *dir, const char *volume, errinfo *why) {
    error_fail(why, "%s is away: %s is not mounted", dir, mount_point(volume));
    if (why)
        why->system = ENOMEDIUM;
    return false;
}

bool volume_visit_begin(volume_visit *visit, const char *dir, const char *volume, errinfo *why) {
    outage_guard(dir, volume);
    *visit = (volume_visit){.dir = dir, .volume = volume, .failures = outage_count()};
    visit->pin = enter(volume);
    visit->mount = mount_id(volume);
    if (visit->mount >= 0)
        return true;
    file_close(&visit->pin);
    return report_unmounted(dir, volume, why);
}

bool volume_visit_end(volume_visit *visit, errinfo *why) {
    bool stayed = mount_id(visit->volume) == visit->mount;
    bool answered = outage_count() == visit->failures;
    file_close(&visit->pin);
    errno = outage_last_error();
    if (!stayed || (!answered && errno == ENOMEDIUM))
        return report_unmounted(visit->dir, visit->volume, why);
    return answered || error_system(why, "%s is away", visit->dir);
}

bool volume_check(const char *dir, const char *volume, errinfo *why) {
    volume_visit visit;
    if (!volume_visit_begin(&visit, dir, volume, why))
        return false;
    /* No cache answers for the free space. */
    struct statvfs space;
    if (statvfs(mount_point(volume), &space) != 0)
        outage_note(NULL);
    AUTO_CLOSE int folder = file_open(dir, NULL);
    (void)folder;
    return volume_visit_end(&visit, why);
}

bool volume_probe(const char *dir, const char *volume, errinfo *why) {
    volume_visit visit;
    if (!volume_visit_begin(&visit, dir, volume, why))
        return false;
    AUTO_FREE char *path = path_join(dir, "probe");
    disk_draft draft = {0};
    if (disk_draft_open(&draft, path, DISK_PRIVATE, NULL))
        disk_draft_write(&draft, "", 1, NULL);
    disk_draft_discard(&draft);
    AUTO_STRVEC names = {0};
    file_list(dir, &names, NULL);
    return volume_visit_end(&visit, why);
}
