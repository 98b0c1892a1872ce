/* The part of os/disk.h that changes names without syncing them. */
#include "os/disk.h"
#include "os/fault.h"
#include "os/path.h"
#include "os/random.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

bool disk_rename_cached(const char *from, const char *to, errinfo *err) {
    if (!fault_step("rename", to) || rename(from, to) != 0)
        return error_system(err, "cannot move %s to %s", from, to);
    return true;
}

bool disk_share(const char *from, const char *to, bool replace, errinfo *err) {
    AUTO_FREE char *parent = path_parent(to);
    AUTO_FREE char *name =
        replace ? str_format("%s/.%016" PRIx64 ".tmp", parent, random_bits()) : str_dup(to);
    if (!fault_step("link", to) || linkat(AT_FDCWD, from, AT_FDCWD, name, 0) != 0)
        return error_system(err, "cannot create %s", to);
    if (!replace || disk_rename_cached(name, to, err))
        return true;
    unlink(name);
    return false;
}
