/* The data that a trainer read in its project, which another host must have too. */
#include "base/str.h"
#include "control/code.h"
#include "os/file.h"
#include "os/path.h"
#include "remote/move/offer.h"

#include <string.h>

enum { MOST_INPUTS = 64 };

/* An environment is set up anew on each host, and so are hidden caches. */
static bool is_equipment(const char *name) {
    return strstr(name, "/.") || strstr(name, "/site-packages/") || strstr(name, "/__pycache__/") ||
           str_ends_with(name, "/pyvenv.cfg");
}

static bool was_there_before(const offer *o, const char *path) {
    struct stat info;
    return !observe_find(o->seen, path) && stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           file_modified(&info) < o->run->state.attempts[0].started;
}

/* Appends pairs: where each link in the working folder leads, and its name. */
static void list_links(const offer *o, strvec *pairs) {
    AUTO_STRVEC names = {0};
    file_list(o->areas.real[AREA_WORK], &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(o->areas.real[AREA_WORK], names.items[i]);
        AUTO_FREE char *target = file_read_link(path);
        if (!target)
            continue;
        strvec_adopt(pairs, path_canonical(path));
        strvec_adopt(pairs, path_join(area_name(AREA_WORK), names.items[i]));
    }
}

static char *name_input(const offer *o, const strvec *links, const char *path) {
    const char *below = path_below(path, o->areas.real[AREA_PROJECT]);
    if (below)
        return path_join(area_name(AREA_PROJECT), below);
    for (size_t i = 0; i < links->count; i += 2)
        if ((below = path_below(path, links->items[i])))
            return str_format("%s%s%s", links->items[i + 1], *below ? "/" : "", below);
    return NULL;
}

void offer_list_inputs(const offer *o, strvec *names) {
    AUTO_FREE char *project = settings_path(o->resolved, "trainer.dir");
    AUTO_RUN_CODE code = {0};
    AUTO_STRVEC links = {0};
    code_load(o->resolved, project, &code, NULL);
    list_links(o, &links);
    for (size_t i = 0; i < o->seen->read_count && names->count < MOST_INPUTS; i++) {
        const char *path = o->seen->reads[i].path;
        const char *below = path_below(path, code.root);
        AUTO_FREE char *name = name_input(o, &links, path);
        if (name && !is_equipment(name) && !strvec_contains(names, name) &&
            !(below && snapshot_find(&code.files, below)) && !strvec_contains(&o->paths, path) &&
            was_there_before(o, path))
            strvec_adopt(names, TAKE(name));
    }
}
