#include "pull/source.h"

#include "base/str.h"
#include "os/path.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

char *source_describe(const pull_source *s, const char *path) {
    if (!s->alias)
        return path_for_display(path);
    return str_format("%s%c%s", s->alias, str_starts_with(s->alias, "ssh://") ? '/' : ':', path);
}

source_info source_info_of(unsigned mode, int64_t size, double modified) {
    source_kind kind = S_ISREG(mode)   ? SOURCE_FILE
                       : S_ISDIR(mode) ? SOURCE_FOLDER
                       : S_ISLNK(mode) ? SOURCE_LINK
                                       : SOURCE_OTHER;
    return (source_info){kind, kind == SOURCE_FILE ? size : 0, modified, mode & ACCESSPERMS};
}

bool source_entries_add(source_entries *entries, char *name, source_info info, errinfo *err) {
    *ARRAY_ADD(entries->items, entries->count) = (source_entry){name, info};
    if (strlen(name) >= PATH_MAX)
        return error_fail(err, "the folder holds a name of over %d bytes", PATH_MAX);
    return entries->count <= SOURCE_ENTRY_LIMIT ||
           error_fail(err, "the folder holds more than %d files; name a narrower one",
                      SOURCE_ENTRY_LIMIT);
}

checkpoint_sets source_entries_sets(const source_entries *entries) {
    AUTO_STRVEC names = {0};
    for (size_t i = 0; i < entries->count; i++)
        strvec_add(&names, entries->items[i].name);
    return checkpoint_sets_among(&names);
}

void source_entries_free(source_entries *entries) {
    for (size_t i = 0; i < entries->count; i++)
        free(entries->items[i].name);
    free(entries->items);
    *entries = (source_entries){0};
}

bool source_collect(void *into, const void *bytes, size_t count, errinfo *err) {
    (void)err;
    buffer_add(into, bytes, count);
    return true;
}
