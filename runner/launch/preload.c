#include "launch/preload.h"

#include "base/str.h"
#include "os/path.h"

#include <string.h>

void preload_extend(strvec *env, const char *name, const char *entry) {
    const char *own = strvec_lookup(env, name);
    const char *before = own ? own : getenv(name);
    AUTO_FREE char *list =
        str_is_empty(before) ? str_dup(entry) : str_format("%s:%s", before, entry);
    strvec_assign(env, name, list);
}

char *preload_entry(const char *library, strvec *env, errinfo *err) {
    AUTO_FREE char *path = path_bundled(library);
    if (!path) {
        (void)error_fail(err, "%s is not where runner is installed", library);
        return NULL;
    }
    /* The loader has no quoting. It splits LD_PRELOAD at spaces, but not LD_LIBRARY_PATH. */
    if (!strpbrk(path, " :"))
        return TAKE(path);
    if (strpbrk(path, ":;")) {
        (void)error_fail(err, "the loader cannot take a path with a colon or semicolon: %s", path);
        return NULL;
    }
    AUTO_FREE char *dir = path_parent(path);
    preload_extend(env, "LD_LIBRARY_PATH", dir);
    return str_dup(library);
}
