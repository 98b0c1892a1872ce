#include "catalog/copy.h"

#include "base/str.h"
#include "checkpoint/copy.h"
#include "checkpoint/move.h"
#include "os/disk.h"
#include "os/path.h"

/* A copy must leave room for two saves of its size. */
enum { ROOM_PER_COPY = 3 };

/* Several runs may copy at the same time, so each has a draft of its own. */
bool catalog_copy_for_later_run(const catalog *c, const catalog_entry *e, const char *id,
                                errinfo *err) {
    AUTO_FREE char *copy = catalog_copy_path(c, e);
    AUTO_FREE char *holder = path_parent(copy);
    AUTO_FREE char *drafts = str_format("%s.%s", holder, id);
    AUTO_FREE char *draft = path_join(drafts, path_name(copy));
    int64_t stamp = e->shape.stamp;
    if (checkpoint_is_unchanged(copy, stamp) || !checkpoint_is_unchanged(e->path, stamp))
        return true;
    int64_t room = disk_free_bytes(holder);
    if (room >= 0 && room / ROOM_PER_COPY < e->shape.size)
        return error_fail(err, "a copy would fill the disk");
    bool made = disk_remove_tree(drafts, err) &&
                checkpoint_copy(e->path, draft, COPY_PLAIN, &(digest_text){0}, err) &&
                (checkpoint_is_unchanged(draft, stamp) || error_fail(err, "it has changed")) &&
                checkpoint_move(draft, copy, err);
    disk_remove_tree(drafts, NULL);
    return made || checkpoint_is_unchanged(copy, stamp);
}
