#include "pull/inventory.h"

#include "base/str.h"
#include "os/path.h"

#include <math.h>
#include <string.h>

char *inventory_path(const inventory *content, const char *root, const source_entry *entry) {
    return checkpoint_member_path(content->form, root, entry->name);
}

static bool add_folder(pull_source *s, const char *root, const char *below, int depth,
                       inventory *all, errinfo *err) {
    if (depth > SOURCE_DEPTH_LIMIT)
        return error_fail(err, "%s is over %d folders deep; a link in it may lead in a circle",
                          root, SOURCE_DEPTH_LIMIT);
    AUTO_FREE char *dir = *below ? path_join(root, below) : str_dup(root);
    AUTO(source_entries_free) source_entries here = {0};
    if (!s->ops->list(s, dir, &here, err))
        return false;
    for (size_t i = 0; i < here.count; i++) {
        source_info info = here.items[i].info;
        AUTO_FREE char *path = path_join(dir, here.items[i].name);
        if (info.kind == SOURCE_LINK && !s->ops->stat(s, path, &info, err) && err->system != ENOENT)
            return false;
        AUTO_FREE char *name = str_format("%s%s%s", below, *below ? "/" : "", here.items[i].name);
        if (info.kind == SOURCE_LINK && all->dangling.count < SOURCE_ENTRY_LIMIT)
            strvec_add(&all->dangling, name);
        if (info.kind != SOURCE_FILE && info.kind != SOURCE_FOLDER)
            continue;
        if (!source_entries_add(&all->entries, str_dup(name), info, err) ||
            (info.kind == SOURCE_FOLDER && !add_folder(s, root, name, depth + 1, all, err)))
            return false;
    }
    return true;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const source_entry *)a)->name, ((const source_entry *)b)->name);
}

static bool add_up(inventory *found, const char *root, errinfo *err) {
    source_entries *entries = &found->entries;
    if (entries->count)
        qsort(entries->items, entries->count, sizeof *entries->items, by_name);
    AUTO_DIGEST stamp = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const source_entry *entry = &entries->items[i];
        if (i > 0 && by_name(entry - 1, entry) == 0)
            return error_fail(err, "the listing of %s has %s twice", root, entry->name);
        if (__builtin_add_overflow(found->size, entry->info.size, &found->size))
            return error_fail(err, "the listing of %s has impossible sizes", root);
        found->modified = fmax(found->modified, entry->info.modified);
        digest_add(&stamp, entry->name, strlen(entry->name) + 1);
        digest_add(&stamp, &entry->info.size, sizeof entry->info.size);
        digest_add(&stamp, &entry->info.modified, sizeof entry->info.modified);
    }
    found->stamp = digest_finish(&stamp);
    return true;
}

/* For a root that is not there: unless it is the prefix of a set, `err` goes on saying so. */
static bool take_set(pull_source *s, const char *root, inventory *found, errinfo *err) {
    AUTO_FREE char *index = checkpoint_member_path(FORM_SET, root, CHECKPOINT_SET_INDEX);
    AUTO_FREE char *parent = path_parent(root);
    AUTO(source_entries_free) source_entries beside = {0};
    source_info info;
    errinfo trouble;
    if (!s->ops->stat(s, index, &info, &trouble) || !s->ops->list(s, parent, &beside, &trouble)) {
        if (connection_was_lost(&trouble))
            *err = trouble;
        return false;
    }
    AUTO_SETS sets = source_entries_sets(&beside);
    const checkpoint_set *set = checkpoint_sets_find(&sets, path_name(root));
    found->form = FORM_SET;
    for (size_t i = 0; set && i < set->endings.count; i++) {
        AUTO_FREE char *path = checkpoint_member_path(FORM_SET, root, set->endings.items[i]);
        if (!s->ops->stat(s, path, &info, err) ||
            !source_entries_add(&found->entries, str_dup(set->endings.items[i]), info, err))
            return false;
        if (info.kind != SOURCE_FILE)
            return error_fail(err, "%s is not a file", path);
    }
    return set && add_up(found, root, err);
}

bool inventory_stat(pull_source *s, const char *root, source_info *info, errinfo *err) {
    AUTO_INVENTORY set = {0};
    if (s->ops->stat(s, root, info, err))
        return true;
    if (err->system != ENOENT || !take_set(s, root, &set, err))
        return false;
    *info = (source_info){.kind = SOURCE_SET, .size = set.size, .modified = set.modified};
    return true;
}

bool inventory_take(pull_source *s, const char *root, inventory *found, errinfo *err) {
    source_info info;
    inventory_free(found);
    if (!s->ops->stat(s, root, &info, err))
        return err->system == ENOENT && take_set(s, root, found, err);
    found->form = info.kind == SOURCE_FOLDER ? FORM_FOLDER : FORM_FILE;
    found->modified = info.modified;
    if (info.kind != SOURCE_FOLDER && info.kind != SOURCE_FILE)
        return error_fail(err, "%s is neither a file nor a folder", root);
    bool listed = found->form == FORM_FOLDER
                      ? add_folder(s, root, "", 0, found, err)
                      : source_entries_add(&found->entries, str_dup(""), info, err);
    return listed && add_up(found, root, err);
}

void inventory_narrow(inventory *found, const inventory *wanted, strvec *dropped) {
    if (found->form != FORM_FOLDER || wanted->form != FORM_FOLDER)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < found->entries.count; i++) {
        source_entry entry = found->entries.items[i];
        if (wanted->entries.count &&
            bsearch(&entry, wanted->entries.items, wanted->entries.count, sizeof entry, by_name)) {
            found->entries.items[kept++] = entry;
            continue;
        }
        found->size -= entry.info.size;
        if (dropped && entry.info.kind == SOURCE_FILE)
            strvec_add(dropped, entry.name);
        free(entry.name);
    }
    found->entries.count = kept;
}

void inventory_free(inventory *found) {
    strvec_free(&found->dangling);
    source_entries_free(&found->entries);
    *found = (inventory){0};
}

bool inventory_is_alike(const inventory *a, const inventory *b, bool times) {
    if (a->form != b->form || a->entries.count != b->entries.count)
        return false;
    for (size_t i = 0; i < a->entries.count; i++) {
        const source_entry *x = &a->entries.items[i];
        const source_entry *y = &b->entries.items[i];
        if (!str_equal(x->name, y->name) || x->info.kind != y->info.kind ||
            x->info.size != y->info.size)
            return false;
        if (times && x->info.kind == SOURCE_FILE &&
            floor(x->info.modified) != floor(y->info.modified))
            return false;
    }
    return true;
}

bool inventory_read(pull_source *s, const char *root, const inventory *content, int64_t from,
                    int64_t to, download_sink sink, void *context, errinfo *err) {
    int64_t start = 0;
    for (size_t i = 0; i < content->entries.count && start < to; i++) {
        const source_entry *entry = &content->entries.items[i];
        int64_t first = from > start ? from - start : 0;
        int64_t end = to - start < entry->info.size ? to - start : entry->info.size;
        start += entry->info.size;
        if (first >= end)
            continue;
        AUTO_FREE char *path = inventory_path(content, root, entry);
        if (!s->ops->read(s, path, first, end, sink, context, err))
            return false;
    }
    return true;
}
